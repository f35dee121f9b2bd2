"""`ttabench.create`: options, compositions, and the models that methods get."""

import copy

import pytest
import timm
import torch
from torch import nn

import ttabench
from ttabench import blocks

METHODS = ["source", "tent", "aws", "tbn", "membn", "tent+membn"]


def outputs(method, images, batch_size=8):
    return torch.cat([method(batch) for batch in images.split(batch_size)])


@pytest.mark.parametrize("name", METHODS)
def test_model_and_images_are_left_untouched(name, resnet, stream):
    resnet.train()
    before, images = copy.deepcopy(resnet.state_dict()), stream[:16].clone()
    method = ttabench.create(name, resnet)
    assert isinstance(method, ttabench.Method)
    first = outputs(method, images)
    assert torch.equal(images, stream[:16]) and resnet.training
    assert all(parameter.requires_grad and parameter.grad is None for parameter in resnet.parameters())
    torch.testing.assert_close(resnet.state_dict(), before, rtol=0, atol=0)
    assert torch.equal(outputs(ttabench.create(name, resnet), images), first)


def test_tbn_gives_the_shift_for_one_value_per_channel():
    layer = nn.BatchNorm1d(3)
    nn.init.normal_(layer.bias)
    torch.testing.assert_close(ttabench.create("tbn", layer)(torch.rand(1, 3))[0], layer.bias, atol=1e-4, rtol=0)


def test_dropout_stays_off(stream):
    model = nn.Sequential(nn.Conv2d(3, 4, 32), nn.Flatten(), nn.LayerNorm(4), nn.Dropout(), nn.Linear(4, 10))
    torch.testing.assert_close(ttabench.create("tent", model.train())(stream[:8]), model.eval()(stream[:8]))


def test_fused_activations_survive_a_normaliser(stream):
    torch.manual_seed(0)
    model = timm.create_model("test_efficientnet", num_classes=10).eval()
    images = stream[:8]
    unadapted = ttabench.create("membn", model, weighting="constant", source_weight=1)
    torch.testing.assert_close(unadapted(images), model(images))
    torch.testing.assert_close(
        ttabench.create("tbn", model)(images), model.train()(images.contiguous(memory_format=torch.channels_last))
    )


def test_momentum_zero_needs_no_change_to_nesterov(resnet, stream):
    plain = outputs(ttabench.create("tent", resnet, momentum=0, nesterov=False), stream[:24])
    assert torch.equal(outputs(ttabench.create("tent", resnet, momentum=0), stream[:24]), plain)


def test_an_option_may_name_its_part(resnet, stream):
    bare = ttabench.create("tent+membn", resnet, gamma=0.9, lr="1e-3")
    named = ttabench.create("tent+membn", resnet, **{"membn.gamma": 0.9, "tent.lr": 1e-3})
    default = ttabench.create("tent+membn", resnet)
    first, second, third = (outputs(method, stream[:32]) for method in (bare, named, default))
    assert torch.equal(first, second) and not torch.equal(first, third)


@pytest.mark.parametrize("change", ["blocks.set_normaliser(model, blocks.by_running)", "model.eval()"])
def test_a_plugins_normaliser_composes_with_tent(change, resnet, stream, tmp_path):
    (tmp_path / "frozen.py").write_text(
        "from ttabench import blocks\n"
        "class Frozen:\n"
        "    role = 'normaliser'\n"
        "    def __init__(self, model, *, lr: float = 0):\n"
        f"        {change}\n"
    )
    method = ttabench.create("tent+./frozen.py:Frozen", resnet, **{"tent.lr": 0.1})
    torch.testing.assert_close(method(stream[:8]), resnet(stream[:8]))
    assert not torch.allclose(method(stream[:8]), resnet(stream[:8]))
    with pytest.raises(ttabench.InputError, match=r"tent\.lr or Frozen\.lr"):
        ttabench.create("tent+./frozen.py:Frozen", resnet, lr=0.1)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("tnet", {}, "Did you mean 'tent'"),
        ("tent+", {}, "Unknown method ''"),
        ("tent", {"learning_rate": 1}, "Unknown tent option"),
        ("tent", {"lr": -1}, "at least 0"),
        ("tent", {"steps": 1.5}, "whole number"),
        ("tent", {"steps": True}, "whole number"),
        ("tent", {"optimizer": "lion"}, "one of sgd, adam"),
        ("tbn+membn", {}, "both normalisers"),
        ("membn+tent", {}, r"as in tent\+membn"),
        ("tent+aws", {}, "aws is none"),
        ("pbrs", {}, r"as in tent\+pbrs"),
        ("membn+pbrs", {}, r"as in tent\+membn\+pbrs"),
        ("tent+pbrs+pbrs", {}, "both wrappers"),
        *((f"{name}+membn", {}, "complete method") for name in ("note", "rotta", "delta", "tipi", "domain_adaptor")),
        ("eta+rotta", {}, "complete method"),
        ("cmf+membn", {"gamma": 0.5}, r"cmf\.gamma or membn\.gamma"),
        ("eata", {}, "needs clean source data"),
        ("tent+ttn", {}, "needs clean source data"),
        ("rem", {}, "timm's VisionTransformer"),
        ("aws", {"k": 5}, "k must be below n"),
        ("aws", {"n": 11}, "10 classes"),
    ],
)
def test_refusals(name, options, message, resnet):
    with pytest.raises(ttabench.InputError, match=message):
        ttabench.create(name, resnet, **options)


@pytest.mark.parametrize("name", ["tbn", "membn", "tent+membn"])
def test_normalisers_refuse_a_model_without_batch_norm(name, vit):
    with pytest.raises(ttabench.Unsupported, match="BatchNorm"):
        ttabench.create(name, vit)


class HeadFirst(nn.Module):
    def __init__(self):
        super().__init__()
        self.head, self.body, self.unused = nn.Linear(6, 10), nn.Linear(3, 6), nn.Linear(6, 10)

    def forward(self, images):
        return self.head(self.body(images.mean((2, 3))).relu())


def test_split_finds_the_layer_that_gives_the_output(vit, resnet, stream):
    normalised = ttabench.models.Normalised(vit, [0.5] * 3, [0.2] * 3)
    for model, expected in [(resnet, resnet.fc), (normalised, vit.head), (odd := HeadFirst(), odd.head)]:
        encoder, head = blocks.split(model)
        assert head is expected
        torch.testing.assert_close(head(encoder(stream[:4])), model(stream[:4]))


def test_split_refuses_a_headless_model(vit):
    vit.reset_classifier(0)
    with pytest.raises(ttabench.Unsupported, match="head"):
        blocks.split(vit)


def test_wide_linear_layers_give_the_same_values_and_gradients(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"cpu_name": "AMD", "avx512_f": True})
    torch.manual_seed(0)
    model, tokens = nn.Sequential(nn.Linear(512, 384)), torch.randn(4, 50, 512)
    fast = ttabench.create("source", model).model
    results = [(m(tokens), *torch.autograd.grad(m(tokens).square().mean(), m.parameters())) for m in (fast, model)]
    torch.testing.assert_close(*results)
