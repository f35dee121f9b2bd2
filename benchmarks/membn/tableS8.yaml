format: 1
description: MemBN's weighting of source and memory against NOTE's, on CIFAR-10-C.
include: _paper.yaml
dataset: cifar10c
methods: membn
parts:
  - {}
  - {label: membn weighting=note, options: {membn.weighting: note}}
report:
  title: MemBN, Table S8
  notes:
    - The supplement names no loss for this table, so no row takes a gradient step.
    - "Reconstructed: weighting=note is IABN's rule, with the memory's statistics in place of an image's."
