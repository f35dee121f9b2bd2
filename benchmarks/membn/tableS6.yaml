format: 1
description: Tent with and without MemBN on ImageNet-R.
include: _paper.yaml
dataset: imagenet_r
methods: [tent, tent+membn]
report:
  title: MemBN, Table S6
