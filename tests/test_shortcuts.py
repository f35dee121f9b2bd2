"""Every way in which the harness saves time gives the outputs of the plain way."""

import copy
import os
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import stored
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import ttabench
from ttabench import blocks
from ttabench.data.prefetch import prefetched_apart
from ttabench.models.loading import load_model
from ttabench.testing import miniatures

DEMO = "run --domains fog,snow --samples 50"


def predictions(folder, method, name="confidence"):
    files = sorted(Path(folder).glob(f"*-{method}-*/predictions/*.npz"))
    assert files
    return np.concatenate([np.load(file)[name] for file in files])


class Flattening(nn.Module):
    """Its `view` fails on channels-last activations."""

    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(3, 4, 4, 4), nn.BatchNorm2d(4), nn.Conv2d(4, 4, 4, 4))
        self.head = nn.Linear(16, 10)

    def forward(self, images):
        return self.head(self.body(images).view(len(images), -1))


def test_a_model_that_views_its_activations_keeps_its_layout(stream):
    model = Flattening().eval()
    assert torch.equal(ttabench.create("source", model)(stream[:16]), model(stream[:16]))


@pytest.mark.parametrize("way", ["hook", "normaliser", "forward", "layer"])
def test_a_plugin_may_view_images_weights_and_activations(way, resnet, stream):
    class Viewing(nn.Module):
        def forward(self, x, *_):
            return x.view(-1).view(x.shape)

    class Plugin:
        def __init__(self, model):
            self.model = model
            nn.utils.parameters_to_vector(model.parameters())
            if way == "hook":
                model.bn1.register_forward_hook(lambda _, __, output: Viewing()(output))
            elif way == "normaliser":
                blocks.set_normaliser(model, lambda x, layer: blocks.by_running(Viewing()(x), layer))
            elif way == "forward":
                model.act1.forward = lambda x: Viewing()(x).relu()
            else:
                model.bn1 = nn.Sequential(model.bn1, Viewing())

        def __call__(self, images):
            return self.model(Viewing()(images))

    torch.testing.assert_close(ttabench.create(Plugin, resnet)(stream[:16]), resnet(stream[:16]))


def test_a_replaced_forward_in_a_vits_last_block_gets_all_its_tokens(vit, stream):
    own = ttabench.create("source", vit).model
    for model in (own, vit):
        model.blocks[-1].mlp.forward = lambda tokens: tokens.mean(1, keepdim=True).expand_as(tokens)
    torch.testing.assert_close(own(stream[:2]), vit(stream[:2]))


def test_a_vit_keeps_all_its_tokens_for_whoever_looks(vit, stream):
    own = ttabench.create("source", vit).model
    torch.testing.assert_close(own(stream[:2]), vit(stream[:2]))
    assert torch.equal(own.forward_features(stream[:2]), vit.forward_features(stream[:2]))
    with blocks.recording(own.blocks[-1].mlp) as outputs:
        own(stream[:2])
    assert outputs[0].shape[1] == 17


@pytest.mark.parametrize("size", [1, 3])
def test_joined_batches_give_what_each_gives_alone(size, cli):
    Path("plain.py").write_text("from ttabench.methods.tbn import TBN\nclass Plain(TBN): pass")
    rows = cli(f"{DEMO} --methods tbn,plain.py:Plain --batch-size {size}").rows()
    assert np.array_equal(*(predictions("results", name, "prediction") for name in ("tbn", "plain_py_Plain")))
    np.testing.assert_allclose(predictions("results", "tbn"), predictions("results", "plain_py_Plain"), atol=1e-4)
    assert set(rows["forwards"]) == {1}


def test_batches_are_not_joined_for_a_model_that_mixes_their_images():
    class Centring(nn.Linear):
        def forward(self, images):
            calls.append(len(images))
            return super().forward(images.flatten(1) - images.flatten(1).mean(0))

    calls = []
    ttabench.run(methods="source", model=Centring(3072, 10), domains="fog", samples=20, batch_size=2)
    assert calls[-10:] == [2] * 10


def test_frozen_features_are_shared_and_change_no_result(cli, monkeypatch):
    def run(out):
        calls.clear()
        rows = cli(f"{DEMO} --batch-size 25 --methods aws --set aws.lr=0.01,0.1 --out {out}").rows(out)
        assert list(rows[rows["method"] == "aws"]["forwards"]) == [1.5, 2, 1.5, 2]
        return predictions(out, "aws"), sum(calls)

    calls, convolve = [], nn.Conv2d.forward
    monkeypatch.setattr(nn.Conv2d, "forward", lambda layer, x: (calls.append(len(x) == 25), convolve(layer, x))[1])
    cold, warm = run("cold"), run("warm")
    for file in Path("cache/features").iterdir():
        file.write_bytes(file.read_bytes()[:-4] + bytes(4))
    damaged = run("damaged")
    assert np.array_equal(cold[0], warm[0]) and np.array_equal(cold[0], damaged[0])
    assert warm[1] < cold[1] == damaged[1]


def test_a_model_that_changes_is_not_reused(cli):
    line = f"{DEMO} --batch-size 10 --methods aws --set aws.ssl_encoder_momentum=0.5 --set aws.kd_weight=10"
    cli(f"{line} --set aws.lr=0.1 --out other").rows("other")
    cli(f"{line} --set aws.lr=0.01 --out after").rows("after")
    assert cli("cache --clear").code == 0
    cli(f"{line} --set aws.lr=0.01 --out alone").rows("alone")
    assert np.array_equal(predictions("after", "aws"), predictions("alone", "aws"))


def test_the_cache_keeps_to_its_limit_and_spares_weights(cli, monkeypatch):
    monkeypatch.setenv("TTABENCH_CACHE_GB", "2e-5")
    (weights := Path("cache/weights/model.pt")).parent.mkdir(parents=True)
    weights.write_bytes(bytes(50_000))
    cli(f"{DEMO} --methods aws").rows()
    assert 0 < sum(file.stat().st_size for file in Path("cache/features").iterdir()) <= 20_000
    assert cli("cache --clear").code == 0
    assert [path.name for path in Path("cache").rglob("*") if path.is_file()] == ["model.pt"]


@given(st.integers(1, 20), st.integers(1, 60), st.sampled_from([0, 1000]))
def test_a_moment_queue_equals_the_sums_over_its_entries(size, count, offset):
    queue = blocks.MomentQueue(size, np.zeros((2, 5), np.float32))
    pushed = (offset + np.random.default_rng(count).random((count + 1, 2, 5))).astype(np.float32)
    for moments in pushed[:-1]:
        queue.push(moments)
    means, variances = pushed[:-1][-size:].astype(float).swapaxes(0, 1)
    pooled = np.array([means.mean(0), variances.mean(0) + means.var(0)])
    np.testing.assert_allclose(queue.pooled, pooled, rtol=1e-5)
    gaps = np.linalg.norm([means - pooled[0], variances**0.5 - pooled[1] ** 0.5], axis=-1)
    np.testing.assert_allclose(np.sort(queue.distances(pushed[-1])[1]), np.sort(gaps), atol=1e-3)


def test_sgd_takes_a_parameter_that_gets_its_first_gradient_late():
    ours = [torch.ones(3, requires_grad=True) for _ in range(2)]
    plain = copy.deepcopy(ours)
    for values, optimizer in [
        (ours, blocks.Descent(lr=0.1).over(ours)),
        (plain, torch.optim.SGD(plain, 0.1, 0.9, nesterov=True)),
    ]:
        for used in (1, 2, 2):
            blocks.descend(optimizer, sum(value.square().sum() for value in values[:used]))
    torch.testing.assert_close(ours, plain)


def test_compiled_blocks_give_the_same_errors_and_leave_hooks_working(cli):
    Path("looking.py").write_text(
        "from ttabench import blocks\n"
        "class Looking:\n"
        "    def __init__(self, model): self.model = model\n"
        "    def __call__(self, images):\n"
        "        with blocks.changing(blocks.find_vit(self.model).blocks[0].mlp, lambda x: 50 * x):\n"
        "            return self.model(images).detach()\n"
        "class Patching(Looking):\n"
        "    def __call__(self, images):\n"
        "        blocks.find_vit(self.model).blocks[0].mlp.forward = lambda x: 50 * x.flip(1)\n"
        "        return self.model(images).detach()\n"
    )
    line = "run --domains fog --samples 50 --methods looking.py:Looking,looking.py:Patching --model vit_b16_cifar10"
    for out, flag in [("eager", ""), ("compiled", "--compile")]:
        cli(f"{line} --set model.weights=tiny --set model.size=32 --out {out} {flag}").rows(out)
    assert torch._dynamo.utils.counters["stats"]["unique_graphs"]
    assert set(stored("eager")["run"]).isdisjoint(stored("compiled")["run"])
    for method in ("source", "looking_py_Looking", "looking_py_Patching"):
        np.testing.assert_allclose(predictions("compiled", method), predictions("eager", method), atol=1e-5)


def test_profile_needs_no_data_and_counts_passes(cli):
    outcome = cli("profile --model digits_cnn --methods tent,eata,tbn --batch-size 1,8 --seconds 0 --format markdown")
    rows = [[cell.strip() for cell in line.split("|")[2:-1]] for line in outcome.out.splitlines()[5:]]
    assert [row[:2] for row in rows] == [[name, size] for size in "18" for name in ("source", "tent", "eata", "tbn")]
    assert all(float(row[2].replace(",", "")) > 0 for row in rows) and rows[1][5:7] == ["1.0", "1.0"]
    cli("profile --model digits_cnn --methods foa").refused("foa cannot run on digits_cnn", "ViT")
    cli("profile --methods tent --set sar.lr=1").refused("sar.lr")


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("method", "size"),
    [*((name, 64) for name in ("tent", "aws", "rpl", "tbn", "iabn", "alpha_bn", "ttn")), ("tent", 1)],
)
def test_a_replayed_step_equals_the_eager_one(method, size, cli):
    line = f"run --domains fog,snow --samples {15 * size + 8} --batch-size {size} --methods {method}"
    for out, flag in [("eager", ""), ("replayed", "--compile")]:
        assert cli(f"{line} --out {out} {flag}").rows(out)["forwards"].min() >= 1
    np.testing.assert_allclose(predictions("replayed", method), predictions("eager", method), atol=1e-4)


@pytest.mark.gpu
@pytest.mark.parametrize("method", ["santa", "rmt --set rmt.warmup_samples=500"])
def test_source_prototypes_come_out_the_same_twice_on_a_gpu(method, cli):
    for out in ("first", "second"):
        assert cli("cache --clear").code == 0
        cli(f"run --domains fog,snow --samples 300 --out {out} --methods {method}").rows(out)
    assert np.array_equal(*(predictions(out, method.split()[0]) for out in ("first", "second")))


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["source", "tbn", "alpha_bn", "iabn", "tent", "aws", "rpl", "shot", "delta"])
def test_a_step_that_decides_nothing_never_waits_for_the_gpu(name):
    method = ttabench.create(name, next(miniatures.models())[1].cuda())
    method(images := miniatures.images(8, seed=1).cuda())
    torch.cuda.set_sync_debug_mode("error")
    try:
        assert method(images).is_cuda
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_decoding_processes_keep_the_order_and_name_a_bad_image(monkeypatch):
    def work(job):
        if job == 7:
            raise ttabench.InputError("The image 7 cannot be read")
        return [torch.tensor([job, os.getpid()])]

    monkeypatch.setattr("ttabench.data.prefetch._CORES", 3)
    random, results = torch.get_rng_state(), []
    with pytest.raises(ttabench.InputError, match=r"^The image 7 cannot be read$"):
        for (result,) in prefetched_apart(work, iter(range(9)), 16):
            results.append(result.tolist())
    assert [job for job, process in results if process != os.getpid()] == list(range(7))
    assert torch.equal(random, torch.get_rng_state())


@pytest.mark.parametrize("trains", [False, True])
def test_the_onednn_linear_layer_has_the_usual_gradients(trains, monkeypatch):
    monkeypatch.setattr("torch.cpu.get_capabilities", lambda: {"cpu_name": "AMD", "avx512_f": True})
    torch.manual_seed(0)
    plain, tokens, results = nn.Linear(512, 512).double().requires_grad_(trains), torch.randn(2, 64, 512).double(), []
    for layer in (plain, ttabench.create("source", plain).model):
        x = tokens.clone().requires_grad_()
        results.append(torch.autograd.grad(layer(x).square().sum(), [x, *[layer.weight] * trains]))
    assert type(layer) is not nn.Linear
    torch.testing.assert_close(*results)


def test_membns_full_memory_is_under_5_mb_on_wrn_40_2():
    method = ttabench.create("membn", load_model("wrn40_2_cifar10", None, {"weights": "random"}))
    for queue in method.memories.values():
        for _ in range(method.memory_size + 1):
            queue.push(queue.pooled)
    arrays = [value for queue in method.memories.values() for value in vars(queue).values() if hasattr(value, "nbytes")]
    assert 2e6 < sum(array.nbytes for array in arrays) < 5e6


@pytest.mark.parametrize(
    "change",
    [
        "model[0].forward = partial(lambda plain, x: -plain(x), model[0].forward)",
        "model[2].act = partial(F.leaky_relu, negative_slope=0.9)",
        "model[2].act = F.silu",
        "model[2].shifts = (1.0, 2.0)",
        "model[2].scale = scaling(3)",
    ],
)
def test_a_model_that_a_plugin_has_changed_gets_no_stored_features(change, cli):
    Path("patching.py").write_text(
        "from functools import partial\n"
        "import torch.nn.functional as F\n"
        "from torch import nn\n"
        "from ttabench import blocks\n"
        "def scaling(factor): return lambda x: factor * x\n"
        "class Act(nn.Module):\n"
        "    def __init__(self):\n"
        "        super().__init__()\n"
        "        self.act, self.shifts, self.scale = partial(F.leaky_relu, negative_slope=0), (0, 0), scaling(1)\n"
        "    def forward(self, x): return self.scale(self.act(x)) + sum(self.shifts)\n"
        "def build(): return nn.Sequential(nn.Conv2d(3, 4, 32), nn.Flatten(), Act(), nn.Linear(4, 10))\n"
        "class Direct:\n"
        "    def __init__(self, model):\n"
        "        self.model = model\n"
        f"        {change}\n"
        "    def __call__(self, images): return self.model(images).detach()\n"
        "class Reusing(Direct):\n"
        "    def __call__(self, images): return blocks.reused(self.model, images)\n"
    )
    cli(f"{DEMO} --model patching.py:build --methods patching.py:Direct,patching.py:Reusing").rows()
    direct, reusing = (predictions("results", f"patching_py_{name}") for name in ("Direct", "Reusing"))
    assert np.array_equal(direct, reusing) and not np.allclose(direct, predictions("results", "source"))
