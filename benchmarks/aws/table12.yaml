format: 1
description: Four ViT-B/16 models on CIFAR-10-C, continual, per corruption.
include: _rows.yaml
dataset: cifar10c
report:
  title: AWS, Table 12
  layout: domain
  notes: The suite aws/clean measures the clean accuracy.
