format: 1
description: ViT-B/16 on ImageNet-Sketch.
include: imagenet_r
dataset: imagenet_sketch
