"""The data and the model of a run, checked against each other. Runs that differ in method share them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ttabench import options
from ttabench.blocks.features import PrototypeHead, remember_image_size
from ttabench.data import DomainSet, Images
from ttabench.data.folders import clean_images
from ttabench.data.geometry import Geometry
from ttabench.data.loading import SourceData, to_unit
from ttabench.errors import InputError, blame, some, unknown
from ttabench.identity import model_digest
from ttabench.models.prototypes import HEAD_OPTIONS, drop_head, pick_shots, prototype_classifier
from ttabench.models.traits import input_side, is_headless
from ttabench.seeding import generator
from ttabench.storage import digest
from ttabench.streams import Domain, Stretch
from ttabench.suite import Suite


@dataclass(eq=False)
class Data:
    """The chosen domains of a dataset, at one severity."""

    dataset: DomainSet
    options: dict[str, Any]
    domains: list[Domain]
    images: list[Images]
    source: Images | None

    @classmethod
    def choose(cls, suite: Suite, dataset: DomainSet, chosen: dict[str, Any], severity: int | None) -> "Data":
        if severity is not None and severity not in dataset.severities:
            raise unknown(f"{suite.dataset} severity", severity, map(str, dataset.severities))
        severity = severity or next(reversed(dataset.severities), None)
        known = (*dataset.domains, *dataset.extra_domains)
        spelling = {name.lower(): name for name in known} | {name: name for name in known}
        names = [spelling.get(name) or spelling.get(name.lower(), name) for name in suite.domains or dataset.domains]
        for name in names:
            if name not in known:
                raise unknown("domain", name, known)
        images = [dataset.load(name, severity) for name in names]
        for name, each in zip(names, images, strict=True):
            if suite.samples and suite.samples > len(each):
                raise InputError(
                    f"--samples is {suite.samples:,}, but the domain {name} has only {len(each):,} images."
                )
        images = [each.sample(suite.samples) if suite.samples else each for each in images]
        domains = [Domain(name, severity, each.labels) for name, each in zip(names, images, strict=True)]
        source = clean_images(suite.source, dataset.classes)[0] if suite.source else dataset.source
        if source:  # methods take the first so many, which in a sorted set are of only a few classes
            source = source.take(generator("source").permutation(len(source)))
        return cls(dataset, chosen, domains, images, source)

    @cached_property
    def shapes(self) -> set[tuple[int, ...]]:
        side = self.dataset.side
        return {(side, side)} if side else {shape for each in self.images for shape in each.shapes()}

    @cached_property
    def fingerprint(self) -> str:
        return digest(
            [(d.name, d.severity, each.fingerprint()) for d, each in zip(self.domains, self.images, strict=True)]
        )


@dataclass(eq=False)
class Order:
    """A setting's stream over some data, for one seed."""

    name: str
    stream: Any
    options: dict[str, Any]
    data: Data
    seed: int

    def __post_init__(self) -> None:
        self.samples, self.rows, self.digest = 0, 0, ""
        sizes = np.array([len(domain) for domain in self.data.domains])
        with blame(f"The setting {self.name}"):
            for stretch in self.stretches():
                if not len(stretch) or (stretch.indices >= sizes[stretch.domains]).any():
                    raise InputError("it gave a stretch that is empty, or has a sample that does not exist.")
                self.samples += len(stretch)
                self.rows += len(np.unique(stretch.domains))
                self.digest = digest(self.digest, stretch.domains.tobytes(), stretch.indices.tobytes(), stretch.reset)

    def stretches(self) -> Iterable[Stretch]:
        return self.stream(self.data.domains, self.seed, **self.options)


class Subject:
    """A model with its head and its image sizes, known to fit some data."""

    def __init__(
        self, name: str, network: nn.Module, head: str | None, data: Data, given: dict[str, dict[str, Any]]
    ) -> None:
        self.name, self.data, self._network = name, data, network
        self.head = head or ("prototype" if is_headless(network) else "linear")
        self.head_options = options.resolve(HEAD_OPTIONS, given["head"], "head") if self.head == "prototype" else {}
        self.geometry = _geometry(data, input_side(network), given["images"])
        self._example = to_unit(torch.tensor(self.geometry(data.images[0].read(0)))).expand(2, -1, -1, -1)
        self.source = SourceData(data.source, self._source_geometry()) if data.source else None
        self.draft = self._with_blank_prototypes() if self.head == "prototype" else network
        remember_image_size(self.draft, self._example)
        self.classes = self._count_outputs()

    def model(self, device: str) -> nn.Module:
        """The model to adapt. Unlike `draft`, which only has its form, it may take long to make."""
        if self.head == "linear":
            return self._network
        if "_model" not in vars(self):
            assert self.source is not None
            with blame(f"The prototypes of {self.name}"):
                self._model = prototype_classifier(self._network.to(device), self.source, **self.head_options).cpu()
            self._network.cpu()
        return self._model

    @cached_property
    def digest(self) -> str:
        """Of all that decides the model's outputs."""
        prototypes = self._picked_source().fingerprint if self.head == "prototype" else None
        return digest(model_digest(self._network), prototypes)

    def _source_geometry(self) -> Geometry:
        side = min(self._example.shape[-2:])
        is_square = self._example.shape[-2] == self._example.shape[-1]
        return Geometry(round(side * self.data.dataset.source_margin), side if is_square else None)

    def _picked_source(self) -> SourceData:
        assert self.source is not None
        classes = self.data.dataset.classes.count or 1 + max(int(d.labels.max()) for d in self.data.domains)
        chosen = self.head_options
        return self.source.take(pick_shots(self.source.targets, chosen["shots"], chosen["seed"], classes))

    def _with_blank_prototypes(self) -> nn.Module:
        if self.source is None:
            raise InputError(f"The prototype head of {self.name} needs clean labelled images. Give --source DIR.")
        encoder = drop_head(self._network, self._example)
        shape = (int(self._picked_source().targets.max()) + 1, self._probe(encoder).shape[1])
        prototypes = torch.randn(shape, generator=torch.Generator().manual_seed(0))
        return nn.Sequential(encoder, PrototypeHead(prototypes, self.head_options["scale"])).eval()

    @torch.no_grad()
    def _probe(self, model: nn.Module) -> Tensor:
        height, width = self._example.shape[-2:]
        with blame(f"The model {self.name} fails on RGB images of {width}×{height}"):
            outputs = model(self._example.clone())
        if not isinstance(outputs, Tensor) or outputs.dim() != 2 or len(outputs) != len(self._example):
            found = f"shape {list(outputs.shape)}" if isinstance(outputs, Tensor) else f"a {type(outputs).__name__}"
            raise InputError(
                f"The model {self.name} must return logits [images, classes], but gave {found} for 2 images."
            )
        if not outputs.isfinite().all():
            raise InputError(f"The model {self.name} gives NaN or infinity before any adaptation.")
        return outputs

    def _count_outputs(self) -> int:
        if self.head == "linear" and is_headless(self._network):
            raise InputError(f"The model {self.name} has no linear head. Use --head prototype with --source DIR.")
        self.example_logits = outputs = self._probe(self.draft)
        if outputs.min() >= 0 and outputs.max() < 1 and outputs.sum(1).allclose(torch.tensor(1.0)):
            raise InputError(f"The model {self.name} returns probabilities. Methods need logits: drop its softmax.")
        count, classes = outputs.shape[1], self.data.dataset.classes
        if classes.count not in (None, count):
            raise InputError(
                f"The model {self.name} has {count:,} outputs, but the data has {classes.count:,} classes "
                f"({classes.rule}). Choose another --model, or use --head prototype with --source DIR."
            )
        if (last := max(int(domain.labels.max()) for domain in self.data.domains)) >= count:
            raise InputError(
                f"The model {self.name} has {count:,} outputs, numbered from 0, but the data has a class {last}."
            )
        return count


def _geometry(data: Data, side: int | None, given: dict[str, Any]) -> Geometry:
    chosen = options.check(options.declared(Geometry, positional=0), given, "images")
    geometry = Geometry(**chosen) if chosen else Geometry(side, side)
    if len(shapes := {geometry.shape(*shape) for shape in data.shapes}) > 1:
        raise InputError(
            f"The images come in several sizes ({some(f'{w}×{h}' for h, w in sorted(shapes))}) and cannot be batched. "
            "Give them one, as in --set images.resize=224 --set images.crop=224."
        )
    return geometry.for_shapes(data.shapes)
