format: 1
description: A pretrained ResNet-50 on corrupted photos of ten classes. Downloads 342 MB, with no registration.
# A demonstration: ImageNet models were trained on all but 134 of these photos.
dataset: imagenette
model: resnet50
setting: continual
severity: 5
samples: 256
batch_size: 64
methods: [source, tbn, tent]
