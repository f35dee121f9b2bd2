format: 1
description: DeepLabV3+, trained on Cityscapes, through ACDC's fog, night, rain and snow at 960×540, continual.
include: cityscapes
dataset: acdc
setting: continual
options:
  data.height: 540
