format: 1
description: The time to train a source model, against the time to build prototypes.
include: _paper.yaml
dataset: [imagenet, cifar100]
samples: 8  # only the preparation is timed, so the stream is a token
parts:
  - {label: Source training, methods: source_training}
  - {label: Prototypes, methods: source, model: vit_b16_dino}
  - {label: "Prototypes, 30-shot", methods: source, model: vit_b16_dino, options: {head.shots: 30}}
report:
  title: AWS, Table 1
  layout: timing
  notes:
    - The paper does not name its self-supervised model; DINO stands for it. Times depend on the machine.
