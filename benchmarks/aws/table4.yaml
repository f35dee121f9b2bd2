format: 1
description: The means of Tables 12 and 13, whose runs it shares.
include: _rows.yaml
dataset: [cifar10c, cifar100c]
report:
  title: AWS, Table 4
  layout: dataset
