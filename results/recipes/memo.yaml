format: 1
description: MEMO, which starts afresh on each image, so that neither setting nor batch size matters.
include: _cifar.yaml
samples: 100
batch_size: 100
methods: memo
