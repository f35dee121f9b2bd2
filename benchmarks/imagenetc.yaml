format: 1
description: ViT-B/16 on ImageNet-C's standard 5,000 images, continual, severity 5.
dataset: imagenetc
model: vit_b16
setting: continual
severity: 5
batch_size: 64
methods: [source, tent, aws]
