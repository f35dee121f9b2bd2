format: 1
description: What MemBN's shift threshold does to the error on the held-out corruptions.
include: _cifar.yaml
domains: [speckle_noise, gaussian_blur, spatter, saturate]
samples: 4000
batch_size: [200, 64, 16, 4, 1]
methods: membn
options: {membn.shift_threshold: [5, 7, 10, 15, 20, null]}
report: {title: MemBN's shift threshold on the held-out corruptions, layout: batch_size}
