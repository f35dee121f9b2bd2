format: 1
description: ETA alone, with TIPI and with MemBN, on ImageNet-C.
include: _paper.yaml
dataset: imagenetc
parts:
  - methods: [eta, eta+membn]
  - {methods: eta+tipi, label: eta+tipi, batch_size: [64, 2]}
report:
  title: MemBN, Table S1
  notes: The supplement quotes its eta+tipi figures from TIPI's paper, which has only these two batch sizes.
