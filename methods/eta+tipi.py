"""A combination from Nguyen et al., "TIPI", CVPR 2023, that is not in its release."""

from dataclasses import dataclass

from torch import Tensor

from ttabench import blocks
from ttabench.blocks import NonNegative

from .tipi import TIPI


@dataclass(eq=False, kw_only=True)
class EtaTIPI(TIPI):
    """TIPI with ETA's loss for its entropy term."""

    entropy_margin: NonNegative = 0.4
    redundancy_margin: NonNegative = 0.05

    standing = "partly reconstructed (how the two join)"
    caveat = "How ETA joins TIPI is reconstructed."
    # TIPI's weight of 0 on CIFAR-10 would leave nothing of ETA.
    presets = {
        "cifar": TIPI.presets["cifar"] | {"entropy_weight": 1, "redundancy_margin": 0.4},
        "cifar100": TIPI.presets["cifar100"] | {"redundancy_margin": 0.1},
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        self.selective_entropy = blocks.SelectiveEntropy(self.entropy_margin, self.redundancy_margin)

    def entropy_term(self, logits: Tensor) -> Tensor | float:
        loss = self.selective_entropy(logits)
        return 0.0 if loss is None else loss
