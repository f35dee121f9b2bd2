# The protocol of Han et al., "When Test-Time Adaptation Meets Self-Supervised Models" (arXiv:2506.23529), as its
# released code runs it. A table adds its datasets and methods. Without `model`, it gets the supervised ViT-B/16.
format: 1
setting: continual
seeds: 1
options:
  setting.shuffle: false
  tent.lr: 1e-4 per 64
  sar.lr: 1e-4 per 64
  come.lr: 1e-4 per 64
  cotta.lr: 1e-4 per 64
  petal.lr: 1e-4 per 64
  aws.lr: 1e-4 per 64

report:
  names:
    vit_b16: Supervised
    vit_b16_cifar10: Supervised
    vit_b16_cifar100: Supervised
    vit_b16_dino: DINO
    vit_b16_moco: MoCo
    vit_b16_ibot: iBOT

where:
  imagenetc|cifar10c|cifar100c:
    severity: 5
    report: {quirks: every corruption shows its images in one stored order}
  imagenetc|imagenet|imagenet_r|imagenet_v2|imagenet_sketch:
    model: vit_b16
    batch_size: 64
    options: {images.resize: 256, images.crop: 224}
  imagenetc:
    report: {quirks: ImageNet-C is resized to 256 and cropped to 224 a second time}
  cifar10c|cifar10: {model: vit_b16_cifar10, batch_size: 16}
  cifar100c|cifar100: {model: vit_b16_cifar100, batch_size: 16}

  vit_b16|vit_b16_cifar10|vit_b16_cifar100:
    options: {model.normalize: false}
    report: {quirks: the supervised ViT gets unnormalised pixels}
  vit_b16_cifar10|vit_b16_cifar100:
    options: {images.upsample: 384}
    report: {quirks: CIFAR is upsampled to 384 for the supervised ViT}

  vit_b16_dino|vit_b16_moco|vit_b16_ibot:
    head: prototype
    selection: test  # Appendix A picked each rate below by its error on the test stream
    options:
      images: {source_resize: 256, source_crop: 224}
      cotta.augment_space: normalized  # what the released code does; `pixel` is what CoTTA intends
      petal.augment_space: normalized
  vit_b16_dino|vit_b16_moco|vit_b16_ibot cifar10c|cifar100c|cifar10|cifar100:
    options: {images.upsample: 224}
    report:
      quirks: CIFAR is upsampled to 224 for the self-supervised ViTs, whose prototypes see a crop that the stream does not

  vit_b16_dino imagenetc|imagenet_r|imagenet_v2|imagenet_sketch:
    options:
      tent: {lr: 1e-3 per 64}
      sar: {lr: 1e-3 per 64}
      come: {lr: 1e-6 per 64}
      cotta: {lr: 1e-3 per 64, confidence_threshold: 0.3391}
      petal: {lr: 1e-4 per 64, confidence_threshold: 0.3391}
      aws: {lr: 1e-4 per 64}
  vit_b16_dino cifar10c:
    options:
      tent: {lr: 1e-4 per 64}
      sar: {lr: 1e-4 per 64}
      come: {lr: 1e-4 per 64}
      cotta: {lr: 1e-3 per 64, confidence_threshold: 0.4077}
      petal: {lr: 1e-3 per 64, confidence_threshold: 0.4077}
      aws: {lr: 1e-5 per 64}
  vit_b16_dino cifar100c:
    options:
      tent: {lr: 1e-4 per 64}
      sar: {lr: 1e-3 per 64}
      come: {lr: 1e-4 per 64}
      cotta: {lr: 1e-4 per 64, confidence_threshold: 0.13}
      petal: {lr: 1e-3 per 64, confidence_threshold: 0.13}
      aws: {lr: 1e-5 per 64}
  vit_b16_moco imagenetc|imagenet_r|imagenet_v2|imagenet_sketch:
    options:
      tent: {lr: 1e-6 per 64}
      sar: {lr: 1e-4 per 64}
      come: {lr: 1e-4 per 64}
      cotta: {lr: 1e-3 per 64, confidence_threshold: 0.016}
      petal: {lr: 1e-3 per 64, confidence_threshold: 0.016}
      aws: {lr: 1e-4 per 64}
  vit_b16_moco cifar10c:
    options:
      tent: {lr: 1e-6 per 64}
      sar: {lr: 1e-3 per 64}
      come: {lr: 1e-3 per 64}
      cotta: {lr: 1e-3 per 64, confidence_threshold: 0.1521}
      petal: {lr: 1e-6 per 64, confidence_threshold: 0.1521}
      aws: {lr: 1e-5 per 64}
  vit_b16_moco cifar100c:
    options:
      tent: {lr: 1e-6 per 64}
      sar: {lr: 1e-3 per 64}
      come: {lr: 1e-3 per 64}
      cotta: {lr: 1e-3 per 64, confidence_threshold: 0.0355}
      petal: {lr: 1e-6 per 64, confidence_threshold: 0.0355}
      aws: {lr: 1e-5 per 64}
  vit_b16_ibot imagenetc|imagenet_r|imagenet_v2|imagenet_sketch:
    options:
      tent: {lr: 1e-4 per 64}
      sar: {lr: 1e-4 per 64}
      come: {lr: 1e-6 per 64}
      cotta: {lr: 1e-4 per 64, confidence_threshold: 0.3848}
      petal: {lr: 1e-4 per 64, confidence_threshold: 0.3848}
      aws: {lr: 1e-4 per 64}
  vit_b16_ibot cifar10c:
    options:
      tent: {lr: 1e-4 per 64}
      sar: {lr: 1e-3 per 64}
      come: {lr: 1e-4 per 64}
      cotta: {lr: 1e-3 per 64, confidence_threshold: 0.4154}
      petal: {lr: 1e-6 per 64, confidence_threshold: 0.4154}
      aws: {lr: 1e-6 per 64}
  vit_b16_ibot cifar100c:
    options:
      tent: {lr: 1e-3 per 64}
      sar: {lr: 1e-3 per 64}
      come: {lr: 1e-4 per 64}
      cotta: {lr: 1e-3 per 64, confidence_threshold: 0.129}
      petal: {lr: 1e-3 per 64, confidence_threshold: 0.129}
      aws: {lr: 1e-6 per 64}
