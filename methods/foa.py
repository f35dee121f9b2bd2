"""Niu et al., "Test-Time Model Adaptation with Only Forward Passes", ICML 2024."""

import math
import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import Dataset

from ttabench import blocks
from ttabench.blocks import Count, Fraction, NonNegative, Positive, Seed, Whole


@dataclass(eq=False)
class FOA:
    """Search for a ViT's input prompts without gradients, and shift its features back towards the source."""

    model: nn.Module
    _: KW_ONLY
    source: Dataset
    num_prompts: Whole = 3
    population: Annotated[int, blocks.at_least(3)] = 27
    sigma: Positive = 1.0
    search: Literal["cma", "random"] = "cma"
    cma_seed: Seed = 2020
    fitness_lambda: NonNegative = 0.4
    shift_weight: float = 1.0
    shift_momentum: Fraction = 0.9
    source_size: Count = 50_000  # as many as ImageNet's validation set, which the authors use
    init_seed: Seed | None = None

    role = "complete"
    standing = "checked against the authors' code"
    check_options = {"population": 4}

    def __post_init__(self) -> None:
        self.vit = blocks.find_vit(self.model.requires_grad_(False), class_token=True)
        self.encoder, self.head = blocks.split(self.model)
        self.width, self.random = self.vit.embed_dim, blocks.initial_random(self.init_seed)
        bound = math.sqrt(6 / (3 * self.vit.patch_embed.patch_size[0] ** 2 + self.width))
        self.best = self.random.uniform(-bound, bound, self.num_prompts * self.width)
        self.test_mean: Tensor | None = None
        self.strategy: Any = None

    def prepare(self) -> None:
        statistics = blocks.cached_setup(self.source_statistics, self.model, self.source, [], self.source_size)
        self.source_std, self.source_mean = statistics
        if self.num_prompts and self.search == "cma":
            with warnings.catch_warnings(action="ignore"):  # it would like matplotlib, for plots that we never draw
                import cma

            # cma's own `seed` would reseed NumPy's global generator.
            options = {"seed": math.nan, "randn": np.random.RandomState(self.cma_seed).randn}
            options |= {"popsize": self.population, "maxiter": -1, "verbose": -9}
            self.strategy = cma.CMAEvolutionStrategy(np.zeros(len(self.best)), self.sigma, options)

    def __call__(self, images: Tensor) -> Tensor:
        candidates = [*self.ask(), self.best]
        descriptions = [self.describe(images, candidate) for candidate in candidates]
        fitnesses = torch.stack([self.fitness(description) for description in descriptions]).tolist()
        winner = int(np.argmin(fitnesses))
        self.best, features = candidates[winner], torch.stack([each[:, -self.width :] for each in descriptions])
        shift = 0 if self.test_mean is None else self.source_mean[-self.width :] - self.test_mean
        if self.strategy:
            self.strategy.tell(candidates, fitnesses)
        self.test_mean = blocks.moving_average(self.test_mean, features.mean((0, 1)), self.shift_momentum)
        return self.head(features[winner] + self.shift_weight * shift)

    def ask(self) -> list[np.ndarray]:
        if self.strategy:
            return self.strategy.ask()
        return list(
            self.sigma * self.random.standard_normal([self.population if self.num_prompts else 0, len(self.best)])
        )

    def describe(self, images: Tensor, candidate: np.ndarray) -> Tensor:
        """Each block's class token, as the next norm layer gives it, side by side. The last is the feature."""
        prompts = blocks.tensor_for(self.model, candidate).view(-1, self.width).expand(len(images), -1, -1)
        norms = [*(block.norm1 for block in self.vit.blocks[1:]), self.vit.norm]
        with (
            blocks.changing_patches(self.vit, lambda patches: torch.cat([prompts, patches], 1)),
            blocks.recording(*norms, part=np.s_[:, 0]) as tokens,
        ):
            self.encoder(images)
        return torch.cat(tokens, 1)

    def fitness(self, description: Tensor) -> Tensor:
        gap = (description.mean(0) - self.source_mean).square().sum()
        if len(description) > 1:
            gap += (description.std(0) - self.source_std).square().sum()
        entropy = blocks.entropy(self.head(description[:, -self.width :])).sum()
        return entropy + self.fitness_lambda * len(description) / 64 * gap

    def source_statistics(self) -> tuple[Tensor, Tensor]:
        batches = blocks.SourceBatches(self.source, self.model, 64, limit=self.source_size)
        sums: Any = 0
        for images, _ in blocks.track(batches, len(batches), "Describing source images"):
            description = self.describe(images, np.empty(0)).double()
            sums = sums + torch.stack([description.sum(0), description.square().sum(0)])
        mean = sums[0] / batches.count
        variance = (sums[1] - batches.count * mean.square()).relu() / max(1, batches.count - 1)
        return variance.sqrt().to(self.head.weight), mean.to(self.head.weight)
