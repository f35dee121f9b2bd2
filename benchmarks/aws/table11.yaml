format: 1
description: The time to prepare a model and then adapt it to ImageNet-C.
include: _paper.yaml
dataset: imagenetc
parts:
  - {label: Source training, methods: source_training, dataset: imagenet, samples: 8}  # Table 1's run
  - {methods: [tent, vida]}
  - {methods: aws, model: vit_b16_dino}
  - {label: aws 30-shot, methods: aws, model: vit_b16_dino, options: {head.shots: 30}}
report:
  title: AWS, Table 11
  layout: timing
  notes:
    - The paper does not name its self-supervised model; DINO stands for it. Times depend on the machine.
