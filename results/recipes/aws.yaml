format: 1
description: AWS's claims, with DINO ViT-S/16, 30-shot prototypes, and the paper's rates for DINO on CIFAR-10-C.
dataset: cifar10c
model: timm:vit_small_patch16_224.dino
head: prototype
samples: 2000
batch_size: 16
precision: tf32
methods: aws
options: {head.shots: 30, tent.lr: 1e-4 per 64, sar.lr: 1e-4 per 64, aws.lr: 1e-5 per 64}
parts:
  - methods: [tent, sar, aws]
  - {label: aws variant=paper, options: {aws.variant: paper}}
  - {label: aws CL, options: {aws: {kd_weight: 0, ml_weight: 0}}}
  - {label: aws ML, options: {aws: {cl_weight: 0, kd_weight: 0}}}
  - {label: aws KD+ML, options: {aws.cl_weight: 0}}
  - {label: aws CL+KD, options: {aws.ml_weight: 0}}
  - {label: aws CL+ML, options: {aws.kd_weight: 0}}
report:
  title: AWS with DINO
  notes: Plain aws has all three losses, contrastive (CL), distillation (KD) and mutual learning (ML).
