format: 1
description: The clean accuracies beside Tables 3, 12 and 13.
include: _paper.yaml
dataset: [imagenet, cifar10, cifar100]
parts:
  - methods: source
  - model: [vit_b16_dino, vit_b16_moco, vit_b16_ibot]
report:
  title: AWS, clean accuracy in Tables 3, 12 and 13
  layout: dataset
  metric: accuracy
  notes: The paper does not say which clean ImageNet images it scored; here they are all 50,000 validation images.
