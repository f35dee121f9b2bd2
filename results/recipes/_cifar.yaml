format: 1
dataset: cifar10c
model: cifar_resnet.py:resnet20
severity: 5
report: {names: {"cifar_resnet.py:resnet20": ResNet-20}}
