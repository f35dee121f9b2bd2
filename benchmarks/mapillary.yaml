format: 1
description: DeepLabV3+, trained on Cityscapes, on Mapillary Vistas.
include: cityscapes
dataset: mapillary
