format: 1
description: DeepLabV3+, trained on Cityscapes, on SYNTHIA.
include: cityscapes
dataset: synthia
