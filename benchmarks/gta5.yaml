format: 1
description: DeepLabV3+, trained on Cityscapes, on GTA5.
include: cityscapes
dataset: gta5
