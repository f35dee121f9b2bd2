"""The model of a run, checked against its data. Runs that differ in method share it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from ttabench import options
from ttabench.blocks.features import PrototypeHead, remember_image_size
from ttabench.cache import cold_time
from ttabench.compose import Composition, Values
from ttabench.data.geometry import Geometry
from ttabench.data.source_data import SourceData
from ttabench.errors import InputError, Unsupported, blame, some
from ttabench.identity import model_digest
from ttabench.models.masks import masked
from ttabench.models.prototypes import HEAD_OPTIONS, drop_head, pick_shots, prototype_classifier
from ttabench.models.traits import input_side, is_headless, model_tags
from ttabench.options import Count
from ttabench.setups import Data
from ttabench.speed.working import working_copy
from ttabench.storage import digest

_IMAGENET_CLASSES = 1000


@dataclass(frozen=True)
class _ImageOptions(Geometry):
    source_resize: Count | None = None
    source_crop: Count | None = None


class Subject:
    """A model with its head and its image sizes, known to fit some data."""

    def __init__(
        self, name: str, network: nn.Module, head: str | None, data: Data, given: dict[str, dict[str, Any]]
    ) -> None:
        self.name, self.data, self._network = name, data, network
        self.head = head or ("prototype" if is_headless(network) else "linear")
        self.head_options = options.resolve(HEAD_OPTIONS, given["head"], "head") if self.head == "prototype" else {}
        self.head_seconds = 0.0
        framing = options.check(options.declared(_ImageOptions, positional=0), given["images"], "images")
        self.source_framing = {key: framing.pop(key) for key in ("source_resize", "source_crop") if key in framing}
        self.geometry = _geometry(data, input_side(network), framing)
        pixels = torch.tensor(self.geometry(data.images[0].read(0)))[None]
        self.image_shape = self.geometry.finish(pixels).shape[1:]
        if data.dataset.segmented:
            pixels = pixels[:, :64, :64]  # a corner tells as much as the whole scene, in far less time
        self._example = self.geometry.finish(pixels).expand(2, -1, -1, -1)
        self.draft = self._with_blank_prototypes() if self.head == "prototype" else self._with_own_head()
        remember_image_size(self.draft, self._example)
        self.example_logits = self._probe(self.draft)
        self.classes = self._count_outputs(self.example_logits)

    def model(self, device: str) -> nn.Module:
        """The model to adapt. Unlike `draft`, which only has its form, it may take long to make."""
        if self.head == "linear":
            return self.draft
        if "_model" not in vars(self):
            with blame(f"The prototypes of {self.name}"), cold_time() as timer:
                network = self._network.to(device)
                self._model = prototype_classifier(network, self._picked_source, **self.head_options).cpu()
            self._network.cpu()
            self.head_seconds = timer.seconds
        return self._model

    def try_out(self, method: Composition, values: Values) -> None:
        """Raises InputError, or Unsupported, if the method cannot be built around this model."""
        if self.data.dataset.segmented and not method.segments:
            raise Unsupported("it is not made for segmentation. One that is says so with `segments = True`.")
        source = self.source if method.uses_source else None
        try:
            method.build(working_copy(self.draft), values, source, prepare=False)
        except InputError as error:
            if method.uses_source and self.data.no_source:
                raise type(error)(f"{error} {self.data.no_source}") from error
            raise

    @property
    def tags(self) -> set[str]:
        """The words by which presets name this model and these data."""
        dataset = self.data.dataset
        return {*dataset.tags, *["segmentation"] * dataset.segmented, *model_tags(self.draft)}

    @cached_property
    def digest(self) -> str:
        """Of all that decides the model's outputs."""
        if self.head == "linear":
            return model_digest(self.draft)
        return digest(model_digest(self._network), self._picked_source.fingerprint)

    @cached_property
    def source(self) -> SourceData | None:
        if self.data.source is None:
            return None
        dataset, (height, width) = self.data.dataset, self._example.shape[-2:]
        if dataset.segmented:
            geometry = Geometry()
        elif self.source_framing:
            geometry = Geometry(self.source_framing.get("source_resize"), self.source_framing.get("source_crop"))
        else:
            side = min(height, width)
            geometry = Geometry(round(side * dataset.source_margin), side if height == width else None, dataset.squash)
        return SourceData(self.data.source, geometry)

    @cached_property
    def _picked_source(self) -> SourceData:
        if self.source is None:
            raise InputError(
                f"The prototype head of {self.name} needs clean labelled images. Give --source DIR. "
                f"{self.data.no_source}".strip()
            )
        classes = self.data.dataset.classes.count or 1 + max(int(d.labels.max()) for d in self.data.domains)
        chosen = self.head_options
        return self.source.take(pick_shots(self.source.targets, chosen["shots"], chosen["seed"], classes))

    def _with_blank_prototypes(self) -> nn.Module:
        if self.data.dataset.segmented:
            raise InputError("A prototype head gives one class per image, and so cannot segment.")
        classes = int(self._picked_source.targets.max()) + 1
        encoder = drop_head(self._network, self._example)
        prototypes = torch.randn((classes, self._probe(encoder).shape[1]), generator=torch.Generator().manual_seed(0))
        return nn.Sequential(encoder, PrototypeHead(prototypes, self.head_options["scale"])).eval()

    def _with_own_head(self) -> nn.Module:
        if is_headless(self._network):
            raise InputError(f"The model {self.name} has no linear head. Use --head prototype with --source DIR.")
        mask = self.data.dataset.classes.mask
        if not mask or self._refuse_probabilities(self._probe(self._network)).shape[1] != _IMAGENET_CLASSES:
            return self._network
        remember_image_size(self._network, self._example)
        return masked(self._network, mask)

    @torch.no_grad()
    def _probe(self, model: nn.Module) -> Tensor:
        count, _, height, width = self._example.shape
        with blame(f"The model {self.name} fails on RGB images of {width}×{height}"):
            outputs = model(self._example.clone())
        rest = (height, width) if self.data.dataset.segmented else ()
        if not isinstance(outputs, Tensor) or outputs.dim() < 2 or (len(outputs), *outputs.shape[2:]) != (count, *rest):
            found = f"shape {list(outputs.shape)}" if isinstance(outputs, Tensor) else f"a {type(outputs).__name__}"
            raise InputError(
                f"The model {self.name} must return logits [images, classes{', height, width' * bool(rest)}], "
                f"but gave {found} for {count} images of {width}×{height}."
            )
        if not outputs.isfinite().all():
            raise InputError(f"The model {self.name} gives NaN or infinity before any adaptation.")
        return outputs

    def _refuse_probabilities(self, outputs: Tensor) -> Tensor:
        if outputs.min() >= 0 and outputs.max() < 1 and outputs.sum(1).allclose(torch.tensor(1.0)):
            raise InputError(f"The model {self.name} returns probabilities. Methods need logits: drop its softmax.")
        return outputs

    def _count_outputs(self, outputs: Tensor) -> int:
        count, classes = self._refuse_probabilities(outputs).shape[1], self.data.dataset.classes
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


def _geometry(data: Data, side: int | None, chosen: dict[str, Any]) -> Geometry:
    dataset = data.dataset
    if dataset.segmented:
        if chosen:
            raise InputError("Scenes are scored at the size that their dataset gives them, so images.* cannot be set.")
        return Geometry()
    if chosen:
        geometry = Geometry(**chosen)
    elif side and dataset.side and dataset.side < side:
        geometry = Geometry(upsample=side)
    else:
        side = side or (224 if dataset.margin > 1 or dataset.squash else None)  # photos of all sizes need one
        geometry = Geometry(side and round(side * dataset.margin), side, dataset.squash)
    if dataset.origin == "official" and not dataset.side and (geometry.resize or 0) >= (geometry.crop or math.inf):
        return geometry  # it fits any photo, so none need be opened
    if len(shapes := {geometry.shape(*shape) for shape in data.shapes}) > 1:
        raise InputError(
            f"The images come in several sizes ({some(f'{w}×{h}' for h, w in sorted(shapes))}) and cannot be batched. "
            "Give them one, as in --set images.resize=224 --set images.crop=224."
        )
    return geometry.for_shapes(data.shapes)
