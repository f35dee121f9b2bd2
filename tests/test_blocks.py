"""The random and the shared parts of methods, which no trace covers."""

from collections import Counter
from pathlib import Path

import pytest
import torch
import torchvision
import torchvision.transforms.v2.functional as T
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import ttabench
from ttabench import blocks
from ttabench.blocks.augmentations import _blur
from ttabench.blocks.colours import jitter
from ttabench.testing import miniatures

PIPELINES = ["cotta", "roid", "augmix", "adacontrast"]


def draws(count):
    return [torch.rand((), dtype=torch.double).item() for _ in range(count)]


@pytest.mark.parametrize("name", PIPELINES)
@pytest.mark.parametrize("shape", [(32, 32), (40, 57)])
def test_a_pipeline_is_seeded_mild_and_leaves_its_input(name, shape):
    images = T.resize(miniatures.images(4, seed=0), list(shape))
    before, views = images.clone(), []
    for seed in (0, 0, *range(1, 8)):
        torch.manual_seed(seed)
        views.append(blocks.augment(name, images))
    views = torch.stack(views)
    assert torch.equal(images, before) and torch.equal(views[0], views[1]) and not torch.equal(views[1], views[2])
    assert views.shape[1:] == images.shape and 0 <= views.min() <= views.max() <= 1
    assert 0.01 < (views - images).abs().mean() < 0.25


@pytest.mark.parametrize(("name", "gap"), [("roid", (0, 1e-6)), ("cotta", (0.004, 0.007)), ("adacontrast", (0.02, 1))])
def test_whether_a_batch_shares_one_draw(name, gap):
    torch.manual_seed(0)
    views = blocks.augment(name, miniatures.images(1, seed=0).expand(8, -1, -1, -1))
    assert gap[0] <= (views[1:] - views[:-1]).abs().mean() <= gap[1]


@pytest.mark.parametrize("soft", [True, False])
@given(seed=st.integers(0, 1000))
def test_warp_is_pad_affine_blur_crop_mirror(soft, seed):
    images = miniatures.images(2, seed)
    torch.manual_seed(seed)
    angle, scale, right, down, *rest = draws(6 if soft else 5)
    shift = [round((2 * share - 1) * 64 / 16) for share in (right, down)]
    expected = T.pad(images, [16], padding_mode="edge" if soft else "reflect")
    expected = T.affine(expected, 30 * angle - 15, shift, 0.9 + 0.2 * scale, [0, 0], T.InterpolationMode.BILINEAR)
    expected = T.center_crop(T.gaussian_blur(expected, [5, 5], [0.001 + 0.499 * rest[0]]) if soft else expected, [32])
    torch.manual_seed(seed)
    warped = blocks.warp(images, soft=soft)
    torch.testing.assert_close(warped, expected.flip(-1) if rest[-1] < 0.5 else expected, atol=1e-4, rtol=0)


def offer_all(bank, labels):
    bank.offer(torch.tensor([[label, number] for number, label in enumerate(labels)]), torch.tensor(labels))
    return bank.images().tolist()


@given(st.lists(st.integers(0, 4), min_size=1, max_size=120), st.integers(1, 20))
def test_the_reservoir_is_full_and_balanced(labels, size):
    torch.manual_seed(0)
    stored = offer_all(blocks.BalancedReservoir(size), labels)
    counts, offered = Counter(label for label, _ in stored), Counter(labels)
    assert len({number for _, number in stored}) == len(stored) == min(size, len(labels))
    # A class that has lost or been refused an image is within one of the fullest.
    assert all(counts[label] in (offered[label], max(counts.values()), max(counts.values()) - 1) for label in offered)


def test_the_reservoir_samples_a_class_uniformly():
    torch.manual_seed(0)
    kept = [number for _ in range(300) for _, number in offer_all(blocks.BalancedReservoir(5), [0] * 50)]
    assert torch.tensor(kept).div(10).long().bincount().tolist() == pytest.approx([300] * 5, abs=50)


@given(st.lists(st.integers(1, 30), max_size=8), st.integers(1, 12))
def test_updates_fall_due_across_batches(sizes, every):
    schedule, seen, due = blocks.Schedule(every), 0, []
    for size in sizes:
        for piece, is_due in schedule.cut(torch.empty(size)):
            seen += piece.stop - piece.start
            due += [seen] * is_due
    assert seen == sum(sizes) and due == list(range(every, seen + 1, every))


@pytest.mark.parametrize("probability", [0, 0.01, 0.3, 1])
def test_each_scalar_is_restored_independently(probability):
    torch.manual_seed(0)
    snapshot = blocks.Snapshot([weights := nn.Parameter(torch.zeros(400, 500))])
    nn.init.ones_(weights)
    snapshot.restore_randomly(probability)
    assert 1 - weights.mean().item() == pytest.approx(probability, abs=0.003)
    assert (1 - weights.mean(1) - probability).abs().max() < 0.1


def test_the_moments_have_their_gradients():
    x = torch.randn(3, 2, 2, 2, dtype=torch.double, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: blocks.channel_moments(x, unbiased=True, gradient=True), x)
    torch.testing.assert_close(blocks.image_moments(x), torch.stack([x.mean((2, 3)), x.var((2, 3))]))


def test_the_lower_norm_layers(vit, resnet):
    other_vit = torchvision.models.VisionTransformer(32, 8, num_layers=8, num_heads=2, hidden_dim=8, mlp_dim=8)
    plain = nn.Sequential(nn.BatchNorm2d(3), nn.GroupNorm(1, 3))
    counts = [len(blocks.norm_parameters(model, lower=True)) // 2 for model in (vit, other_vit, resnet, plain)]
    assert counts == [18, 12, 10, 2]


@pytest.mark.parametrize(
    ("name", "options", "change"),
    [
        ("eata", {"lr": 0.1, "redundancy_margin": 1}, {"fisher_batch_size": 7}),
        ("ttn", {"post_epochs": 2}, {"post_lr": 0.1}),
        ("rmt", {"warmup_samples": 32, "lr": 1e-3, "optimizer": "adam"}, {"teacher_momentum": 0.5}),
        ("santa", {}, {"shuffle_source": False}),
        ("foa", {"population": 3}, {"source_size": 20}),
    ],
)
def test_set_up_is_done_once_and_the_cache_changes_nothing(name, options, change, resnet, vit, source, stream):
    model, passes = vit if name == "foa" else resnet, []
    (vit.norm if name == "foa" else resnet.global_pool).register_forward_hook(lambda *_: passes.append(1))

    def run(**more):
        torch.manual_seed(0)
        passes.clear()
        method = ttabench.create(name, model, source=source, **options | more)
        return torch.cat([method(images) for images in stream[:24].split(8)]), len(passes)

    (cold, cold_passes), (warm, warm_passes) = run(), run()
    assert torch.equal(cold, warm) and warm_passes < cold_passes and any(Path("cache/setups").iterdir())
    changed, changed_passes = run(**change)
    assert not torch.equal(changed, cold) and changed_passes > warm_passes


@pytest.mark.parametrize("name", ["brightness", "contrast", "saturation", "hue", "gamma"])
def test_each_image_is_jittered_as_torchvision_would(name, monkeypatch):
    images = torch.rand(4, 3, 9, 9, generator=torch.Generator().manual_seed(0))
    images[0, :, 0] = images[0, :1, 0].clone()  # grey pixels have no hue
    amounts = torch.tensor([-0.4, -0.05, 0.1, 0.5])
    monkeypatch.setattr("ttabench.blocks.colours.per_image", lambda *_: amounts.view(-1, 1, 1, 1))
    adjust = getattr(T, f"adjust_{name}")
    expected = [adjust(image, float(amount) + (name != "hue")) for image, amount in zip(images, amounts, strict=True)]
    torch.testing.assert_close(jitter(images, each=True, **{name: 0.5}), torch.stack(expected))


def test_each_image_is_blurred_as_torchvision_would():
    images, sigmas = torch.rand(2, 3, 9, 12, generator=torch.Generator().manual_seed(0)), torch.tensor([0.3, 2])
    expected = [T.gaussian_blur(image, 7, float(sigma)) for image, sigma in zip(images, sigmas, strict=True)]
    torch.testing.assert_close(_blur(images, sigmas.view(-1, 1, 1, 1), 3), torch.stack(expected))
