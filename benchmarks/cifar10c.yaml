format: 1
description: WideResNet-28-10 on CIFAR-10-C, continual, severity 5.
dataset: cifar10c
model: wrn28
setting: continual
severity: 5
batch_size: 200
methods: [source, tbn, tent, membn, tent+membn]
