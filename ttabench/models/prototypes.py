"""A classifier from any encoder and labelled images: one mean feature per class."""

import copy
from collections import OrderedDict
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load, save
from torch import Tensor, nn
from torch.utils.data import Dataset

from ttabench import options
from ttabench.blocks.features import PrototypeHead, find_head, last_stage, remember_image_size
from ttabench.blocks.source import read_items, source_digest, source_labels
from ttabench.blocks.views import replaced
from ttabench.cache import cached
from ttabench.data.prefetch import prefetched
from ttabench.errors import InputError, some
from ttabench.identity import code_digest, model_digest, tensor_digest
from ttabench.options import Count, Positive, Seed
from ttabench.progress import track
from ttabench.speed.working import working_copy
from ttabench.storage import digest

_BATCH = 64


def prototype_classifier(
    encoder: nn.Module,
    dataset: Dataset,
    *,
    shots: Count | None = None,
    scale: Positive = 40.0,
    seed: Seed = 1,
    normalize_features: bool = True,
) -> nn.Module:
    """A copy of `encoder`, less any head that it had, with a head of class prototypes from `dataset`.

    `dataset` holds (image, label) pairs and must cover every class. `shots` uses only that many images of each,
    drawn with `seed`. The prototypes are cached by the encoder's weights and the images.
    """
    given = {"shots": shots, "scale": scale, "seed": seed, "normalize_features": normalize_features}
    chosen = options.check(HEAD_OPTIONS, given, "head")
    labels = source_labels(dataset)
    picked = pick_shots(labels, chosen["shots"], chosen["seed"])
    example = dataset[int(picked[0])][0][None]
    encoder = drop_head(copy.deepcopy(encoder).eval(), example)
    means = _cached_means(encoder, dataset, picked, labels[picked], chosen["normalize_features"])
    head = PrototypeHead(F.normalize(means).to(next(encoder.parameters(), example)), chosen["scale"])
    return nn.Sequential(OrderedDict(encoder=encoder, head=head)).eval()


HEAD_OPTIONS = options.declared(prototype_classifier, positional=2)


def pick_shots(labels: np.ndarray, shots: int | None, seed: int, classes: int = 1) -> np.ndarray:
    """The indices of up to `shots` images of each class, drawn uniformly."""
    counts = np.bincount(labels, minlength=classes)
    if not counts.all():
        raise InputError(
            f"Prototypes need every class, but no source image is of class {some(np.flatnonzero(counts == 0))}."
        )
    by_class = np.lexsort((np.random.default_rng(seed).random(len(labels)), labels))
    rank = np.arange(len(labels)) - np.repeat(counts.cumsum() - counts, counts)
    return np.sort(by_class[rank < (shots or len(labels))])


def drop_head(model: nn.Module, example: Tensor) -> nn.Module:
    """The model up to its features. It may be changed in place."""
    remember_image_size(model, example)
    if head := find_head(model):
        return replaced(model, head, nn.Identity())
    if hasattr(network := last_stage(model), "reset_classifier"):  # timm's convolutional and twin heads
        network.reset_classifier(0)  # type: ignore[operator]
    return model


@torch.no_grad()
def _cached_means(encoder: nn.Module, dataset: Dataset, picked: np.ndarray, labels: np.ndarray, unit: bool) -> Tensor:
    def read(indices: Any) -> Tensor:
        return read_items(dataset, indices)[0]

    def encode(model: nn.Module, images: Tensor) -> Tensor:
        features = model(images.to(next(model.parameters(), images)))
        if features.dim() != 2:
            raise InputError(f"The encoder must return one vector per image, but gave shape {list(features.shape)}.")
        return (F.normalize(features) if unit else features).cpu().double()

    def compute() -> bytes:
        worker = working_copy(encoder)
        sums = example.new_zeros(labels.max() + 1, example.shape[1])
        images = track(prefetched(read, batches), len(batches), "Building prototypes")
        for batch, classes in zip(images, torch.from_numpy(labels).split(_BATCH), strict=True):
            sums.index_add_(0, classes, encode(worker, batch))
        return save({"means": sums / torch.from_numpy(np.bincount(labels))[:, None]})

    batches = np.split(picked, range(_BATCH, len(picked), _BATCH))
    # One image's features stand for whatever else decides the encoder's output, such as its device.
    example = encode(encoder, read(picked[:1]))
    content = source_digest(dataset, picked)
    key = digest(code_digest(), model_digest(encoder), tensor_digest(example), content, labels.tobytes(), unit)
    return load(cached("prototypes", key, compute))["means"]
