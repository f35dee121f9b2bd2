"""timm's models, each with the normalisation and input size of its own weights."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import timm
import torch
from huggingface_hub import constants as hub
from huggingface_hub.errors import LocalEntryNotFoundError
from huggingface_hub.file_download import repo_folder_name
from torch import nn

from ttabench.data.copies import Absent
from ttabench.errors import InputError, unknown
from ttabench.models.blueprint import Statistics
from ttabench.models.checkpoints import Weights, below, load_weights, read_weights, unprefixed, without
from ttabench.models.normalised import Normalised
from ttabench.models.published import Published, is_offline

_EMBEDDINGS = (384, 512, 640, 768, 1024, 1152, 1280)  # the widths of CLIP projections, which timm calls classes


@dataclass(frozen=True)
class Timm:
    """The blueprint of a timm model."""

    name: str
    pin: str = ""  # the `fingerprint` of the weights behind the name
    published: Published | None = None  # in place of timm's weights
    statistics: Statistics | None = None
    classes: int | None = None

    def __post_init__(self) -> None:
        if ":" not in self.name and not timm.is_model(self.name):
            raise unknown("timm model", self.name, timm.list_models())

    def blank(self, size: int | None) -> Normalised:
        return self._finished(timm.create_model(self.name, num_classes=self.classes), size)

    def trained(self, size: int | None, checkpoint: Path | None) -> Normalised:
        path = checkpoint or (self.published and self.published.file())
        return self._finished(self._from_file(path, size) if path else self._from_hub(), size)

    def _from_hub(self) -> nn.Module:
        if is_offline() and (url := _absent_url(self.name)):
            raise Absent(f"its weights are not here yet. A run that is online gets them from {url}.")
        try:
            network = timm.create_model(self.name, pretrained=True)
        except LocalEntryNotFoundError:
            raise Absent(f"{self.name} is not cached, and could not be had from huggingface.co.") from None
        if self.pin and (found := fingerprint(network)) != self.pin:
            raise InputError(
                f"the weights behind timm:{self.name} have changed: their fingerprint is {found}, not {self.pin}. "
                "Give the original ones as --checkpoint."
            )
        return network

    def _from_file(self, path: Path, size: int | None) -> nn.Module:
        weights, network = unprefixed(read_weights(path)), timm.create_model(self.name, num_classes=self.classes)
        # A fine-tuned checkpoint has its own number of classes, and a self-supervised one has none.
        classes = len(weights.get(f"{network.pretrained_cfg.get('classifier', 'head')}.weight", ()))
        if classes != network.num_classes:
            network = timm.create_model(self.name, num_classes=classes)
        elif not classes:
            weights = _encoder(weights)
        ours, theirs = network.state_dict().get("pos_embed"), weights.get("pos_embed")
        if ours is not None and theirs is not None and ours.shape != theirs.shape:
            _resize(network, size)  # the file may be for that size already
        load_weights(network, weights, path)
        return network

    def _finished(self, network: Any, size: int | None) -> Normalised:
        config = timm.data.resolve_model_data_config(network)
        channels, height, width = config["input_size"]
        if channels != 3 or height != width:
            raise InputError(f"it takes {channels}×{height}×{width} inputs, not square RGB images.")
        projects = network.num_classes == network.pretrained_cfg.get("num_classes") in _EMBEDDINGS
        if projects and re.search("clip|pe_core", f"{self.name} {network.pretrained_cfg.get('tag')}"):
            network.reset_classifier(0)
        mean, std = self.statistics or (config["mean"], config["std"])
        return Normalised(network, mean, std, _resize(network, size) or height)


def fingerprint(network: nn.Module) -> str:
    """Of the norms' and biases' values. All training changes them, and they are few enough to check at each load."""
    vectors = sorted(parameter.detach().numpy().tobytes() for parameter in network.parameters() if parameter.dim() == 1)
    return hashlib.sha256(b"".join(vectors)).hexdigest()[:16]


def _absent_url(name: str) -> str | None:
    """Where the weights would come from, unless some are cached. timm would build the whole model before it looked,
    and gets a few through torch.hub, which knows no offline mode."""
    config = None if ":" in name else timm.get_pretrained_cfg(name)
    if config and config.hf_hub_id:
        cached = Path(hub.HF_HUB_CACHE, repo_folder_name(repo_id=config.hf_hub_id, repo_type="model"))
        return None if cached.exists() else f"https://huggingface.co/{config.hf_hub_id}"
    url = config and config.url
    return url if url and not Path(torch.hub.get_dir(), "checkpoints", Path(url).name).exists() else None


def _resize(network: Any, size: int | None) -> int | None:
    """Make the network take the side that is asked for, if any, and return it."""
    # DINOv2 is stored for 518 pixels, at which its training ends, but is trained and evaluated at 224.
    size = size or (224 if "dinov2" in network.pretrained_cfg.get("architecture", "") else None)
    if size and hasattr(network, "set_input_size"):
        network.set_input_size(img_size=(size, size))
    return size


def _encoder(weights: Weights) -> Weights:
    """Less what only self-supervised training uses: twins, projectors and mask tokens."""
    weights = below(weights, "base_encoder.") or below(weights, "backbone.") or weights
    return without(weights, "head", "masked_embed", "mask_token")
