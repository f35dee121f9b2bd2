format: 1
description: AWS with its source branch's head frozen, or its encoder updated, on ImageNet-C.
include: _paper.yaml
dataset: imagenetc
model: [vit_b16, vit_b16_dino, vit_b16_moco, vit_b16_ibot]
methods: aws
parts:
  - methods: source
  - {label: aws frozen head, options: {aws.ssl_head_lr_scale: 0}}
  - {label: aws updated encoder, options: {aws.ssl_encoder_momentum: 0.999}}
  - {label: aws}
report:
  title: AWS, Table 10
  layout: model
  notes:
    - "Reconstructed: the updated encoder's momentum is unpublished, and is 0.999 here."
    - The paper names no dataset for this table; its last row equals that of Table 3, on ImageNet-C.
