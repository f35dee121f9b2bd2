"""Pulling test features towards source prototypes, as RMT and SANTA do."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.data import Dataset

from ttabench.blocks.draws import initial_random, tensor_for
from ttabench.blocks.features import split
from ttabench.blocks.normalisers import plain_copy, use_batch_statistics
from ttabench.blocks.source import SourceBatches, cached_setup, source_labels
from ttabench.errors import InputError, some
from ttabench.progress import track

_ENOUGH = 100_000  # images for the prototypes


class PrototypeContrast:
    """A trainable projector, and the contrastive loss among an image's two views and its nearest prototype."""

    def __init__(
        self, model: nn.Module, source: Dataset, width: int, temperature: float, init_seed: int | None
    ) -> None:
        self.model, self.source, self.temperature = model, source, temperature
        self.shape = classes, features = split(model)[1].weight.shape
        counts = np.bincount(source_labels(source), minlength=classes)
        if len(counts) > classes or not counts.all():
            lacking = f"it lacks {some(np.flatnonzero(counts == 0))}" if not counts.all() else f"it has {len(counts)}"
            raise InputError(f"the source data must have each of the model's {classes} classes, but {lacking}.")
        random = initial_random(init_seed)
        shapes = [((width, features), features), ((width,), features), ((width, width), width), ((width,), width)]
        self.parameters = [
            tensor_for(model, random.uniform(-(inputs**-0.5), inputs**-0.5, shape)).requires_grad_()
            for shape, inputs in shapes
        ]

    def find_prototypes(self, batch_size: int, shuffle: bool) -> None:
        """Each class's mean feature, under batch statistics. Call it before the model has been trained."""

        def compute() -> Tensor:
            encoder = split(use_batch_statistics(plain_copy(self.model)))[0]
            batches = SourceBatches(self.source, self.model, batch_size, shuffle=shuffle)
            steps = min(len(batches), _ENOUGH // batch_size + 1)
            sums, counts = self.parameters[0].new_zeros(self.shape), self.parameters[0].new_zeros(self.shape[0])
            for images, labels in track(batches.first(steps), steps, "Averaging source features"):
                sums.index_put_((labels,), encoder(images).to(sums), accumulate=True)  # a GPU adds these in order
                counts += labels.bincount(minlength=len(counts))
            return sums / counts.clamp(min=1)[:, None]

        self.prototypes = cached_setup(compute, self.model, self.source, [batch_size, shuffle])

    def __call__(self, features: Tensor, augmented: Tensor) -> Tensor:
        nearest = self.prototypes[(features.detach() @ F.normalize(self.prototypes).T).argmax(1)]
        hidden = F.linear(torch.cat([nearest, features, augmented]), *self.parameters[:2]).relu()
        embedded = F.normalize(F.linear(hidden, *self.parameters[2:]))
        rows = torch.arange(len(embedded), device=embedded.device)
        similarity = (embedded @ embedded.T / self.temperature).masked_fill(rows[:, None] == rows, -torch.inf)
        siblings = torch.stack([rows.roll(len(features)), rows.roll(-len(features))], 1)
        return -similarity.log_softmax(1).gather(1, siblings).mean()
