"""A method's saved state, poured into a freshly built method, gives the same predictions to the last bit."""

import json
import os
import random
import tempfile
import threading
from collections import Counter, defaultdict, deque, namedtuple
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from torch import nn

import ttabench
from ttabench.compose import Composition
from ttabench.errors import Unsupported
from ttabench.models.traits import model_tags
from ttabench.registry import METHODS
from ttabench.seeding import seed_everything
from ttabench.speed.compiling import compile_blocks
from ttabench.speed.working import working_copy
from ttabench.state import Keeper, Unsavable
from ttabench.testing import miniatures

BATCHES = miniatures.images(36, seed=1).split(6)


@pytest.fixture(scope="module")
def models():
    return {name: model for name, model in miniatures.models() if name in ("fused BatchNorm network", "ViT")}


def as_stored(changes):
    memories = {number: memory.clone() for number, memory in changes.memories.items()}
    return changes.origin, dict(json.loads(json.dumps(list(changes.records.items())))), memories.__getitem__


def assert_resumes(build, parts):
    """Stopped after the second and the fourth batch, and each time built afresh in another folder."""

    def fresh():
        os.chdir(tempfile.mkdtemp(dir="."))
        seed_everything(0)
        method = build()
        return method, Keeper(method, parts, "cpu")

    method, _ = fresh()
    expected = [method(images) for images in BATCHES]
    method, keeper = fresh()
    for step, images in enumerate(BATCHES):
        if step in (2, 4):
            stored = as_stored(keeper.capture())
            method, keeper = fresh()
            keeper.restore(*stored)
        assert torch.equal(method(images), expected[step]), f"batch {step}"


@pytest.mark.parametrize("name", [*METHODS.entries(), "tent+membn", "eata+online_mle+pbrs", "sar+iabn"])
def test_every_method_resumes_exactly(name, models):
    composition = Composition.parse(name, host="tent")
    given = {part.name: getattr(part.build, "check_options", {}) for part in composition.parts}
    for model in models.values():
        values = composition.resolve(given, {"cifar", *model_tags(model)})
        try:
            return assert_resumes(
                lambda: composition.build(working_copy(model), values, miniatures.source_data()),  # noqa: B023
                [part.build for part in composition.parts],
            )
        except Unsupported:
            continue
    pytest.fail("it takes neither model")


Pair = namedtuple("Pair", "left right")


@dataclass(frozen=True, slots=True)
class Key:
    number: int


class Hoarder(nn.Module):
    """Keeps state in every way that can be saved. Its inherited state_dict misses nearly all of it."""

    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(3, 10)
        self.layer.register_forward_hook(lambda _, __, output: output + self.total)
        self.optimizer = torch.optim.Adam(self.parameters())
        self.schedule = torch.optim.lr_scheduler.StepLR(self.optimizer, 1, 0.5)
        self.generators = random.Random(1), np.random.default_rng(1), torch.Generator().manual_seed(1)
        self.recent, self.seen, self.words = deque(maxlen=3), Counter(), set()
        self.by_key, self.total, self.last = defaultdict(list), np.float32(0), None
        calls = 0

        def count():
            nonlocal calls
            calls += 1
            return calls

        self.count = count

    def forward(self, images):
        step = self.count()
        if self.last is None:
            table, array = torch.zeros(4, 10, dtype=torch.bfloat16), np.zeros((4, 10), order="F")
            self.last = Pair((table, table.T[:, 1]), (array, array[1, ::-1]))
        self.last.left[1].add_(step)
        self.last.right[1][:step] += np.random.randn() + random.gauss()
        self.recent.append(images.mean((2, 3)))
        self.seen[step % 3] += 1
        self.words.add(str(step))
        self.by_key[Key(step % 2)].append(self.recent[-1])
        own = self.generators[0].gauss() + self.generators[1].random() + torch.rand(1, generator=self.generators[2])
        logits = self.layer(sum(self.recent) + sum(self.by_key[Key(1)])) + own + torch.rand(1)
        logits.square().sum().backward()
        if step % 3 == 0:  # so gradients pile up across a save
            self.optimizer.step(), self.optimizer.zero_grad(), self.schedule.step()
        self.total += np.float32(0.1) * self.seen[1] * len(self.words)
        return logits.detach() + self.last.left[0].sum(0) + torch.tensor(self.last.right[0].sum(0))


def test_tipi_resumes_with_the_layers_that_it_skips(resnet):
    assert_resumes(lambda: ttabench.create("tipi", resnet), [METHODS.load("tipi")])


def test_a_plugin_resumes_exactly_with_no_help():
    assert_resumes(Hoarder, [Hoarder])


def test_a_model_that_is_to_be_compiled_can_be_saved(models):
    model = working_copy(models["ViT"])
    compile_blocks(model, {64})  # no batch here has that size, so nothing waits for the compiler
    assert_resumes(lambda: ttabench.create("tent", model), [METHODS.load("tent")])


def test_only_what_has_changed_is_saved(models):
    composition = Composition.parse("tent")
    method = composition.build(working_copy(models["ViT"]), composition.resolve({"tent": {}}, set()), None)
    keeper = Keeper(method, [type(method)], "cpu")
    assert not keeper.capture().records
    method(BATCHES[0])
    saved = sum(map(len, keeper.capture().memories.values()))
    assert 0 < saved <= 2 * sum(parameter.nbytes for parameter in method.trained)  # and their momenta


CALLS = 0


def count_globally(self):
    global CALLS
    CALLS += 1


class Awkward:
    calls = 0

    def __init__(self, act):
        self.weight, self.act = torch.ones(2, requires_grad=True), act


def share_memory(self):
    self.array = np.zeros(2)
    self.tensor = torch.from_numpy(self.array)


@pytest.mark.parametrize(
    ("act", "words"),
    [
        (count_globally, "global variable"),
        (lambda self: setattr(Awkward, "calls", Awkward.calls + 1), "class attribute"),
        (lambda self: setattr(self, "numbers", iter([1, 2])), "list_iterator"),
        (lambda self: setattr(self, "local", threading.local()), "_local"),
        (lambda self: setattr(self, "step", lambda: 1), "function"),
        (lambda self: setattr(self, "loss", self.weight.sum()), "not detached"),
        (lambda self: setattr(self, "old", {id(self.weight): 1}), "address"),
        (lambda self: setattr(self, "old", {self.weight.data_ptr(): 1}), "address"),
        (lambda self: setattr(self, "seen", {hash(str(n)): n for n in range(9)}), "a hash"),
        (lambda self: setattr(self, "labels", {3, 11}), "a set"),
        (lambda self: setattr(self, "things", np.array([None])), "other than numbers"),
        (share_memory, "share"),
    ],
)
def test_what_cannot_be_saved_for_certain_is_refused(act, words):
    method = Awkward(act)
    keeper = Keeper(method, [Awkward], "cpu")
    act(method)
    with pytest.raises(Unsavable, match=words):
        keeper.capture()


class Counting:
    def __init__(self):
        self.numbers, self.last = iter(range(100)), -1

    def __call__(self, images):
        self.last = next(self.numbers)
        return self.last + torch.rand(1)

    def state_dict(self):
        return {"last": self.last}

    def load_state_dict(self, state):
        self.numbers = iter(range(state["last"] + 1, 100))


class Forgetful(Hoarder):
    def state_dict(self):
        return {}

    def load_state_dict(self, state):
        pass


@pytest.mark.parametrize("plugin", [Counting, Forgetful])
def test_a_state_dict_adds_to_what_is_found(plugin):
    assert_resumes(plugin, [plugin])
    with pytest.raises(Unsavable, match="other parts"):
        Keeper(plugin(), [plugin, METHODS.load("membn")], "cpu")


def test_a_state_does_not_fit_a_method_that_was_built_otherwise():
    first, second = (Keeper(Awkward(torch.rand(1)), [Awkward], "cpu") for _ in range(2))
    with pytest.raises(Unsavable, match="built differently"):
        second.restore(*as_stored(first.capture()))


@pytest.mark.parametrize(
    "record",
    [
        ["subprocess:Popen", None, [], {}],
        ["os:system", None, [], {}],
        ["builtins:eval", None, [], {}],
        ["builtins:type", None, [], {}],
        ["types:FunctionType", None, [], {}],
        ["functools:partial", None, ["eval", None, None], {}],
        ["torch:dtype", "load", [], {}],
        ["numpy:ndarray", [[1], "|O", [8], 0], [], {}],
    ],
)
def test_a_forged_state_cannot_bring_in_code(record):
    method = Awkward(None)
    keeper = Keeper(method, [Awkward], "cpu")
    method.act = []
    origin, records, memory = as_stored(keeper.capture())
    records[max(records)] = record
    method.act = None
    with pytest.raises((Unsavable, TypeError, KeyError)):
        keeper.restore(origin, records, memory)
    assert method.act is None
