format: 1
description: ViT-B/16 on ImageNet-A, with its logits masked to the 200 classes.
include: imagenet_r
dataset: imagenet_a
