"""Han, Park, Han and Hwang, "When Test-Time Adaptation Meets Self-Supervised Models", arXiv:2506.23529."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ttabench import blocks
from ttabench.blocks import Count, Descent, Fraction, NonNegative, Positive


@dataclass(eq=False)
class AWS:
    """Train the encoder by contrast, distillation and mutual learning with its frozen source copy."""

    model: nn.Module
    _: KW_ONLY
    variant: Literal["released", "paper"] = "released"  # only chooses among the presets below
    descent: Descent = Descent(lr=1e-4)
    steps: Count = 1
    k: Count = 1
    n: Count = 5
    match: Literal["rank", "set"] = "rank"
    cl_form: Literal["split", "signed"] = "split"
    temperature: Positive = 0.5
    cl_weight: NonNegative = 1.0
    kd_loss: Literal["mse", "normalized_l2"] = "mse"
    kd_weight: NonNegative = 0.01
    ml_weight: NonNegative = 0.4
    ssl_head_lr_scale: NonNegative = 10.0
    ssl_encoder_momentum: Fraction = 1.0

    static = True
    standing = "checked against the authors' code, but for variant=paper"
    presets = {
        "": {"lr": "1e-4 per 64"},
        "cifar prototype": {"lr": "1e-5 per 64"},
        "cifar100": {"n": 2},
        "prototype": {"kd_loss": "normalized_l2", "kd_weight": 0.5},
        "variant=paper": {
            "match": "set",
            "cl_form": "signed",
            "temperature": 1.0,
            "kd_loss": "normalized_l2",
            "kd_weight": 0.01,
            "ssl_head_lr_scale": 1.0,
            "nesterov": False,
        },
    }

    def __post_init__(self) -> None:
        if self.k >= self.n:
            raise blocks.InputError(f"k must be below n, but k={self.k} and n={self.n}.")
        self.encoder, self.head = blocks.split(blocks.use_batch_statistics(self.model))
        if self.n > (classes := blocks.count_classes(self.head)):
            raise blocks.Unsupported(f"n={self.n} is more than the model's {classes} classes. Set aws.n lower.")
        self.ssl_encoder = blocks.frozen_copy(self.encoder)
        self.ssl_head = blocks.frozen_copy(self.head).requires_grad_()
        self.optimizer = self.descent.over(
            [
                {"params": blocks.train_only(self.model, self.encoder.parameters())},
                {"params": self.ssl_head.parameters(), "lr": self.descent.lr * self.ssl_head_lr_scale},
            ]
        )
        self.updated = False

    @blocks.repeat_steps
    def __call__(self, images: Tensor) -> Tensor:
        features = self.encoder(images)
        logits = self.head(features)
        loss = self.cl_weight * self.contrast(features, logits)
        if self.kd_weight or self.ml_weight:
            # Until the first update the two encoders are one. A second pass would differ by rounding
            # alone, which normalized_l2 turns into a full-size gradient.
            reference = blocks.reused(self.ssl_encoder, images) if self.updated else features.detach()
            loss = loss + self.kd_weight * self.distillation(features, reference)
            loss = loss + self.ml_weight * self.mutual_learning(logits, self.ssl_head(reference))
        blocks.descend(self.optimizer, loss)
        blocks.blend(self.ssl_encoder.parameters(), self.encoder.parameters(), self.ssl_encoder_momentum)
        self.updated = True
        return logits

    def agree(self, logits: Tensor, depth: int) -> Tensor:
        """For each pair of images, whether their top `depth` classes meet."""
        top = logits.topk(depth).indices
        if self.match == "rank":
            return (top[:, None] == top).any(2)
        members = torch.zeros_like(logits).scatter(1, top, 1)
        return members @ members.T > 0

    def contrast(self, features: Tensor, logits: Tensor) -> Tensor:
        positive, negative = self.agree(logits, self.k), ~self.agree(logits, self.n)
        unit = F.normalize(features)
        similarity = unit @ unit.T / self.temperature
        likelihood = similarity.log_softmax(1)
        if self.cl_form == "split":
            return (_mean_over(negative, similarity) - _mean_over(positive, likelihood)).mean()
        return _mean_over(positive | negative, torch.where(positive, -likelihood, likelihood)).mean()

    def distillation(self, features: Tensor, reference: Tensor) -> Tensor:
        if self.kd_loss == "mse":
            return F.mse_loss(features, reference)
        return (F.normalize(features) - F.normalize(reference)).norm(dim=1).mean()

    def mutual_learning(self, logits: Tensor, ssl_logits: Tensor) -> Tensor:
        return F.cross_entropy(ssl_logits, logits.argmax(1)) - blocks.mutual_information(logits, ssl_logits.detach())


def _mean_over(pairs: Tensor, values: Tensor) -> Tensor:
    """Each row's mean over its pairs, or 0 if it has none."""
    return (pairs * values).sum(1) / pairs.sum(1).clamp(min=1)
