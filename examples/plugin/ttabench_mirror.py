"""After `pip install examples/plugin`, try `ttabench check mirror` and `ttabench run --methods mirror`."""

from torch import Tensor, nn

from ttabench import blocks
from ttabench.blocks import Descent


class Mirror:
    """Train the norm layers to give an image and its mirror image the same prediction."""

    def __init__(self, model: nn.Module, *, descent: Descent = Descent(lr=1e-4)) -> None:
        self.model = blocks.use_batch_statistics(model)
        self.optimizer = descent.over(blocks.train_only(model, blocks.norm_parameters(model)))

    def __call__(self, images: Tensor) -> Tensor:
        logits = self.model(images)
        with blocks.read_only():  # a normaliser's memory has had this batch already
            mirrored = self.model(images.flip(-1))
        blocks.descend(self.optimizer, blocks.symmetric_cross_entropy(logits, mirrored).mean())
        return logits.detach()
