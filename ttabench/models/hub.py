"""timm's models, each with the normalisation and input size of its own weights."""

from pathlib import Path

import timm

from ttabench.errors import InputError, blame, unknown
from ttabench.models.checkpoints import load_weights, read_weights
from ttabench.models.normalised import Normalised


def timm_model(name: str, checkpoint_file: Path | None = None) -> Normalised:
    if ":" not in name and not timm.is_model(name):
        raise unknown("timm model", name, timm.list_models())
    if checkpoint_file is None:
        with blame(f"The pretrained weights of timm:{name} could not be loaded"):
            network = timm.create_model(name, pretrained=True)
    else:
        weights = read_weights(checkpoint_file)
        network = timm.create_model(name)
        # A fine-tuned checkpoint has its own number of classes, and a self-supervised one has none.
        head = f".{network.pretrained_cfg.get('classifier', 'head')}.weight"
        classes = next((len(tensor) for key, tensor in weights.items() if f".{key}".endswith(head)), 0)
        if classes != network.num_classes:
            network = timm.create_model(name, num_classes=classes)
        load_weights(network, weights, checkpoint_file)
    config = timm.data.resolve_model_data_config(network)
    channels, height, width = config["input_size"]
    if channels != 3 or height != width:
        raise InputError(f"timm:{name} takes {channels}×{height}×{width} inputs, not square RGB images.")
    return Normalised(network, config["mean"], config["std"], height)
