# The rows of Tables 3, 4, 12 and 13.
format: 1
include: _paper.yaml
parts:
  - methods: [tent, cotta, sar, petal, vida, continual_mae, come, aws]
  - model: [vit_b16_dino, vit_b16_moco, vit_b16_ibot]
    methods: [tent, cotta, sar, petal, come, aws]
  - model: [vit_b16_dino, vit_b16_moco, vit_b16_ibot]
    methods: aws
    label: aws 30-shot
    options: {head.shots: 30}
report:
  quirks: on the self-supervised ViTs, CoTTA and PETAL augment and clip after normalising
  notes:
    - The paper does not give the supervised baselines' rates; here they are 1e-4 per 64 images, as for aws.
    - The paper calls the 30-shot row AWS-FS. Its gain is over source with all prototypes.
    - In one released revision of AWS, a prototype head gets no gradient. The paper's rows may mix the two; see aws/table10.
