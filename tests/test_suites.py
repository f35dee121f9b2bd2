import csv
import io
import json
import re
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from torch import nn

import ttabench
from ttabench.suite.cells import cells
from ttabench.suite.loading import load_suite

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
        (f"{BASE}methds: tent", ["s.yaml, line 4", "Did you mean 'methods'"]),
        (f"{BASE}options: {{tent: {{lrr: 1}}}}", ["s.yaml, line 4", "Did you mean 'lr'"]),
        (f"{BASE}options: {{tnet: {{lr: 1}}}}", ["s.yaml, line 4", "Did you mean 'tent'"]),
        (f"{BASE}methods: tnet", ["s.yaml, line 4", "Did you mean 'tent'"]),
        (f"{BASE}options:\n  setting.shufle: no", ["s.yaml, line 5", "Did you mean 'shuffle'"]),
        (f"{BASE}where:\n  digit_cnn: {{seeds: 1}}", ["s.yaml, line 5", "Did you mean 'digits_cnn'"]),
        (f"{BASE}where: {{digits: {{dataset: pacs}}}}", ["dataset cannot depend"]),
        (f"{BASE}parts: {{seeds: 1}}", ["s.yaml, line 4", "a dash"]),
        (f"{BASE}parts:\n- seeds: 1\n- sedes: 2", ["s.yaml, line 6", "Did you mean 'seeds'"]),
        (f"{BASE}report:\n  layout: batches", ["s.yaml, line 5", "one of domain, batch_size"]),
        (f"{BASE}report: {{best_of: rate}}", ["s.yaml, line 4", "rate"]),
        (f"{BASE}seeds: {'[' * 100_000}", ["nested more than 50"]),
        (f"{BASE}options: {{tbn: {{lr: 1}}}}", ["Unknown tbn option"]),
        (f"{BASE}options: {{tent: {{lr: 1}}, tent.lr: 2}}", ["set twice"]),
        (f"{BASE}options: {{lr: 1}}", ["tent.lr"]),
        (f"{BASE}seeds: {{a: 1}}", ["seeds", "whole number"]),
        (f"{BASE}methods: []", ["no value"]),
        (f"{BASE}seeds: [1", ["s.yaml", "line 4"]),
        (f"{BASE}seeds: &a [1]\nseverity: *a", ["line 5 has an alias"]),
        (f"{BASE}seeds: !!python/object/apply:os.mkdir [results]", ["whole number"]),
        (f"{BASE}seeds: {list(range(400))}\nbatch_size: {list(range(1, 400))}", ["the limit is 100,000"]),
        (
            f"{BASE}model: {list(range(500))}\noptions: {dict.fromkeys((f'a.{n}' for n in range(500)), 1)}",
            ["200,000 keys"],
        ),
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


PARTS = """
dataset: [cifar10c, cifar100c]
options: {tent.lr: 1}
where:
  cifar10c: {model: [wrn28, resnet18_cifar10]}
  cifar100c: {model: resnext29, batch_size: 8}
  wrn28|resnext29 cifar10c: {options: {tent.lr: 2}}
parts:
  - methods: tent
  - {methods: tent, label: slow, options: {tent.lr: 3}}
"""


def grid(text, **flags):
    Path("s.yaml").write_text(text)
    return [(cell.model, cell.label, *cell.options.values()) for cell in cells(load_suite("s.yaml", flags))]


def test_parts_beat_conditions_which_beat_the_file():
    assert grid(PARTS) == [
        *[("wrn28", "source"), ("wrn28", "tent", "2"), ("resnet18_cifar10", "source")],
        *[("resnet18_cifar10", "tent", "1"), ("resnext29", "source"), ("resnext29", "tent", "1")],
        *[(model, "slow", "3") for model in ("wrn28", "resnet18_cifar10", "resnext29")],
    ]


def test_an_including_file_beats_the_parts_that_it_includes():
    Path("base.yaml").write_text(PARTS)
    assert {cell[2:] for cell in grid("include: base.yaml\noptions: {tent.lr: 4}")} == {(), ("4",)}


def test_flags_pick_what_the_suite_has_and_stand_in_for_the_rest():
    assert grid(PARTS, model="wrn28", methods="tbn") == [("wrn28", "source"), ("wrn28", "tbn")]
    assert load_suite("s.yaml", {"model": "WRN28", "batch_size": 64, "seeds": 7}).changes == ()
    rows = grid(PARTS, model="mine.py:net", dataset="cifar10c")
    assert [row[1:] for row in rows if row[1] == "tent"] == [("tent", "2"), ("tent", "1")]
    assert load_suite("s.yaml", {"model": "mine.py:net"}).changes == ("model mine.py:net",)


def test_parts_that_differ_in_protocol_are_never_one_row(cli):
    Path("s.yaml").write_text(
        f"{BASE}methods: tbn\nparts: [{{samples: 10}}, {{samples: 20}}]\nreport: {{layout: domain}}"
    )
    rows = list(csv.DictReader(io.StringIO(cli("run --suite s.yaml --format csv").out)))
    assert [row["method"] for row in rows] == [f"{name} samples={n}" for name in ("source", "tbn") for n in (10, 20)]
    assert [row["Gain"] for row in rows[:2]] == ["0.0", "0.0"]
    assert float(rows[3]["Gain"]) == pytest.approx(float(rows[1]["Mean"]) - float(rows[3]["Mean"]))


def test_an_option_reaches_only_the_settings_that_have_it(cli):
    flags = "run --samples 4 --domains fog --methods source --set setting.rounds=2 --setting"
    cli(f"{flags} continual").refused("Unknown setting option 'rounds'")
    assert cli(f"{flags} continual,recurring").rows()["round"].tolist() == [1, 1, 2]


def test_includes_that_multiply_are_refused_quickly(cli):
    for level in range(15):
        Path(f"{level}.yaml").write_text("parts:\n" + f"  - include: {level + 1}.yaml\n" * 9)
    Path("15.yaml").write_text(BASE)
    cli("run --suite 0.yaml").refused("more than 100,000 blocks")


KEYS = st.sampled_from(
    [
        "include",
        "parts",
        "where",
        "options",
        "report",
        "dataset",
        "model",
        "methods",
        "seeds",
        "samples",
        "label",
        "layout",
        "names",
        "quirks",
        "show",
        "plot",
        "tent",
        "tent.lr",
        "head.shots",
        "digits_cnn",
        "demo",
        "1",
        "1e-3",
        "-1",
        "null",
        "a,b",
    ]
) | st.text(max_size=4)
TREES = st.recursive(KEYS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3))
in_one_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@given(st.dictionaries(KEYS, TREES, max_size=3))
@in_one_folder
def test_any_yaml_is_a_suite_or_an_error_that_names_its_place(content):
    try:
        assert grid(yaml.safe_dump({"dataset": "digits", "model": "digits_cnn"} | content))
    except ttabench.InputError as error:
        assert re.search(r"^s.yaml[,:] line \d|no dataset", str(error))


@given(
    st.lists(st.integers(0, 99), min_size=1, max_size=3, unique=True),
    st.lists(st.floats(0, 1), min_size=1, max_size=3, unique=True),
    st.booleans(),
)
@in_one_folder
def test_every_spelling_of_a_grid_has_the_same_cells(seeds, rates, flow):
    plain = {"include": "demo", "methods": ["tent"], "seeds": seeds, "options": {"tent": {"lr": rates}}}
    typed = f"Include: demo\nMETHODS: Tent\nseeds: {str(seeds)[1:-1]}\noptions:\n  tent.lr: {str(rates)[1:-1]}"
    requests = []
    for text in (yaml.safe_dump(plain, default_flow_style=flow), typed):
        assert len(grid(text)) == len(seeds) * (1 + len(rates))
        requests.append([(cell.request, cell.seed) for cell in cells(load_suite("s.yaml", {}))])
    assert requests[0] == requests[1]
