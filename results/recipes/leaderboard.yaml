format: 1
description: Every method that runs on a BatchNorm network, but for memo, with its default options.
include: _cifar.yaml
setting: [continual, correlated_continual]
seeds: [0, 1, 2]
methods: [
  tbn, alpha_bn, online_mle, iabn, membn, ttn, tent, sar, come, cotta, petal, note, rotta, delta, eta, eata, tipi,
  eta+tipi, domain_adaptor, tent+membn, tent+membn+pbrs, roid, cmf, deyo, rdumb, rpl, lame, t3a, shot, conjugate_pl,
  rmt, santa, adacontrast, aws,
]
report: {title: Leaderboard on ResNet-20, ranked: true, show: [forwards, backwards]}
