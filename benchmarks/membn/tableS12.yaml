format: 1
description: MemBN's sensitivity to its memory size, on continual CIFAR-C.
include: _paper.yaml
dataset: [cifar10c, cifar100c]
setting: continual
methods: [tbn, membn]
options:
  membn.memory_size: [8, 32, 128, 512]
report:
  title: MemBN, Table S12
  notes: The supplement names no loss for this table, so no row takes a gradient step.
