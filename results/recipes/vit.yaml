format: 1
description: The methods that need a ViT, beside some that do not, with their default options.
dataset: imagenetc
model: timm:vit_tiny_patch16_224.augreg_in21k_ft_in1k
precision: tf32
methods: [vida, continual_mae, foa, rem, tent, sar, eata, deyo, roid, cotta, aws]
