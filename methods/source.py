import torch
from torch import Tensor, nn


class Source:
    """No adaptation: the model as it was trained. Gains are measured from it."""

    role = "complete"
    segments = True
    standing = "checked against the authors' code"

    def __init__(self, model: nn.Module) -> None:
        self.model = model

    @torch.no_grad()
    def __call__(self, images: Tensor) -> Tensor:
        return self.model(images)
