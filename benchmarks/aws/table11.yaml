format: 1
description: "AWS, Table 11: the time to prepare a model and adapt it to ImageNet-C."
include: table1.yaml
dataset: imagenet
parts:
  - {label: source training, methods: source_training}
  - {dataset: imagenetc, samples: null, methods: [tent, vida]}
  - {label: "prototypes, 30 shots", methods: source, model: vit_b16_dino, options: {head.shots: 30}}
  - {label: prototypes, methods: source, model: vit_b16_dino}
  - {dataset: imagenetc, samples: null, methods: aws, model: vit_b16_dino}
report:
  title: AWS, Table 11
  names: {vit_b16_dino: Self-supervised}
