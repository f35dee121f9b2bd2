format: 1
description: The methods that need a ViT, beside those of the published ViT tables, with their default options.
dataset: imagenetc
model: vit_b16
precision: tf32
methods: [tent, sar, come, eata, deyo, roid, aws, cotta, petal, rem, vida, continual_mae, foa]
report: {title: Leaderboard on ViT-B/16, ranked: true, show: [forwards, backwards, memory]}
