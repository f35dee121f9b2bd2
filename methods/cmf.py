"""Lee and Chang, "Continual Momentum Filtering on Parameter Space for Online Test-time Adaptation", ICLR 2024."""

from dataclasses import dataclass

from torch import Tensor

from ttabench import blocks
from ttabench.blocks import Fraction, NonNegative

from .roid import WeightedSelfTraining


@dataclass(eq=False, kw_only=True)
class CMF(WeightedSelfTraining):
    """ROID with a Kalman filter over the weights in place of its pull to the source."""

    alpha: Fraction = 0.99
    gamma: Fraction = 0.99
    process_noise: NonNegative = 0.005

    standing = "checked against a peer's code"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.hidden = [value.clone() for value in self.initial.values]
        self.noise, self.variance = self.process_noise * sum(map(Tensor.numel, self.hidden)) / 38400, 0.0

    def stabilise(self) -> None:
        blocks.blend(self.hidden, self.initial.values, self.alpha)
        self.variance = self.alpha**2 * self.variance + self.noise
        beta = max(0.89, (1 - self.noise) / (self.variance + 1 - self.noise))
        beta = 1.0 if beta >= 0.9999 else beta
        self.variance *= beta
        blocks.blend(self.hidden, self.trained, beta)
        blocks.blend(self.trained, self.hidden, self.gamma)
