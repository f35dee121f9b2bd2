format: 1
description: AWS's sensitivity to k and n, on the supervised ViT.
include: _paper.yaml
dataset: [imagenetc, cifar10c, cifar100c]
methods: aws
parts:
  - methods: source
  - {label: aws k=1 n=2, options: {aws: {k: 1, n: 2}}}
  - {label: aws k=1 n=3, options: {aws: {k: 1, n: 3}}}
  - {label: aws k=1 n=5, options: {aws: {k: 1, n: 5}}}
  - {label: aws k=3 n=10, options: {aws: {k: 3, n: 10}}}
  - {label: aws k=5 n=20, options: {aws: {k: 5, n: 20}}}
report:
  title: AWS, Table 5a
  layout: dataset
