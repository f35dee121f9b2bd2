import argparse
import os
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from conftest import write_images
from safetensors.torch import save_file

from ttabench.models import cifar
from ttabench.registry import MODELS

RUN = "run --data own --model models.py:oracle --methods source --set model.step=100"
LEVELS = torch.tensor([0, 20, 40]) / 255


@pytest.mark.parametrize(
    "content",
    [
        {"levels": LEVELS},
        {"state_dict": {"module.levels": LEVELS}, "best": np.float64(0.9), "args": argparse.Namespace(lr=1)},
        {"model": {"module.model.levels": LEVELS}},
    ],
)
def test_checkpoints_in_the_usual_wrappers(content, cli, own_set):
    torch.save(content, "weights.th")
    assert cli(f"{RUN} --checkpoint weights.th").rows().error.tolist() == [0, 0]


def test_weights_fill_the_network_behind_a_normalisation(cli, own_set):
    with Path("models.py").open("a") as file:
        file.write("from ttabench.models import Normalised\ndef half(): return Normalised(oracle(), [0] * 3, [2] * 3)")
    save_file({"levels": LEVELS / 2}, "w.safetensors")
    rows = cli("run --data own --model models.py:half --methods source --checkpoint w.safetensors").rows()
    assert rows.error.tolist() == [0, 0] and set(rows.normalisation) == {"mean 0, std 2"}


class Payload:
    def __reduce__(self):
        return os.mkdir, ("results",)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ({"other": LEVELS}, ["it lacks levels", "the model has no other"]),
        ({"levels": LEVELS, "extra": LEVELS}, ["the model has no extra"]),
        ({"levels": LEVELS[:2]}, ["shapes differ in levels"]),
        ({"levels": Payload()}, ["more than weights"]),
        ([1, 2], ["no state dict"]),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused(content, words, cli, own_set):
    torch.save(content, "weights.pt")
    cli(f"{RUN} --checkpoint weights.pt").refused("weights.pt", *words)


def test_new_weights_under_an_old_name_are_a_new_run(cli, own_set):
    for levels in (LEVELS, LEVELS.flip(0)):
        torch.save({"levels": levels}, "weights.pt")
        rows = cli(f"{RUN} --checkpoint weights.pt").rows()
    assert rows.run.nunique() == 2 and rows.error.round().tolist() == [0, 0, 67, 67]
    assert "differ in model weights" in " ".join(cli("report results").out.split())


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("None", ["returned a NoneType"]),
        ("1 / 0", ["ZeroDivisionError"]),
        ("nn.Conv2d(3, 3, 1)", ["must return logits"]),
        ("nn.Conv2d(1, 3, 1)", ["fails on RGB images of 16×16"]),
        ("nn.Sequential(cnn(), nn.Softmax(1))", ["probabilities"]),
    ],
)
def test_a_function_that_gives_no_classifier(body, words, cli, own_set):
    with Path("models.py").open("a") as file:
        file.write(f"def bad(): return {body}")
    cli("run --data own --model models.py:bad").refused(*words)


def test_a_timm_model_brings_its_size_and_normalisation(cli, own_set):
    torch.save(timm.create_model("test_vit", num_classes=3).state_dict(), "tuned.pt")
    rows = cli("run --data own --model timm:test_vit --checkpoint tuned.pt").rows()
    assert set(rows.images) == {"resized to 160"} and set(rows.normalisation) == {"mean 0.5, std 0.5"}


def test_a_headless_timm_model_needs_prototypes(cli):
    write_images("own/day", {"0": 0, "1": 250})
    torch.save(timm.create_model("test_vit", num_classes=0).state_dict(), "encoder.pt")
    command = "run --data own --model timm:test_vit --checkpoint encoder.pt"
    cli(command).refused("--source")
    cli(f"{command} --head linear").refused("no linear head")
    assert cli(f"{command} --source own/day").rows().error.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("name", "build", "parameters", "key"),
    [
        ("wrn28", lambda: cifar.wide_resnet(28, 10, 10), 36_479_194, "block2.layer.0.convShortcut.weight"),
        ("resnext29", lambda: cifar.resnext(100), 6_900_132, "stage_3.0.downsample.1.running_var"),
    ],
)
def test_cifar_networks_have_the_published_form_and_download_once(name, build, parameters, key, monkeypatch):
    weights, downloads = build().state_dict(), []

    def download(id, output, **_):
        downloads.append(id)
        torch.save({"state_dict": {f"module.{k}": v for k, v in (weights | {"mu": torch.ones(3)}).items()}}, output)

    monkeypatch.setattr("gdown.download", download)
    model = [MODELS.load(name)() for _ in range(2)][-1].eval()
    assert len(downloads) == 1 and torch.equal(model.network.state_dict()[key], weights[key])
    assert sum(parameter.numel() for parameter in model.parameters()) == parameters
    assert model(torch.rand(1, 3, 32, 32)).shape == (1, 10 if name == "wrn28" else 100)


def test_a_quota_page_is_not_kept_as_weights(cli, monkeypatch):
    monkeypatch.setattr("gdown.download", lambda id, output, **_: Path(output).write_text("<html>Quota</html>"))
    cli("run --model wrn28").refused("could not be fetched", "--checkpoint")
    assert not any(Path("cache/weights").iterdir())
