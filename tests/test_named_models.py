"""The named models, on files in the formats that their authors' code writes."""

import argparse
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from threading import Thread
from zipfile import ZipFile

import numpy as np
import pytest
import timm
import torch
import torchvision
from torch import nn

from ttabench import InputError
from ttabench.models import cifar
from ttabench.models.hub import Timm, fingerprint
from ttabench.models.loading import load_model
from ttabench.models.published import Published
from ttabench.models.traits import input_normalisation, model_tags
from ttabench.registry import MODELS

RAW, HALVES, IMAGENET = "mean 0, std 1", "mean 0.5, std 0.5", "mean 0.485/0.456/0.406, std 0.229/0.224/0.225"
NOTE_10, NOTE_100 = (
    "mean 0.4914/0.4822/0.4465, std 0.2471/0.2435/0.2616",
    "mean 0.5071/0.4865/0.4409, std 0.2673/0.2564/0.2762",
)
# Parameters, side, normalisation, outputs (0: features), and some of the published keys.
FORMS = {
    "digits_cnn": (70_618, 32, RAW, 10, ""),
    "vit_b16": (86_567_656, 224, HALVES, 1000, ""),
    "vit_b16_cifar10": (86_098_186, 384, RAW, 10, ""),
    "vit_b16_cifar100": (86_167_396, 384, RAW, 100, ""),
    **dict.fromkeys(["vit_b16_dino", "vit_b16_moco", "vit_b16_ibot"], (85_798_656, 224, IMAGENET, 0, "")),
    **dict.fromkeys(["resnet50", "resnet50_gn"], (25_557_032, 224, IMAGENET, 1000, "")),
    "wide_resnet101": (126_886_696, 224, IMAGENET, 1000, ""),
    "efficientnet_b4": (19_341_616, 320, IMAGENET, 1000, ""),
    "wrn28": (36_479_194, 32, RAW, 10, "conv1 block2.layer.0.convShortcut block3.layer.3.bn2 bn1 fc"),
    "wrn40_2_cifar10": (2_243_546, 32, HALVES, 10, "block1.layer.0.convShortcut block3.layer.5.conv2"),
    "wrn40_2_cifar100": (2_255_156, 32, HALVES, 100, "fc"),
    "resnext29": (6_900_132, 32, HALVES, 100, "conv_1_3x3 bn_1 stage_3.0.downsample.1 stage_1.2.conv_conv classifier"),
    "resnext29_cifar10": (6_807_882, 32, HALVES, 10, "stage_2.1.bn_reduce stage_2.1.bn stage_2.1.conv_expand"),
    "resnet18_cifar10": (11_173_962, 32, NOTE_10, 10, "conv1 bn1 layer1.1.bn2 layer4.0.shortcut.1 fc"),
    "resnet18_cifar100": (11_220_132, 32, NOTE_100, 100, "layer2.0.shortcut.0"),
    "resnet18_pacs": (11_180_103, 224, IMAGENET, 7, "layer4.0.downsample.0 fc"),
    "resnet50_domainnet": (24_065_470, 224, IMAGENET, 126, "encoder.0.layer1.0.conv1 encoder.0.fc encoder.1 fc"),
    "deeplabv3plus_resnet50": (
        *(40_351_667, None, IMAGENET, 19),
        "layer0.0 layer0.1 layer4.0.downsample.1 aspp.img_conv.1 aspp.features.3.0 bot_aspp.0 bot_fine.1 "
        "final1.0 final1.4 final2.0",
    ),
}
IMAGES = torch.rand(2, 3, 32, 32, generator=torch.Generator().manual_seed(0))


def needed(name):
    return {"held_out": "photo"} if name == "resnet18_pacs" else {}


def prefixed(prefix, weights):
    return {prefix + key: value for key, value in weights.items()}


def kept(name):
    Path("cache/weights").mkdir(parents=True, exist_ok=True)
    return Path("cache/weights", name)


@pytest.mark.parametrize("name", MODELS.entries())
def test_each_has_the_published_form_and_a_tiny_stand_in(name):
    parameters, side, normalisation, outputs, layers = FORMS[name]
    with torch.device("meta"):
        model = MODELS.load(name)(**needed(name)).blank(None)
    assert sum(parameter.numel() for parameter in model.parameters()) == parameters
    assert {f"{layer}.weight" for layer in layers.split()} <= set(model.network.state_dict())
    tiny = load_model(name, None, {"weights": "tiny", **needed(name)})
    for each in (model, tiny):
        assert (each.size, input_normalisation(each), model_tags(each)) == (side, normalisation, model_tags(model))
    shape = tiny(torch.rand(1, 3, side or 20, side or 30)).shape
    assert shape == ((1, outputs or 16) if side else (1, 19, 20, 30))


@pytest.mark.parametrize(("value", "normalisation"), [("false", RAW), ("imagenet", IMAGENET), ("true", HALVES)])
def test_normalisation_can_be_replaced(value, normalisation, cli):
    flags = f"--set model.weights=tiny --set model.normalize={value} --domains fog --samples 10 --methods source"
    assert cli(f"run --model wrn40_2_cifar10 {flags}").rows().normalisation.tolist() == [normalisation]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("wrn28", ["cache/weights/wrn28.pt", "drive.google.com"]),
        ("vit_b16", ["augreg_in21k_ft_in1k", "huggingface.co"]),
        ("timm:legacy_senet154", ["github.com"]),
        ("resnet18_pacs", ["--set model.held_out"]),
        ("resnet18_pacs --set model.held_out=photo", ["photo0/models/model_best.pt", "resnet18_pacs_photo.pt"]),
        ("wrn28 --set model.normalise=no", ["Did you mean 'normalize'"]),
        ("wrn28 --set model.weights=tiny --checkpoint models.py", ["unused"]),
    ],
)
def test_a_model_that_cannot_be_had_says_what_to_do(flags, words, cli, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", "hub")
    cli(f"run --samples 10 --model {flags}").refused(*words)


def test_files_in_the_folder_of_weights_serve_several_models_at_once(cli, monkeypatch):
    monkeypatch.setenv("TTABENCH_WEIGHTS", ".")
    weights = prefixed("module.", cifar.wide_resnet(40, 2, 10).state_dict() | {"mu": torch.ones(3)})
    torch.save({"state_dict": weights}, "wrn40_2_cifar10.pth.tar")
    torch.save(cifar.resnet18(10).state_dict(), "resnet18_cifar10.pt")
    command = "run --model wrn40_2_cifar10,resnet18_cifar10 --domains fog --samples 2 --methods source"
    Path("resnet18_cifar10.zip").touch()
    cli(command).refused("resnet18_cifar10.pt", "resnet18_cifar10.zip", "Keep one")
    Path("resnet18_cifar10.zip").unlink()
    assert set(cli(command).rows().model) == {"wrn40_2_cifar10", "resnet18_cifar10"}


def test_weights_download_once_and_a_quota_page_is_not_kept(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=Path.cwd())) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        weights = Published("mine", f"http://127.0.0.1:{server.server_port}/file")
        Path("file").write_text("<html>Quota exceeded</html>")
        with pytest.raises(InputError, match=r"could not be fetched.*mine\.pt"):
            weights.file()
        assert not any(Path("cache/weights").iterdir())
        torch.save({"a": torch.ones(1)}, "file")
        weights.file()
        server.shutdown()
    assert weights.file().read_bytes() == Path("file").read_bytes()


def test_other_weights_behind_a_pinned_name_are_refused(monkeypatch):
    network = timm.create_model("test_vit")
    monkeypatch.setattr("timm.create_model", lambda *_, **__: network)
    monkeypatch.setattr("ttabench.models.hub.is_offline", lambda: False)
    blueprint = Timm("test_vit", pin=fingerprint(network))
    assert blueprint.trained(None, None).network is network
    network.norm.bias.data[0] += 1e-6
    with pytest.raises(InputError, match="have changed"):
        blueprint.trained(None, None)


def moco(weights):
    head = {"head.0.weight": torch.ones(2), "head.1.running_mean": torch.ones(2)}
    twin = {key: torch.zeros(1) for key in weights}
    parts = prefixed("base_encoder.", weights | head) | prefixed("momentum_encoder.", twin)
    return {"epoch": 300, "state_dict": prefixed("module.", parts | {"predictor.0.weight": torch.ones(2)})}


def ibot(weights):
    return {"state_dict": weights | {"head.mlp.0.weight": torch.ones(2), "masked_embed": torch.ones(2)}}


def dino(weights):
    teacher = prefixed("backbone.", weights) | {"head.last_layer.weight_g": torch.ones(2)}
    return {"student": {}, "teacher": teacher, "args": argparse.Namespace(arch="vit")}


def vida(weights):
    return {"model": prefixed("module.", weights), "acc": 97.1, "epoch": 9}


@pytest.mark.parametrize(
    ("name", "saved"),
    [("vit_b16_moco", moco), ("vit_b16_ibot", ibot), ("vit_b16_dino", dino), ("vit_b16_cifar10", vida)],
)
def test_vit_checkpoints_fill_the_whole_encoder(name, saved, monkeypatch):
    monkeypatch.setattr("timm.create_model", partial(timm.create_model, embed_dim=24, depth=1))
    blueprint = MODELS.load(name)()
    weights = blueprint.blank(None).network.state_dict()
    torch.save(saved(weights), "file.t7")
    torch.testing.assert_close(blueprint.trained(None, Path("file.t7")).network.state_dict(), weights)
    del weights["norm.bias"]
    torch.save(saved(weights), "file.t7")
    with pytest.raises(InputError, match=r"it lacks norm\.bias"):
        blueprint.trained(None, Path("file.t7"))


def test_note_s_zip_gives_the_run_that_is_asked_for():
    with ZipFile(kept("resnet18_cifar10.zip"), "w") as archive:
        for value, (run, layer) in enumerate({"0": "0", "1": "0", "0_iabn_k4": "0._bn"}.items()):
            with archive.open(f"log/cifar10/Src/tgt_test/reproduce_src_{run}/cp/cp_last.pth.tar", "w") as file:
                torch.save({f"{layer}.weight": torch.ones(1), f"{layer}.bias": torch.tensor([float(value)])}, file)

    def bias(**options):
        blueprint = replace(MODELS.load("resnet18_cifar10")(**options), build=lambda: nn.Sequential(nn.LayerNorm(1)))
        return blueprint.trained(None, None).network[0].bias.item()

    assert [bias(), bias(training_seed=1), bias(iabn=True)] == [0, 1, 2]
    with pytest.raises(InputError, match="it is a zip of log/cifar10"):
        bias(training_seed=2)


def test_domain_adaptor_s_head_has_no_bias():
    theirs = torchvision.models.resnet18().eval()
    theirs.fc = nn.Linear(512, 7, bias=False)
    torch.save({"model": prefixed("backbone.", theirs.state_dict()), "opt": {}}, kept("resnet18_pacs_sketch.pt"))
    torch.testing.assert_close(
        load_model("resnet18_pacs", None, {"held_out": "sketch"}).network(IMAGES), theirs(IMAGES)
    )


@pytest.mark.filterwarnings("ignore:.*weight_norm")
def test_adacontrast_s_head_is_weight_normalised():
    encoder = nn.Sequential(torchvision.models.resnet50(num_classes=256), nn.BatchNorm1d(256)).eval()
    head = nn.utils.weight_norm(nn.Linear(256, 126), dim=0)
    head.weight_g.data.uniform_(1, 2)
    weights = prefixed("module.encoder.", encoder.state_dict()) | prefixed("module.fc.", head.state_dict())
    torch.save({"state_dict": weights, "epoch": 60}, kept("resnet50_domainnet_sketch.pth"))
    ours = load_model("resnet50_domainnet", None, {"trained_on": "sketch"}).network
    torch.testing.assert_close(ours(IMAGES), head(encoder(IMAGES)), atol=1e-4, rtol=1e-4)


def test_deeplab_takes_robustnet_s_file_and_any_size():
    theirs = load_model("deeplabv3plus_resnet50", None, {"weights": "random"}).network
    theirs.final2[0].bias.data += 1
    weights = prefixed("module.", theirs.state_dict() | {"dsn.0.weight": torch.ones(1)})
    torch.save({"state_dict": weights, "mean_iu": np.float64(0.775), "command": ""}, "last.pth")
    ours, images = load_model("deeplabv3plus_resnet50", Path("last.pth"), {}).network, torch.rand(1, 3, 33, 50)
    assert ours(images).shape == (1, 19, 33, 50) and torch.equal(ours(images), theirs(images))
    assert {(unit.conv2.dilation, unit.conv2.stride) for unit in ours.layer4} == {((2, 2), (1, 1))}
