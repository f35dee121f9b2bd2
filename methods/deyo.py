"""Lee et al., "Entropy is not Enough for Test-Time Adaptation: From the Perspective of Disentangled Factors", ICLR
2024.
"""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torchvision.transforms.v2.functional import resize

from ttabench import blocks
from ttabench.blocks import CIFAR_ADAM, Count, Descent, NonNegative, Whole

from .tent import Tent


def _cnn_rate(batch_size: int) -> float:
    """2.5e-4, in proportion to the batch size below 32, and doubled at 1"""
    return 2.5e-4 * min(1, batch_size / 32) * (2 if batch_size == 1 else 1)


def _vit_rate(batch_size: int) -> float:
    """1e-3 per 64, doubled at batch size 1"""
    return 1e-3 * batch_size / 64 * (2 if batch_size == 1 else 1)


@dataclass(eq=False, kw_only=True)
class DeYO(Tent):
    """Tent on confident images whose prediction weakens when the object's shape is destroyed."""

    descent: Descent = Descent(lr=2.5e-4, nesterov=False)
    entropy_margin: NonNegative = 0.5
    weight_margin: NonNegative = 0.4
    plpd_threshold: float = 0.2
    destroy: Literal["patch", "pixel", "occlusion"] = "patch"
    patch_grid: Count = 4
    occlusion_size: Count = 112
    occlusion_row: Whole = 56
    occlusion_col: Whole = 56

    standing = "checked against the authors' code"
    presets = {
        "cnn": {"lr": _cnn_rate},
        "vit": {"lr": _vit_rate},
        "cifar cnn": CIFAR_ADAM | {"occlusion_size": 16, "occlusion_row": 8, "occlusion_col": 8},
    }

    @blocks.repeat_steps
    def __call__(self, images: Tensor) -> Tensor:
        logits = self.model(images)
        entropies = blocks.entropy(logits)
        confident = blocks.which(entropies < blocks.entropy_limit(logits, self.entropy_margin))
        if len(confident) and (destroyed := self.predict_destroyed(images[confident])) is not None:
            before, labels = logits.detach()[confident].softmax(1).max(1, keepdim=True)
            drops, entropies = (before - destroyed.softmax(1).gather(1, labels))[:, 0], entropies[confident]
            weights = (blocks.entropy_limit(logits, self.weight_margin) - entropies.detach()).exp() + drops.exp()
            if len(kept := blocks.which(drops > self.plpd_threshold)):
                blocks.descend(self.optimizer, (weights * entropies)[kept].mean())
        return logits

    def trainable(self) -> list[nn.Parameter]:
        return blocks.norm_parameters(self.model, lower=True)

    @torch.no_grad()
    def predict_destroyed(self, images: Tensor) -> Tensor | None:
        """None if BatchNorm meets one value per channel, which erases the image."""
        destroy = {"patch": self.shuffle_tiles, "pixel": _shuffle_pixels, "occlusion": self.occlude}[self.destroy]
        watched = blocks.batch_norms(self.model) if len(images) == 1 else []
        with blocks.read_only(), blocks.recording(*watched) as outputs:
            logits = self.model(destroy(images))
        return None if any(output.numel() == output.shape[1] for output in outputs) else logits

    def shuffle_tiles(self, images: Tensor) -> Tensor:
        size, grid = list(images.shape[-2:]), self.patch_grid
        height, width = (side // grid for side in size)
        tiles = resize(images, [grid * height, grid * width]).unflatten(3, (grid, width)).unflatten(2, (grid, height))
        tiles = tiles.permute(0, 2, 4, 1, 3, 5).flatten(1, 2)  # [image, tile, channel, row, column]
        orders = torch.rand(tiles.shape[:2], device=images.device).argsort(1)
        tiles = tiles[torch.arange(len(images), device=images.device)[:, None], orders]
        return resize(tiles.unflatten(1, (grid, grid)).permute(0, 3, 1, 4, 2, 5).flatten(4).flatten(2, 3), size)

    def occlude(self, images: Tensor) -> Tensor:
        rows, columns = (
            slice(start, start + self.occlusion_size) for start in (self.occlusion_row, self.occlusion_col)
        )
        if rows.stop > images.shape[2] or columns.stop > images.shape[3]:
            raise blocks.InputError(f"the occlusion does not fit in images of {images.shape[3]}×{images.shape[2]}.")
        occluded = images.clone()
        occluded[:, :, rows, columns] = images.mean((2, 3), keepdim=True)
        return occluded


def _shuffle_pixels(images: Tensor) -> Tensor:
    pixels = images.flatten(2)
    return pixels[..., torch.randperm(pixels.shape[2], device=images.device)].view_as(images)
