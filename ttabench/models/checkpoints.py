"""Loading weights strictly, and never as code."""

import argparse
import io
import pickle
import re
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from ttabench.errors import InputError, blame, some

Weights = dict[str, Tensor]

_WRAPPERS = ("state_dict", "model_state_dict", "model", "net", "teacher")
_PREFIXES = ("module.", "_orig_mod.", "model.", "backbone.")
_MOST_EXPANSION = 100  # trained weights hardly compress
# Training scripts store their arguments and best score beside the weights.
_HARMLESS = [
    argparse.Namespace,
    np.dtype,
    *(type(np.dtype(kind)) for kind in ("f4", "f8", "i4", "i8")),
    *((np.float64().__reduce__()[0], f"numpy.{home}.multiarray.scalar") for home in ("core", "_core")),
]


def read_weights(path: Path, member: str = "") -> Weights:
    """The tensors of a checkpoint, out of the usual wrappers. Of a zip of files, those of the one matching `member`."""
    if not path.is_file():
        raise InputError(f"The checkpoint {path} does not exist.")
    with blame(f"The checkpoint {path} cannot be read"):
        content = _content(path, member)
        for wrapper in _WRAPPERS:
            if isinstance(content, dict) and isinstance(content.get(wrapper), dict):
                content = content[wrapper]
        if not isinstance(content, dict) or not all(isinstance(value, Tensor) for value in content.values()):
            raise InputError(f"it is no state dict, and has none under {', '.join(_WRAPPERS)}.")
    return content


def _content(path: Path, member: str) -> object:
    """Told by the bytes, since checkpoints are called .pt, .th, .t7, .tar and much else."""
    with path.open("rb") as file:
        start = file.read(9)
    if start[8:] == b"{":
        return load_file(path)
    if not start.startswith(b"PK"):
        return _unpickled(path)
    with ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > _MOST_EXPANSION * path.stat().st_size + 2**24:
            raise InputError(f"it would unpack to more than {_MOST_EXPANSION} times its size.")
        if any(name.endswith("/data.pkl") for name in archive.namelist()):  # PyTorch's own format is a zip too
            return _unpickled(path)
        found = [name for name in archive.namelist() if re.search(member, name)]
        if len(found) != 1:
            listed = some(found or archive.namelist(), 3)
            raise InputError(f"it is a zip of {listed}. Unpack it, and give one file as --checkpoint.")
        return _unpickled(io.BytesIO(archive.read(found[0])))


def _unpickled(file: Path | io.BytesIO) -> object:
    try:
        with torch.serialization.safe_globals(_HARMLESS):  # type: ignore[arg-type]
            return torch.load(file, "cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise InputError(
            "it holds more than weights, or is no PyTorch file. Save it with torch.save(model.state_dict(), FILE)."
        ) from None


def unprefixed(weights: Weights) -> Weights:
    """Without what training wrappers put before every key."""
    return _readings(weights)[-1]


def _readings(weights: Weights) -> list[Weights]:
    """The weights under their own keys, then with one more common prefix dropped each time."""
    for prefix in _PREFIXES:
        if weights and all(key.startswith(prefix) for key in weights):
            return [weights, *_readings(below(weights, prefix))]
    return [weights]


def below(weights: Weights, prefix: str) -> Weights:
    return {key.removeprefix(prefix): value for key, value in weights.items() if key.startswith(prefix)}


def without(weights: Weights, *names: str) -> Weights:
    """Less the top-level layers and tensors of these names."""
    return {key: value for key, value in weights.items() if key.partition(".")[0] not in names}


def load_weights(model: nn.Module, weights: Weights, path: Path) -> None:
    """Fill every parameter of `model`, or of the network that it wraps, and use every tensor of the file."""
    parameters = len(list(model.parameters()))
    targets = [module for module in model.modules() if len(list(module.parameters())) == parameters]
    pairs = [(target, reading) for target in targets for reading in reversed(_readings(weights))]
    target, reading = min(pairs, key=lambda pair: len(_keys(pair[0].state_dict()) ^ _keys(pair[1])))
    wanted = target.state_dict()
    faults = {
        "it lacks": _keys(wanted) - _keys(reading),
        "the model has no": _keys(reading) - _keys(wanted),
        "the shapes differ in": {
            key for key in _keys(wanted) & _keys(reading) if wanted[key].shape != reading[key].shape
        },
    }
    if found := [f"{fault} {some(sorted(keys), 4)}" for fault, keys in faults.items() if keys]:
        raise InputError(f"The checkpoint {path} does not fit the model: {'; '.join(found)}.")
    target.load_state_dict(reading, strict=False)  # all keys were checked above


def _keys(weights: Weights) -> set[str]:
    return {key for key in weights if not key.endswith("num_batches_tracked")}  # older files lack this counter
