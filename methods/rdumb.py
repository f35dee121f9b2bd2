"""Press et al., "RDumb: A Simple Approach that Questions Our Progress in Continual Test-Time Adaptation", NeurIPS
2023.
"""

from dataclasses import dataclass

from torch import Tensor

from ttabench import blocks
from ttabench.blocks import CIFAR_ADAM, Count

from .eta import ETA


@dataclass(eq=False, kw_only=True)
class RDumb(ETA):
    """ETA that starts again from the source at fixed intervals."""

    reset_every: Count = 1000

    standing = "checked against the authors' code"
    presets = {"cifar": CIFAR_ADAM | {"redundancy_margin": 0.4}}

    def __post_init__(self) -> None:
        super().__post_init__()
        self.initial, self.batches = blocks.Snapshot(self.trained), 0

    def __call__(self, images: Tensor) -> Tensor:
        if self.batches % self.reset_every == 0:
            self.initial.restore()
            self.optimizer.state.clear()
            self.selective_entropy.mean_prediction = None
        self.batches += 1
        return super().__call__(images)
