format: 1
description: "AWS, Table 1: the time to train a source model, against the time to build prototypes."
include: _paper.yaml
dataset: [imagenet, cifar100]
samples: 8  # only the preparation is timed, so the stream is a token
parts:
  - {label: source training, methods: source_training}
  - {label: prototypes, methods: source, model: vit_b16_dino}
  - {label: "prototypes, 30 shots", methods: source, model: vit_b16_dino, options: {head.shots: 30}}
report:
  title: AWS, Table 1
  layout: timing
  notes: [The paper does not name its self-supervised model; DINO stands for it. Times depend on the machine.]
