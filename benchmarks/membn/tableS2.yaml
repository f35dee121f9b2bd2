format: 1
description: DELTA against Tent with MemBN, on class-correlated ImageNet-C.
include: _paper.yaml
dataset: imagenetc
setting: correlated
methods: [delta, tent+membn]
options:
  setting: {sampler: delta, concentration: 0.1, shuffle: once}
report:
  title: MemBN, Table S2
  quirks: every corruption shows its images in one order, as in DELTA's code
  notes: The supplement does not say which loss DELTA has; here it is Tent's.
