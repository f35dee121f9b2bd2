format: 1
description: AWS's sensitivity to the weight of mutual learning, on the supervised ViT.
include: _paper.yaml
dataset: [imagenetc, cifar10c, cifar100c]
methods: aws
options:
  aws.ml_weight: [0, 0.1, 0.2, 0.3, 0.4]
report:
  title: AWS, Table 5c
  layout: dataset
