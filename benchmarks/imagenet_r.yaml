format: 1
description: ViT-B/16 on ImageNet-R, with its logits masked to the 200 classes.
dataset: imagenet_r
model: vit_b16
setting: single
batch_size: 64
methods: [source, tent, aws]
