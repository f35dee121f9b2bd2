format: 1
description: MemBN's sensitivity to its gamma, on continual CIFAR-C.
include: _paper.yaml
dataset: [cifar10c, cifar100c]
setting: continual
methods: [tbn, membn]
options:
  membn.gamma: [0.1, 0.3, 0.5, 0.7, 0.9]
report:
  title: MemBN, Table S13
  notes: The supplement names no loss for this table, so no row takes a gradient step.
