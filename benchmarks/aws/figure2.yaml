format: 1
description: Why methods made for supervised models fail on DINO.
include: _paper.yaml
dataset: imagenetc
model: [vit_b16, vit_b16_dino]
methods: [source, tent, cotta, aws]
report:
  title: AWS, Figure 2
  metric: accuracy
  notes:
    - The figure's contents are inferred from the paper's caption and text. Its Table 3 has these methods' errors.
  plot:
    - {kind: entropy, methods: source, beside: model}
    - {kind: domains, methods: source, y: accuracy, beside: model}  # the accuracy of the first pseudo-labels
    - {kind: means, y: accuracy, beside: model}
