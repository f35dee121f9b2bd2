"""Each method makes the fewest passes that its output needs."""

import pytest
import torch

import ttabench

BATCH = 16
KEEP_ALL = {"entropy_margin": 2}
BANK = {"bank_size": BATCH, "update_every": BATCH}


# Passes per batch, once the method is under way: forward, then backward.
@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        *((name, {}, (1, 0)) for name in ("source", "tbn", "alpha_bn", "membn", "online_mle", "iabn", "lame", "t3a")),
        ("ttn", {"post_epochs": 0}, (1, 0)),
        *((name, {}, (1, 1)) for name in ("tent", "tent+membn", "delta", "rpl", "shot")),
        *((name, KEEP_ALL | {"redundancy_margin": 2}, (1, 1)) for name in ("eta", "eata", "rdumb")),
        ("eta", {"entropy_margin": 0}, (1, 0)),
        ("aws", {}, (2, 1)),
        ("sar", KEEP_ALL, (2, 2)),
        ("come", KEEP_ALL, (2, 2)),
        ("sar", {"entropy_margin": 0}, (1, 0)),
        ("cotta", {}, (3, 1)),
        ("cotta", {"confidence_threshold": 0}, (2, 1)),
        ("petal", {"confidence_threshold": 1, "num_augmentations": 4}, (6, 1)),
        ("petal", {"confidence_threshold": 2, "num_augmentations": 4}, (5, 1)),
        ("note", BANK, (2, 1)),
        ("tent+membn+pbrs", BANK, (2, 1)),
        ("rotta", {"bank_size": 1, "update_every": 1}, (3, 1)),
        ("tipi", {}, (4, 3)),
        ("tipi", {"entropy_weight": 0}, (4, 2)),
        ("domain_adaptor", {}, (2, 1)),
        ("roid", {"consistency": False}, (1, 1)),
        ("cmf", {"consistency": False}, (1, 1)),
        ("deyo", KEEP_ALL | {"plpd_threshold": -1}, (2, 1)),
        ("conjugate_pl", {"steps": 2}, (3, 2)),
        ("memo", {"num_augmentations": 3}, (4, 3)),
        ("rmt", {"warmup_samples": 0}, (4, 3)),
        ("rmt", {"warmup_samples": 0, "replay_weight": 0}, (3, 2)),
        ("santa", {}, (3, 2)),
        ("adacontrast", {}, (5, 1)),
    ],
)
def test_passes_on_a_resnet(name, options, expected, resnet, source, stream):
    assert count_passes(name, options, resnet, resnet.global_pool, source, stream) == expected


@pytest.mark.parametrize(
    ("name", "expected"), [("vida", (12, 1)), ("continual_mae", (12, 1)), ("foa", (28, 0)), ("rem", (3, 3))]
)
def test_passes_on_a_vit(name, expected, vit, source, stream):
    assert count_passes(name, {}, vit, vit.norm, source, stream) == expected


def test_without_batch_norm_sar_repeats_only_the_images_that_it_keeps(vit, source, stream):
    forward, backward = count_passes("sar", {"entropy_margin": 0.2}, vit, vit.norm, source, stream)
    assert 1 < forward == backward < 2


def count_passes(name, options, model, last_layer, source, stream):
    forward, backward = [], []

    def count(_, __, output):
        forward.append(len(output))
        if output.requires_grad:
            output.register_hook(lambda gradient: backward.append(len(gradient)))

    last_layer.register_forward_hook(count)
    torch.manual_seed(0)
    method = ttabench.create(name, model, source=source, **options)
    for images in stream[: 2 * BATCH].split(BATCH):
        forward.clear()
        backward.clear()
        method(images)
    return sum(forward) / BATCH, sum(backward) / BATCH
