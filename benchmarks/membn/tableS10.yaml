format: 1
description: The mixtures of Table S9 in semantic segmentation, by mIoU.
include: _mixtures.yaml
dataset: [bdd100k, mapillary, gta5, synthia, cityscapes]
model: deeplabv3plus_resnet50
batch_size: 2
options:
  setting.shuffle: false
report:
  title: MemBN, Table S10
  layout: dataset
  metric: miou
  mean: true
  quirks: the mean includes Cityscapes, on which the model was trained
  notes:
    - "Reconstructed: the supplement only says that it follows TTN, so the model, the splits and the image sizes are RobustNet's."
    - Unlike in RobustNet's code, Mapillary's padding is not scored as road, and a GTA5 image whose mask has another size is skipped.
