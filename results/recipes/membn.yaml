format: 1
description: MemBN's claims, from batch 200 down to 1.
include: _cifar.yaml
batch_size: [200, 64, 16, 4, 1]
methods: membn
parts:
  - methods: [tbn, tent, online_mle, membn]
  - {label: membn memory_size=8, options: {membn.memory_size: 8}}
  - {label: membn memory_size=512, options: {membn.memory_size: 512}}
  - {label: membn gamma=0.1, options: {membn.gamma: 0.1}}
  - {label: membn gamma=0.9, options: {membn.gamma: 0.9}}
  - {label: membn memory only, options: {membn: {weighting: constant, source_weight: 0}}}
report: {title: MemBN as the batch shrinks, layout: batch_size}
