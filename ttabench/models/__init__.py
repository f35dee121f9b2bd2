"""Models. Each is held as a module that takes RGB images in [0, 1] and returns logits."""

from ttabench.models.normalised import Normalise, Normalised

__all__ = ["Normalise", "Normalised"]
