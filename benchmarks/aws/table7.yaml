format: 1
description: AWS with its contrastive (CL), distillation (KD) and mutual-learning (ML) losses switched off in turn.
include: _paper.yaml
dataset: [imagenetc, cifar10c, cifar100c]
methods: aws
parts:
  - methods: source
  - {label: CL, options: {aws: {kd_weight: 0, ml_weight: 0}}}
  - {label: ML, options: {aws: {cl_weight: 0, kd_weight: 0}}}
  - {label: KD+ML, options: {aws.cl_weight: 0}}
  - {label: CL+KD, options: {aws.ml_weight: 0}}
  - {label: CL+ML, options: {aws.kd_weight: 0}}
  - {label: CL+KD+ML}
report:
  title: AWS, Table 7
  layout: dataset
  notes:
    - The rows are aws with its contrastive (CL), distillation (KD) and mutual-learning (ML) losses.
    - Which published rows are ML and KD+ML is read from the positions of the paper's marks alone.
