format: 1
description: A t-SNE of the features after adapting to CIFAR-10-C's Gaussian noise.
include: _paper.yaml
dataset: cifar10c
domains: gaussian_noise
model: [vit_b16_cifar10, vit_b16_dino]
methods: [source, tent, cotta, aws]
keep_features: true
report:
  title: AWS, Figure 5
  notes:
    - The figure's contents are inferred from the paper's caption and text. Its Table 12 has these methods' errors.
  plot: {kind: features, beside: model}
