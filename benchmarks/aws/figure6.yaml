format: 1
description: DINO's error on ImageNet-C against the images per prototype.
include: _paper.yaml
dataset: imagenetc
model: vit_b16_dino
methods: aws
parts:
  - {}
  # The stream's order is fixed, so the three seeds are those that pick the images.
  - label: aws, few-shot
    options: {head.shots: [1, 5, 10, 20, 30, 50], head.seed: [1, 2, 3]}
report:
  title: AWS, Figure 6
  layout: dataset
  notes:
    - The numbers of shots are our choice. The paper's Table 3 has the errors for 30 shots and for all.
  plot: {kind: sweep, x: head.shots, over: head.seed}
