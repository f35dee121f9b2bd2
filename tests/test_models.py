import argparse
import os
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pytest
import timm
import torch
from conftest import write_images
from safetensors.torch import save_file

from ttabench.models.hub import Timm
from ttabench.models.traits import is_headless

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
    ("name", "side"),
    [
        ("vit_small_patch14_dinov2.lvd142m", 224),
        ("vit_xsmall_patch16_clip_224.tinyclip_yfcc15m", 224),
        ("vit_base_patch16_224.mae", 224),
        ("test_vit", 160),
    ],
)
def test_timm_encoders_are_headless_at_their_usual_size(name, side):
    with torch.device("meta"):
        model = Timm(name).blank(None)
    assert model.size == side and is_headless(model) == (name != "test_vit")


def test_clip_with_its_projection_gets_a_prototype_head(cli):
    name = "vit_xsmall_patch16_clip_224.tinyclip_yfcc15m"
    write_images("own/day", {"0": 0, "1": 250})
    torch.save(timm.create_model(name).state_dict(), "clip.pt")
    rows = cli(f"run --data own --source own/day --model timm:{name} --checkpoint clip.pt --set model.size=32").rows()
    assert set(rows["head"]) == {"prototype"} and set(rows.images) == {"resized to 32"} and set(rows.error) == {0}


def test_a_checkpoint_may_be_for_another_size_than_timm_s(cli, own_set):
    torch.save(timm.create_model("test_vit", num_classes=3, img_size=32).state_dict(), "small.pt")
    command = "run --data own --model timm:test_vit --checkpoint small.pt"
    cli(command).refused("shapes differ in pos_embed")
    assert set(cli(f"{command} --set model.size=32").rows().images) == {"resized to 32"}


def test_formats_are_told_by_content_and_a_zip_may_not_explode(cli, own_set):
    save_file({"levels": LEVELS}, "renamed.pt")
    torch.save({"levels": LEVELS}, "old.t7", _use_new_zipfile_serialization=False)
    with ZipFile("one.zip", "w") as one, ZipFile("bomb.zip", "w", ZIP_DEFLATED) as bomb:
        one.write("old.t7")
        bomb.writestr("archive/data.pkl", bytes(2**25))
    cli(f"{RUN} --checkpoint bomb.zip").refused("bomb.zip", "100 times its size")
    for file in ("renamed.pt", "old.t7", "one.zip"):
        assert set(cli(f"{RUN} --checkpoint {file}").rows().error) == {0}
