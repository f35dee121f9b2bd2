format: 1
description: ResNeXt-29 on CIFAR-100-C, continual, severity 5.
include: cifar10c
dataset: cifar100c
model: resnext29
