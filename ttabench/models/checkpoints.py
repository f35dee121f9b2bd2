"""Loading weights strictly, and never as code."""

import argparse
import pickle
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from ttabench.errors import InputError, blame, some
from ttabench.storage import cache_folder, replacing

Weights = dict[str, Tensor]

# Training scripts store their arguments and best score beside the weights.
_HARMLESS = [
    argparse.Namespace,
    np.dtype,
    *(type(np.dtype(kind)) for kind in ("f4", "f8", "i4", "i8")),
    *((np.float64().__reduce__()[0], f"numpy.{home}.multiarray.scalar") for home in ("core", "_core")),
]


def read_weights(path: Path) -> Weights:
    """The tensors of a checkpoint, out of the usual wrappers."""
    if not path.is_file():
        raise InputError(f"The checkpoint {path} does not exist.")
    with blame(f"The checkpoint {path} cannot be read"), torch.serialization.safe_globals(_HARMLESS):  # type: ignore[arg-type]
        try:
            content = load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
        except pickle.UnpicklingError:
            raise InputError(
                "it holds more than weights, or is no PyTorch file. Save it with torch.save(model.state_dict(), FILE)."
            ) from None
        for wrapper in ("state_dict", "model_state_dict", "model", "net"):
            if isinstance(content, dict) and isinstance(content.get(wrapper), dict):
                content = content[wrapper]
        if not isinstance(content, dict) or not all(isinstance(value, Tensor) for value in content.values()):
            raise InputError("it is no state dict, and has none under state_dict, model_state_dict, model or net.")
    return content


def load_weights(model: nn.Module, weights: Weights, path: Path) -> None:
    """Fill every parameter of `model`, or of the network that it wraps, and use every tensor of the file."""
    parameters = len(list(model.parameters()))
    targets = [module for module in model.modules() if len(list(module.parameters())) == parameters]
    readings = [weights]
    for prefix in ("module.", "_orig_mod.", "model."):
        if all(key.startswith(prefix) for key in readings[-1]):
            readings.append({key.removeprefix(prefix): value for key, value in readings[-1].items()})
    pairs = [(target, reading) for target in targets for reading in reversed(readings)]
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


def from_drive(file_id: str) -> Path:
    """A checkpoint on Google Drive, downloaded once."""
    path = cache_folder() / "weights" / f"{file_id}.pt"
    if not path.exists():
        import gdown

        advice = f"Download https://drive.google.com/file/d/{file_id} yourself and give it as --checkpoint"
        with blame(f"The weights could not be fetched. {advice}"), replacing(path) as temporary:
            gdown.download(id=file_id, output=str(temporary), use_cookies=False)
            read_weights(temporary)  # Drive sends its quota page as if it were the file
    return path
