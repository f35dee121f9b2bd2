format: 1
description: ViT-B/16 on ImageNet's clean validation images.
include: imagenet_r
dataset: imagenet
