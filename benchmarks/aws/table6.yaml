format: 1
description: Adapt on ten corruptions of ImageNet-C, then predict the other five frozen.
include: _paper.yaml
dataset: imagenetc
setting: unseen
methods: [tent, cotta, vida, aws]
report:
  title: AWS, Table 6
  layout: domain
  notes:
    - The paper does not say which network CoTTA and ViDA predict with once frozen; here it is the teacher.
    - The paper does not give the supervised baselines' rates; here they are 1e-4 per 64 images, as for aws.
