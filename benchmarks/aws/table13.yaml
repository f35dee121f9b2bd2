format: 1
description: Four ViT-B/16 models on CIFAR-100-C, continual, per corruption.
include: _rows.yaml
dataset: cifar100c
report:
  title: AWS, Table 13
  layout: domain
  notes: The suite aws/clean measures the clean accuracy.
