from torch import Tensor, nn

from ttabench import blocks


class Source:
    """No adaptation: the model as it was trained. Gains are measured from it."""

    role = "complete"
    segments = stateless = static = True
    standing = "checked against the authors' code"

    def __init__(self, model: nn.Module) -> None:
        self.model = model

    def __call__(self, images: Tensor) -> Tensor:
        return blocks.reused(self.model, images)
