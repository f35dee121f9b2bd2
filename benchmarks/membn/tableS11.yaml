format: 1
description: MemBN against online maximum likelihood, on continual CIFAR-10-C.
include: _paper.yaml
dataset: cifar10c
setting: continual
methods: [membn, online_mle]
report:
  title: MemBN, Table S11
  notes:
    - The supplement names no loss for this table, so no row takes a gradient step.
    - It names no model either; its membn row equals that of Table S12, on WRN-40-2.
