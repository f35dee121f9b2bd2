"""Zhang et al., "COME: Test-time Adaption by Conservatively Minimizing Entropy", ICLR 2025."""

import math
from dataclasses import dataclass
from typing import Literal

import torch.nn.functional as F
from torch import Tensor, nn

from ttabench import blocks

from .sar import SAR
from .tent import Tent


@dataclass(eq=False, kw_only=True)
class COME(SAR):
    """SAR, or Tent, on the entropy of an opinion that keeps a mass for uncertainty."""

    base: Literal["sar", "tent"] = "sar"

    standing = "checked against the authors' code"

    def __call__(self, images: Tensor) -> Tensor:
        return (SAR if self.base == "sar" else Tent).__call__(self, images)

    def trainable(self) -> list[nn.Parameter]:
        return blocks.norm_parameters(self.model, lower=self.base == "sar")

    def objective(self, logits: Tensor) -> Tensor:
        return self.uncertainty(logits).mean()

    def uncertainty(self, logits: Tensor) -> Tensor:
        evidence = F.normalize(logits) * logits.detach().norm(dim=1, keepdim=True)  # no gradient along the logits
        opinion = F.pad(evidence, (0, 1), value=math.log(logits.shape[1])).softmax(1) + 1e-7
        return -(opinion * opinion.log()).sum(1)
