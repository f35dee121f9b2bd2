format: 1
description: ResNet-18 on PACS's sketches, having been trained on the other three domains.
dataset: pacs
model: resnet18_pacs
setting: single
batch_size: 64
methods: [source, tbn, tent, membn]
options:
  data.held_out: sketch
  model.held_out: sketch
