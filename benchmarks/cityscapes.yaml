format: 1
description: DeepLabV3+ on Cityscapes, on which it was trained.
dataset: cityscapes
model: deeplabv3plus_resnet50
setting: single
batch_size: 2
methods: [source, tbn, membn, tent]
