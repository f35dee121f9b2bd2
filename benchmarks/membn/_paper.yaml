# The protocol of the supplement of Kang et al., "MemBN" (ECCV 2024). A table adds its datasets and methods.
format: 1
setting: single
batch_size: [64, 16, 4, 2, 1]
options:
  tent.nesterov: false
  tent+membn.lr: [1e-4, 1e-5, 1e-6, 1e-7]
  eta+membn.lr: [1e-4, 1e-5, 1e-6, 1e-7]
  tent+membn+pbrs.lr: [1e-4, 1e-5, 1e-6, 1e-7]

report:
  layout: batch_size
  digits: 2
  best_of: lr  # the supplement searches these rates, and does not give the winners
  notes:
    - The supplement states no seeds, no order of corruptions and no rule that scales a rate with the batch size; none is scaled here.

where:
  imagenetc: {model: resnet50, severity: 5}
  imagenet_r: {model: resnet50}
  cifar10c: {model: wrn40_2_cifar10, severity: 5, batch_size: [200, 64, 16, 4, 2, 1]}
  cifar100c: {model: wrn40_2_cifar100, severity: 5, batch_size: [200, 64, 16, 4, 2, 1]}
