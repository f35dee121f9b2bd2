format: 1
description: Peak memory against the batch size.
include: _paper.yaml
dataset: cifar10c
domains: gaussian_noise  # memory does not depend on the corruption
methods: [tbn, note, membn]
options:
  note: {bank_size: 1 per 1, update_every: 1 per 1}  # the batch size, as in Table S3
report:
  title: MemBN, Figure S1
  metric: memory
  notes:
    - The supplement measures GPU memory, and its text puts MemBN 4 MB above TBN at batch 64 and 2 MB above at batch 1.
    - On a CPU the figure is the resident memory of the process, which is too coarse to show that.
  plot: {kind: sweep, y: memory}
