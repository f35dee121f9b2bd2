format: 1
description: ViDA and Continual-MAE against AWS on CIFAR-10-C, with four ViT-B/16 models.
include: _paper.yaml
dataset: cifar10c
model: [vit_b16_cifar10, vit_b16_dino, vit_b16_moco, vit_b16_ibot]
parts:
  - {methods: [vida, continual_mae], selection: ""}  # their authors' defaults
  - {methods: aws, label: aws}
report:
  title: AWS, Table 9
  layout: model
  notes: On the self-supervised ViTs, the paper's adapters start untrained too.
