"""The whole registry passes the kit, and the kit catches what it should."""

import itertools
import random
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import ttabench
from ttabench import options
from ttabench.compose import Composition
from ttabench.registry import METHODS
from ttabench.testing import assert_conforms, check_method, miniatures

ROOT = Path(__file__).parents[1]
NAMES = list(METHODS.entries())
NORMALISERS = ["tbn", "alpha_bn", "membn", "online_mle", "iabn", "ttn"]
NEEDS_BATCH_NORM = {*NORMALISERS, "note", "tent+note", "rotta", "delta", "tipi", "eta+tipi", "domain_adaptor"}
NEEDS_VIT = {"vida", "continual_mae", "foa", "rem"}


@pytest.mark.parametrize("name", NAMES)
def test_a_method_conforms_on_every_backbone_that_it_can(name):
    verdict = check_method(name)
    assert not verdict.faults
    assert len(verdict.passed) == (2 if name in NEEDS_BATCH_NORM | NEEDS_VIT else 4 if name == "t3a" else 5)


@pytest.mark.parametrize("bank", ["", "+pbrs"])
@pytest.mark.parametrize("normaliser", NORMALISERS)
def test_any_loss_composes_with_any_normaliser(normaliser, bank, resnet, source, stream):
    given = {"ttn.post_epochs": 1} if normaliser == "ttn" else {}
    given |= {"pbrs.bank_size": 8, "pbrs.update_every": 8} if bank else {}
    for loss in ("tent", "eta", "eata", "sar", "rpl", "deyo", "roid", "shot", "aws"):
        moving, still = (
            ttabench.create(f"{loss}+{normaliser}{bank}", resnet, source=source, **given, **{f"{loss}.lr": lr})
            for lr in (1e-3, 0)
        )
        torch.manual_seed(0)
        first, *_, last = [(moving(images), still(images)) for images in stream[:24].split(8)]
        assert torch.equal(*first) and last[0].isfinite().all() and not torch.equal(*last), loss


def first_fit(name):
    composition = Composition.parse(name, host="tent")
    given = {key: v for part in composition.parts for key, v in getattr(part.build, "check_options", {}).items()}
    model = dict(miniatures.models())["ViT" if name in NEEDS_VIT else "BatchNorm network"]
    torch.manual_seed(0)
    return ttabench.create(composition.name, model, source=miniatures.source_data(), **given)


@pytest.mark.parametrize("name", NAMES)
def test_no_tensor_is_made_on_the_default_device(name):
    """On a GPU, such a tensor would be on the CPU. The meta device plays the wrong one here."""
    batches, results = miniatures.images(24, seed=1).split(2), []
    for device in ("cpu", "meta"):
        method = first_fit(name)
        method(batches[0])
        with torch.device(device):
            results.append(torch.cat([method(images) for images in batches]))
    assert torch.equal(*results)


@pytest.mark.parametrize("name", NAMES)
def test_a_method_runs_in_bf16_and_under_no_grad(name):
    method = first_fit(name)
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, cache_enabled=False):
        logits = torch.cat([method(images) for images in miniatures.images(25, seed=1).split(8)])
    assert logits.isfinite().all() and not logits.requires_grad


class Sound:
    def __init__(self, model):
        self.model, self.calls = model, 0

    def __call__(self, images):
        self.calls += 1
        return self.spoil(self.model(images), images)

    def spoil(self, logits, images):
        return logits


def broken(spoil):
    return type("Broken", (Sound,), {"spoil": spoil})


class Shared(Sound):
    """Building one resets the counter of all, so only two that exist at once show the fault."""

    def __init__(self, model):
        super().__init__(model)
        Shared.count = itertools.count()

    def spoil(self, logits, images):
        return logits + next(Shared.count)


class Vandal(Sound):
    def __init__(self, model, *, source):
        super().__init__(model)
        source[0][0].mul_(0.5)


class Picky(Sound):
    def __init__(self, model):
        raise ttabench.Unsupported("no.")


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (broken(lambda _, logits, images: logits.argmax(1)), "not logits of shape"),
        (broken(lambda _, logits, images: logits.squeeze()), r"batch 3 .* gave \[10\]"),
        (broken(lambda _, logits, images: logits / (logits.amax(0) - logits.amin(0))), "batch 3 .* not finite"),
        (broken(lambda _, logits, images: logits.view(8 if len(images) > 1 else 1, 10)), "batch 5 .* RuntimeError"),
        (broken(lambda _, logits, images: logits + random.SystemRandom().random()), "same seed"),
        (broken(lambda _, logits, images: logits + images.mul_(2).sum()), "changed in place"),
        (Shared, "share state"),
        (Vandal, "source data"),
        (Picky, "refuses every model"),
    ],
)
def test_the_kit_fails_a_broken_method(method, message):
    with pytest.raises(AssertionError, match=message):
        assert_conforms(method)


def test_check_from_the_command_line(cli):
    assert_conforms(Sound)
    Path("bad.py").write_text("class Bad:\n    def __init__(self, model): pass\n    def __call__(self, x): return x")
    assert cli("check tent+membn --set membn.memory_size=2").code == 0
    outcome = cli("check tent,bad.py:Bad")
    assert outcome.code == 1 and "tent: conforms" in outcome.out and "Bad: fails" in outcome.out
    cli("check tnet").refused("Did you mean 'tent'")


def test_the_listing_gives_each_standing(cli):
    lines = dict(line.split(maxsplit=1) for line in cli("list methods").out.splitlines())
    traced = {path.name for path in (ROOT / "tests/traces/cases").glob("*.json")}
    for name in NAMES:
        method = METHODS.load(name)
        assert method.standing in lines[name] and ("needs source data" in lines[name]) == options.takes(
            method, "source"
        )
        has_trace = any(case.startswith(f"{name.removeprefix('tent+')}_") for case in traced)
        assert has_trace or "reconstructed" in method.standing
        assert "reconstructed" not in method.standing or method.caveat


def test_the_reference_page_is_current():
    written = subprocess.check_output(
        [sys.executable, "-X", "utf8", ROOT / "scripts/write_reference.py"], encoding="utf-8"
    )
    assert written == (ROOT / "docs/reference.md").read_text(encoding="utf-8")
