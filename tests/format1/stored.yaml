# The suite that made results/. Neither is ever made again: they prove that stored results still open.
format: 1
dataset: digits
model: digits_cnn
domains: [fog, snow]
samples: 20
batch_size: 10
seeds: [0, 1]
methods: [tent, vida]
options:
  tent.lr: [1e-3, 1e30]
report:
  title: Stored
  layout: domain
