format: 1
description: Seven ways to mix source, batch and memory statistics, on CIFAR-10-C.
include: _mixtures.yaml
dataset: cifar10c
report:
  title: MemBN, Table S9
