"""Scores against independent computations, class masks, and frozen stretches."""

import gc
import weakref
from pathlib import Path

import miniatures
import numpy as np
import pytest
import torch
from sklearn.metrics import jaccard_score
from test_conformance import NAMES, first_fit
from torch import nn

import ttabench
from ttabench.data.classes import imagenet_subset
from ttabench.freezing import frozen
from ttabench.registry import DATASETS
from ttabench.testing.miniatures import images

STREETS = "run --suite cityscapes --data-root data --set model.weights=tiny"


def test_miou_and_pixel_error_are_those_of_scikit_learn():
    miniatures.build("cityscapes", "data")
    torch.manual_seed(0)
    oracle, noise = miniatures.scene_oracle(), 30 * torch.randn(19, 1, 1)
    model = type(
        "Blurred", (nn.Module,), {"forward": lambda _, x: oracle(nn.functional.avg_pool2d(x, 3, 1, 1)) + noise}
    )()
    row = ttabench.run("cityscapes", "source", model=model, data_root="data", batch_size=3).iloc[0]

    scenes = DATASETS.load("cityscapes")(Path("data")).load("cityscapes", None)
    truth = np.stack([scenes.read_mask(index) for index in range(len(scenes))])
    pixels = torch.tensor(np.stack([scenes.read(index) for index in range(len(scenes))]))
    guess, scored = model(pixels.permute(0, 3, 1, 2) / 255).argmax(1).numpy(), truth != 255
    assert 5 < row["miou"] < 95 and not scored.all()
    assert row["miou"] == pytest.approx(100 * jaccard_score(truth[scored], guess[scored], average="macro"))
    assert row["error"] == pytest.approx(100 * (truth != guess)[scored].mean())


def test_the_normalisers_and_tent_segment_and_the_others_are_refused(cli):
    miniatures.build("cityscapes", "data")
    cli(f"{STREETS} --methods eta").refused("eta", "segmentation")
    methods = ["tbn", "alpha_bn", "online_mle", "iabn", "membn", "ttn", "tent", "tent+membn"]
    rows = cli(f"{STREETS} --methods {','.join(methods)} --batch-size 1,2 --set ttn.post_epochs=1").rows()
    assert set(rows["method"]) == {"source", *methods} and rows["miou"].between(0, 100).all()


@pytest.mark.gpu
def test_a_gpu_segments_as_the_cpu_does(cli):
    miniatures.build("cityscapes", "data")
    line = f"{STREETS} --methods tbn,membn,tent --batch-size 2"
    on_cpu, on_gpu = (cli(f"{line} --device {device} --out {device}").rows(device) for device in ("cpu", "cuda"))
    np.testing.assert_allclose(on_gpu[["error", "miou"]], on_cpu[["error", "miou"]], atol=0.5)


def test_the_calibration_error_follows_from_the_stored_predictions(cli):
    row = cli("run --methods source --domains fog --samples 200").rows().iloc[0]
    stored = np.load(next(Path("results").rglob("0000.npz")))
    right, confidence = stored["prediction"] == stored["label"], stored["confidence"]
    bins = [(low <= confidence) & ((confidence < low + 1 / 15) | (low > 0.9)) for low in np.arange(15) / 15]
    expected = sum(here.mean() * abs(right[here].mean() - confidence[here].mean()) for here in bins if here.any())
    assert row["ece"] == pytest.approx(100 * expected, abs=1e-3)
    np.testing.assert_allclose(np.exp(-stored["loss"][right]), confidence[right], rtol=1e-5)


def test_a_method_sees_only_the_classes_of_imagenet_r():
    class Reading:
        def __init__(self, model):
            self.encoder, self.head = ttabench.blocks.split(model)
            heads.append(self.head.weight.detach().clone())

        def __call__(self, images):
            return self.head(self.encoder(images))

    miniatures.build("imagenet_r", "data", source=False)
    heads, model = [], nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 1000))
    ttabench.run("imagenet_r", [Reading], model=model, data_root="data")
    assert torch.equal(heads[-1], model[-1].weight[list(imagenet_subset("imagenet_r").mask)])


@pytest.mark.parametrize("name", NAMES)
def test_a_frozen_method_learns_nothing(name):
    def predict(step, batch):
        torch.manual_seed(0)
        return step(batch.clone())

    first, second, third = images(12, seed=1).split(4)
    method = first_fit(name)
    method(first)
    step = frozen(method, seed=0)
    step(first)  # the first call also tries whether the method can be frozen
    before = predict(step, third)
    predict(step, second)
    assert torch.equal(predict(step, third), before)


def test_unseen_freezes_a_minimal_plugin_and_refuses_one_that_learns_through_a_closure():
    class Counting:
        def __init__(self, model):
            self.steps = 0

        def __call__(self, images):
            self.steps += 1
            return 5 * torch.eye(10)[self.steps].expand(len(images), -1)

    class Leaking(Counting):
        def __init__(self, model):
            inner = Counting(model)
            self.step = lambda images: inner(images)

        def __call__(self, images):
            return self.step(images)

    flags = {"setting": "unseen", "domains": "fog,snow,frost", "samples": 20, "batch_size": 10}
    rows = ttabench.run(methods=[Counting], options={"setting.adapt_on": 1}, **flags)
    assert list(rows["frozen"]) == [False, True, True] * 2
    answers = [np.load(file)["prediction"][::10] for file in sorted(Path("results").glob("*Counting*/predictions/*"))]
    assert np.array_equal(answers, [[1, 2], [3, 3], [3, 3]])
    with pytest.raises(ttabench.RunsFailed, match="predict"):
        ttabench.run(methods=[Leaking], **flags)


def test_a_method_that_returns_probabilities_is_scored_like_its_logits():
    class Soft:
        def __init__(self, model):
            self.model = model

        def __call__(self, images):
            return self.model(images).softmax(1)

    source, soft = ttabench.run(methods=[Soft], domains="snow", samples=100)["ece"]
    assert soft == pytest.approx(source, abs=1e-3)


def test_the_copies_that_freeze_a_method_are_not_kept():
    class Sharing:
        def __init__(self, model):
            self.model = model

        def __call__(self, images):
            alive.add(self.model)
            gc.collect()
            counts.append(len(alive))
            return ttabench.blocks.reused(self.model, images)

    alive, counts = weakref.WeakSet(), []
    ttabench.run(methods=[Sharing], setting="unseen", domains="fog,snow", samples=20, batch_size=2)
    assert len(counts) > 20 and max(counts) == 2
