format: 1
description: MEMO, which starts afresh on each image, so that neither setting nor batch size matters.
include: _cifar.yaml
samples: 200
methods: memo
report: {title: MEMO on ResNet-20, show: [forwards, backwards]}
