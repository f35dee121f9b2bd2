format: 1
description: Tent with and without MemBN on ImageNet-C, with WideResNet-101 and EfficientNet-B4.
include: _paper.yaml
dataset: imagenetc
model: [wide_resnet101, efficientnet_b4]
methods: [tent, tent+membn]
report:
  title: MemBN, Table S7
  names: {wide_resnet101: WideResNet-101, efficientnet_b4: EfficientNet-B4}
  notes: The supplement names neither these models' weights nor their image size, so ours may differ; compare the source rows.
