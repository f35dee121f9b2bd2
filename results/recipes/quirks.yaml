format: 1
description: What the AWS paper's two quirks do to the unadapted ViT-B/16.
dataset: imagenetc
model: vit_b16
precision: tf32
methods: source
parts:
  - label: as it should be
  - {label: cropped again, options: {images: {resize: 256, crop: 224}}}
  - {label: unnormalised, options: {model.normalize: false}}
  - {label: both, options: {model.normalize: false, images: {resize: 256, crop: 224}}}
report: {title: The AWS paper's quirks}
