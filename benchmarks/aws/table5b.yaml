format: 1
description: AWS's sensitivity to the weight of distillation, on the supervised ViT.
include: _paper.yaml
dataset: [imagenetc, cifar10c, cifar100c]
methods: aws
options:
  aws.kd_weight: [0, 0.01, 0.02, 0.03, 0.04]
report:
  title: AWS, Table 5b
  layout: dataset
