import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import ttabench

BASE = "include: demo\nsamples: 10\ndomains: [fog]\n"


def options_of(rows, method):
    return [json.loads(text) for text in rows.options[rows.method == method]]


def test_a_suite_states_only_its_differences(cli):
    Path("suites").mkdir()
    Path("suites/base.yaml").write_text(f"{BASE}methods: tent\noptions:\n  tent: {{lr: 1e-3, nesterov: no, steps: 2}}")
    Path("suites/mine.yaml").write_text(
        "include: base.yaml\nmodel: ../models.py:cnn\nbatch_size: [4, 8]\n"
        "options:\n  model.classes: 10\n  tent:\n    lr: 1e-2 per 8\n  aws: {lr: 1}\n  pbrs: {bank_size: 2}"
    )
    rows = cli("run --suite suites/mine.yaml --set tent.steps=3").rows()
    assert [(o["lr"], o["nesterov"], o["steps"]) for o in options_of(rows, "tent")] == [
        (5e-3, False, 3),
        (1e-2, False, 3),
    ]
    assert set(rows.suite) == {"mine"}


def test_the_users_option_beats_the_suites_for_a_composition(cli):
    Path("s.yaml").write_text(f"{BASE}methods: tent+membn\noptions: {{tent+membn: {{lr: 0.5}}}}")
    assert options_of(cli("run --suite s.yaml --set tent.lr=0.25").rows(), "tent+membn")[0]["lr"] == 0.25


def test_membn_lowers_the_default_rate_of_its_loss(cli):
    rows = cli("run --samples 10 --domains fog --methods tent,tent+membn").rows()
    assert [options_of(rows, name)[0]["lr"] for name in ("tent", "tent+membn")] == [1e-3, 1e-5]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_suite_as_windows_saves_it(encoding, cli):
    Path("s.YML").write_text(f"{BASE}Methods: Source, TBN\nBatch-Size: 5\n".replace("\n", "\r\n\r\n"), encoding)
    rows = cli("run --suite s.YML").rows()
    assert rows.method.tolist() == ["source", "tbn"] and set(rows.batch_size) == {5}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"{BASE}samples: 20", ["line 4 repeats the key 'samples'"]),
        (f"{BASE}methds: tent", ["Did you mean 'methods'"]),
        (f"{BASE}options: {{tent: {{lrr: 1}}}}", ["Did you mean 'lr'"]),
        (f"{BASE}options: {{tnet: {{lr: 1}}}}", ["Did you mean 'tent'"]),
        (f"{BASE}options: {{tbn: {{lr: 1}}}}", ["Unknown tbn option"]),
        (f"{BASE}options: {{tent: {{lr: 1}}, tent.lr: 2}}", ["set twice"]),
        (f"{BASE}options: {{lr: 1}}", ["tent.lr"]),
        (f"{BASE}seeds: {{a: 1}}", ["seeds", "whole number"]),
        (f"{BASE}methods: []", ["no value"]),
        (f"{BASE}seeds: [1", ["s.yaml", "line 4"]),
        (f"{BASE}seeds: &a [1]\nseverity: *a", ["line 5 has an alias"]),
        (f"{BASE}seeds: !!python/object/apply:os.mkdir [results]", ["whole number"]),
        (f"{BASE}seeds: {list(range(400))}\nbatch_size: {list(range(1, 400))}", ["the limit is 100,000"]),
        ("include: s.yaml", ["loop"]),
        ("format: 2", ["format 2"]),
        ("model: digits_cnn", ["names no dataset"]),
        ("", ["key: value"]),
        ("#" * 1_000_001, ["at most"]),
    ],
    ids=lambda value: value[-20:] if isinstance(value, str) else "",
)
def test_bad_suites(text, words, cli):
    Path("s.yaml").write_text(text)
    cli("run --suite s.yaml").refused(*words)


class Keeper:
    def __init__(self, model, *, rate: float = 0.0, count: int | None = 1, flag=False, pair: tuple[int, int] = (1, 2)):
        self.kept = (rate, count, flag, pair)

    def __call__(self, images):
        return images


@given(st.floats(allow_nan=False), st.none() | st.integers(-(2**53), 2**53), st.booleans())
def test_a_value_and_its_text_are_the_same_option(rate, count, flag):
    for spell in (lambda value: value, str, lambda value: str(value).upper()):
        method = ttabench.create(
            Keeper, nn.Identity(), rate=spell(rate), count=spell(count), flag=spell(flag), pair=["3", 4]
        )
        assert method.kept == (rate, count, flag, (3, 4))


@given(st.text(max_size=12))
def test_any_name_is_a_method_or_a_clear_error(name):
    try:
        assert callable(ttabench.create(name, nn.BatchNorm2d(1)))
    except ttabench.InputError as error:
        assert str(error)
