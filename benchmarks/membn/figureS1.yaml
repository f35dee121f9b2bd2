format: 1
description: "MemBN, Figure S1: peak memory against the batch size."
include: _paper.yaml
dataset: cifar10c
domains: gaussian_noise  # memory does not depend on the corruption
methods: [tbn, note, membn]
report:
  title: MemBN, Figure S1
  metric: memory
  notes: ["The supplement measures GPU memory, and its text puts MemBN 4 MB above TBN at batch 64 and 2 MB above at batch 1."]
  plot: {kind: sweep, y: memory}
