format: 1
description: DINO with prototypes from Office-Home's photos, on its other three domains, continual.
dataset: officehome
model: vit_b16_dino
setting: continual
batch_size: 64
methods: [source, tent, aws]
options:
  data.trained_on: real_world
