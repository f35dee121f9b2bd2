format: 1
description: Which of the source model's answers each method keeps, spoils and mends.
include: _paper.yaml
dataset: imagenetc
model: [vit_b16, vit_b16_dino]
methods: [source, tent, cotta, sar, aws]
report:
  title: AWS, Figure 7
  notes:
    - The dataset, the models and the methods are our choice. The paper's Table 3 has these methods' errors.
  plot: {kind: transitions, beside: model}
