# The rows of Tables S9 and S10: seven ways to mix source, batch and memory statistics.
format: 1
include: _paper.yaml
parts:
  - methods: tbn
  - {methods: membn, label: membn memory only, options: {membn: {weighting: constant, source_weight: 0}}}
  - {methods: alpha_bn, label: alpha_bn 0.5, options: {alpha_bn.alpha: 0.5}}
  - {methods: ttn, label: ttn}
  - {methods: membn, label: membn constant 0.5, options: {membn: {weighting: constant, source_weight: 0.5}}}
  - {methods: membn, label: membn}
report:
  notes: The supplement names no loss for this table, so no row takes a gradient step.
