format: 1
description: Tent, RoTTA and Tent with MemBN, on class-correlated, continual CIFAR-C.
include: _paper.yaml
dataset: [cifar10c, cifar100c]
setting: correlated_continual
batch_size: [64, 16, 4, 2, 1]
domains: [motion_blur, snow, fog, shot_noise, defocus_blur, contrast, zoom_blur, brightness, frost, elastic_transform,
          glass_blur, gaussian_noise, pixelate, jpeg_compression, impulse_noise]
methods: [tent, rotta, tent+membn]
options:
  setting: {sampler: rotta, concentration: 0.1}
  rotta: {bank_size: 1 per 1, update_every: 1 per 1}  # the batch size
where:
  cifar10c: {model: wrn28}
  cifar100c: {model: resnext29}
report:
  title: MemBN, Table S4
  quirks: RoTTA's bank holds one batch
  notes:
    - "Reconstructed: the corruptions come in RoTTA's order, and RoTTA learns after each batch."
    - In RoTTA's code a batch may span two corruptions; here none does.
