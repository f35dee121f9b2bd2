format: 1
description: Your own images (--data) and model (--model), continual.
dataset: folder
setting: continual
batch_size: 64
methods: [source, tent]
