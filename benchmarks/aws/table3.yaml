format: 1
description: Four ViT-B/16 models on ImageNet-C, continual, per corruption.
include: _rows.yaml
dataset: imagenetc
report:
  title: AWS, Table 3
  layout: domain
  notes: The suite aws/clean measures the clean accuracy.
