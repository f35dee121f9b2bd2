import gc
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import settings
from PIL import Image
from safetensors.torch import load_file
from timm.models.resnet import BasicBlock, ResNet
from timm.models.vision_transformer import VisionTransformer

from ttabench.cli import main

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)  # the tests run side by side
os.environ["OMP_NUM_THREADS"] = "1"
gc.freeze()  # as the command line does

HAS_GPU = torch.cuda.is_available() and torch.ones(1).cuda().is_cuda  # started before any test hides it
TRACES = Path(__file__).parent / "traces"

# The oracle reads an image's class from its red level, so any error is a wrong label.
MODELS = """
import torch
from torch import nn

class Oracle(nn.Module):
    def __init__(self, classes, step):
        super().__init__()
        self.levels = nn.Parameter(torch.arange(classes) * step / 255)

    def forward(self, images):
        return -1000 * (images[:, 0].mean((1, 2))[:, None] - self.levels).abs()

def oracle(classes: int = 3, step: int = 20):
    return Oracle(classes, step)

def cnn(classes: int = 3):
    layers = [nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(8, classes))
"""


def trace_model(name):
    if name == "vit":
        model = VisionTransformer(
            img_size=32, patch_size=8, embed_dim=24, depth=12, num_heads=2, mlp_ratio=2, num_classes=10
        )
    else:
        model = ResNet(BasicBlock, layers=(1, 1, 1, 1), channels=(8, 16, 16, 32), num_classes=10)
    model.load_state_dict(load_file(TRACES / f"{name}.safetensors"))
    return model.eval()


@pytest.fixture
def vit():
    return trace_model("vit")


@pytest.fixture
def resnet():
    return trace_model("resnet")


@pytest.fixture(scope="session")
def stream():
    return load_file(TRACES / "inputs.safetensors")["stream"].flatten(0, 1) / 255


@pytest.fixture(scope="session")
def source():
    inputs = load_file(TRACES / "inputs.safetensors")
    return torch.utils.data.TensorDataset(inputs["source"] / 255, inputs["source_labels"])


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    """Each test has an empty folder to work in, an empty cache, and no way to the model hub."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TTABENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    for name in ("TTABENCH_DATA", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)
    Path("models.py").write_text(MODELS)


@pytest.fixture(autouse=True)
def on_the_cpu(request, monkeypatch):
    """Only the tests marked `gpu` see one."""
    if not request.node.get_closest_marker("gpu"):
        monkeypatch.setattr("torch.cuda.is_available", lambda: False)
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    elif not HAS_GPU:
        pytest.skip("needs a GPU")


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    def refused(self, *words):
        """Exit 2, with a message that has these words, and before any run has begun."""
        assert self.code == 2, self.err
        assert not self.out and "Traceback" not in self.err and not Path("results").exists()
        for word in words:
            assert word in " ".join(self.err.split())

    def rows(self, folder="results"):
        assert self.code == 0, self.err
        return stored(folder)


def stored(folder="results"):
    frame = pd.concat(pd.read_csv(file, dtype={"run": str}) for file in Path(folder).rglob("*.csv"))
    return frame.sort_values("finished", ignore_index=True)


@pytest.fixture
def cli(capsys):
    def call(line, *more):
        capsys.readouterr()
        try:
            code = main([*line.split(), *map(os.fspath, more)])
        except SystemExit as stop:
            code = stop.code
        return Outcome(code, *capsys.readouterr())

    return call


def write_images(folder, levels, count=4, size=(16, 16), suffix="png"):
    """Class folders of noisy images, each with its class's red level."""
    random = np.random.default_rng(list(str(folder).encode()))
    for name, level in levels.items():
        Path(folder, name).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            pixels = random.integers(256, size=(*size, 3), dtype=np.uint8)
            pixels[..., 0] = level
            Image.fromarray(pixels).save(Path(folder, name, f"{number}.{suffix}"))


@pytest.fixture
def own_set():
    for domain in ("day", "night"):
        write_images(f"own/{domain}", {"cat": 0, "dog": 20, "fox": 40})
    return Path("own")
