format: 1
description: What bfloat16 does to the error.
dataset: imagenetc
samples: 256
model: [resnet50, vit_b16]
where:
  resnet50: {methods: [tbn, tent, eta, roid]}
  vit_b16: {methods: [tent, aws]}
parts: [{precision: fp32}, {precision: bf16}]
