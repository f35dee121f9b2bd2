format: 1
dataset: cifar10c
model: cifar_resnet.py:resnet20
checkpoint: ../../data/resnet20.th
severity: 5
batch_size: 200
