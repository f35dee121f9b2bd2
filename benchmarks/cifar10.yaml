format: 1
description: WideResNet-28-10 on CIFAR-10's clean test images.
dataset: cifar10
model: wrn28
setting: single
batch_size: 200
methods: [source, tbn, tent, membn]
