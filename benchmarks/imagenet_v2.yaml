format: 1
description: ViT-B/16 on ImageNet-V2, matched frequency.
include: imagenet_r
dataset: imagenet_v2
