format: 1
description: ResNeXt-29 on CIFAR-100's clean test images.
include: cifar10
dataset: cifar100
model: resnext29
