format: 1
description: A small network on embedded digits under 15 corruptions. Needs no download.
dataset: digits
model: digits_cnn
setting: continual
severity: 5
samples: 1000
batch_size: 50
methods: [source, tent, membn, aws]
