format: 1
description: ResNet-50 trained on DomainNet-126's photos, on its other three domains, continual.
dataset: domainnet126
model: resnet50_domainnet
setting: continual
batch_size: 128
methods: [source, tbn, tent, membn]
options:
  data.trained_on: real
  model.trained_on: real
