format: 1
description: DeepLabV3+, trained on Cityscapes, on BDD-100K.
include: cityscapes
dataset: bdd100k
