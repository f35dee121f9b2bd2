format: 1
description: Tent, DomainAdaptor and Tent with MemBN on PACS, each domain with the model that has not seen it.
include: _paper.yaml
dataset: pacs
model: resnet18_pacs
methods: [tent, domain_adaptor, tent+membn]
parts:
  - {domains: art_painting, options: {data.held_out: art_painting, model.held_out: art_painting}}
  - {domains: cartoon, options: {data.held_out: cartoon, model.held_out: cartoon}}
  - {domains: photo, options: {data.held_out: photo, model.held_out: photo}}
  - {domains: sketch, options: {data.held_out: sketch, model.held_out: sketch}}
report:
  title: MemBN, Table S5
  notes:
    - A figure is the mean over the four held-out domains.
    - The supplement names no optimiser for PACS; here it is that of ImageNet.
