format: 1
description: Accuracy of four ViT-B/16 models on ImageNet-R, -V2 and -Sketch.
include: _paper.yaml
dataset: [imagenet_r, imagenet_v2, imagenet_sketch]
model: [vit_b16, vit_b16_dino, vit_b16_moco, vit_b16_ibot]
setting: single
methods: [tent, cotta, sar, foa, aws]
selection: ""  # the rates were picked on ImageNet-C, not on these sets
options:
  setting.shuffle: true  # these sets are stored by class
where:
  imagenet_r:
    options: {foa.fitness_lambda: 0.2}
report:
  title: AWS, Table 8
  layout: dataset
  metric: accuracy
  quirks: on the self-supervised ViTs, CoTTA augments and clips after normalising
  notes:
    - >-
      Reconstructed: the paper released no code or settings for this table. Here each set is a run of its own, in a seeded
      order, with the options of ImageNet-C; logits are cut to ImageNet-R's 200 classes, and V2 is its matched-frequency set.
