format: 1
description: Tent, NOTE and MemBN, with and without PBRS, on class-correlated CIFAR-C.
include: _paper.yaml
dataset: [cifar10c, cifar100c]
setting: correlated
options:
  setting: {sampler: note, concentration: 0.1, shuffle: once}
  tent+note: {bank_size: 1 per 1, update_every: 1 per 1}  # the batch size
  pbrs: {bank_size: 1 per 1, update_every: 1 per 1}
where:
  cifar10c: {model: resnet18_cifar10}
  cifar100c: {model: resnet18_cifar100}
parts:
  - methods: tent
  - {methods: tent+note, label: tent+note, options: {model.iabn: true}}
  - methods: [tent+membn, tent+membn+pbrs]
report:
  title: MemBN, Table S3
  quirks:
    - every corruption shows its images in one order, as in NOTE's code
    - tent+note runs on a network that was trained with IABN
  notes:
    - "Reconstructed: the banks of NOTE and PBRS hold one batch, and are learnt from after each."
    - NOTE's code drops a last short batch; here every image counts.
