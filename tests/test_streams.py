from contextlib import suppress
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ttabench import InputError
from ttabench.registry import SETTINGS
from ttabench.streams import Domain, samplers

NAMES = sorted(SETTINGS.entries())
LABELS = st.lists(st.sampled_from([0, 1, 2, 7, 999]), min_size=2, max_size=300).filter(lambda x: len(set(x)) > 1)
CONCENTRATIONS = st.floats(-6, 6).map(lambda exponent: 10**exponent)
PINNED = [3, 1, 6, 2, 0, 7, 5, 4]  # a seed's order must not change between versions


def corruptions(names="abc", classes=10, each=100, severities=(5,)):
    return [Domain(name, severity, np.arange(classes).repeat(each)) for name in names for severity in severities]


def stream(name, domains, seed=0, **options):
    return list(SETTINGS.load(name)(domains, seed, **options))


def labels_of(stretch, domains):
    return np.stack([domain.labels for domain in domains])[stretch.domains, stretch.indices]


def runs(labels):
    return [label for label, _ in groupby(labels)]


@given(LABELS, st.integers(0, 99), CONCENTRATIONS, st.sampled_from([samplers.rotta, samplers.delta]))
def test_rotta_and_delta_give_each_image_once_and_keep_a_class_in_order(labels, seed, concentration, sampler):
    labels = np.array(labels)
    order = sampler(labels, np.random.default_rng(seed), concentration)
    assert order[labels[order].argsort(kind="stable")].tolist() == labels.argsort(kind="stable").tolist()
    classes = len(set(labels))
    assert len(runs(labels[order])) <= classes * (classes if sampler is samplers.rotta else 10)


@given(LABELS, st.integers(0, 99), CONCENTRATIONS)
def test_note_ends_with_each_image_once_or_a_refusal(labels, seed, concentration):
    with pytest.MonkeyPatch.context() as patch, suppress(InputError):
        patch.setattr(samplers, "_MOST_DRAWS", 200)
        order = samplers.note(np.array(labels), np.random.default_rng(seed), concentration)
        assert sorted(order) == list(range(len(labels))) and len(labels) >= 10 * len(set(labels))


def test_note_gives_up_where_a_split_is_possible_but_hopeless(monkeypatch):
    monkeypatch.setattr(samplers, "_MOST_DRAWS", 5000)
    with pytest.raises(InputError, match="no such split of 1,000 images"):
        samplers.note(np.arange(100).repeat(10), np.random.default_rng(0))


def test_note_puts_nothing_more_into_a_full_slot(monkeypatch):
    """Each class goes whole into one slot. Unbalanced, all 50 would hardly ever find slots of their own."""
    monkeypatch.setattr(samplers, "_MOST_DRAWS", 200)
    labels = np.arange(50).repeat(20)
    assert len(runs(labels[samplers.note(labels, np.random.default_rng(0), 1e-6)])) <= 100


@given(LABELS, st.integers(0, 99))
def test_sorted_keeps_each_class_unbroken(labels, seed):
    order = samplers.by_class(np.array(labels), np.random.default_rng(seed))
    assert sorted(order) == list(range(len(labels))) and sorted(runs(np.array(labels)[order])) == sorted(set(labels))


@pytest.mark.parametrize(
    ("sampler", "classes", "slots"), [("note", 20, 20), ("rotta", 20, 20), ("rotta", 150, 100), ("delta", 20, 10)]
)
def test_concentration_leads_from_whole_classes_to_every_class_in_every_slot(sampler, classes, slots):
    domains = corruptions("a", classes, each=1000)
    counts = [
        len(runs(labels_of(stream("correlated", domains, sampler=sampler, concentration=value)[0], domains)))
        for value in (1e-3, 0.1, 1e3)
    ]
    assert counts == sorted(counts) and counts[0] < 3 * classes and counts[2] == pytest.approx(classes * slots, abs=9)


@given(LABELS, st.integers(0, 99), st.integers(1, 20))
def test_an_infinite_ratio_gives_each_class_one_turn(labels, seed, turn):
    drawn = np.array(labels)[samplers.imbalanced(np.array(labels), np.random.default_rng(seed), np.inf, turn)]
    assert drawn.tolist() == drawn[::turn].repeat(turn).tolist() and sorted(drawn[::turn]) == sorted(set(labels))


def test_label_shift_draws_as_the_sar_paper_does():
    domains = corruptions("a", classes=1000, each=50)
    [stretch] = stream("label_shift", domains, ratio=3000)
    turns = labels_of(stretch, domains).reshape(1000, 100)
    major = np.array([np.bincount(turn).argmax() for turn in turns])
    assert len(set(major)) == 1000 and (turns == major[:, None]).mean() == pytest.approx(3000 / 3999, abs=0.005)
    assert len(set(stretch.indices)) / 50_000 == pytest.approx(1 - np.exp(-2), abs=0.01)  # with replacement


@pytest.mark.parametrize("name", NAMES)
def test_a_seed_fixes_the_stream(name):
    first, again, other = (np.concatenate([s.indices for s in stream(name, corruptions(), seed)]) for seed in (0, 0, 1))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("name", "options"),
    [(name, {}) for name in NAMES if name != "mixed"]
    + [("correlated_continual", {"sampler": sampler}) for sampler in ("note", "delta", "sorted")],
)
def test_replaying_earlier_answers_scores_chance_unless_one_order_is_asked_for(name, options):
    domains = corruptions(classes=50, each=40, severities=(1, 2) if name == "gradual" else (5,))
    answers = np.stack([labels_of(stretch, domains) for stretch in stream(name, domains, **options)])
    assert max((answers[:later] == answers[later]).mean(1).max() for later in range(1, len(answers))) < 0.12
    assert len({stretch.indices.tobytes() for stretch in stream(name, domains, shuffle="once", **options)}) == 1


@pytest.mark.parametrize("name", ["continual", "single", "unseen", "recurring"])
def test_a_domain_keeps_its_order_wherever_it_stands(name):
    fog, snow = corruptions(["fog", "snow"], classes=4, each=2)
    assert stream(name, [fog, snow])[1].indices.tolist() == stream(name, [snow, fog])[0].indices.tolist() == PINNED
    assert stream(name, [fog, snow], shuffle=False)[1].indices.tolist() == list(range(8))


@pytest.mark.parametrize("name", NAMES)
def test_reset_policies(name):
    resets = name in ("single", "correlated", "label_shift")
    assert {stretch.reset for stretch in stream(name, corruptions())} == {resets}


def test_gradual_rises_and_falls():
    domains = corruptions("ba", each=1, severities=range(1, 6))
    for options, first in [({}, "123454321"), ({"from_peak": True}, "54321")]:
        met = [domains[stretch.domains[0]] for stretch in stream("gradual", domains, **options)]
        assert [f"{d.name}{d.severity}" for d in met] == [*(f"b{s}" for s in first), *(f"a{s}" for s in "123454321")]


def test_rounds_and_frozen_domains():
    visits = [(s.domains[0], s.round) for s in stream("recurring", corruptions("ab"), rounds=2)]
    assert visits == [(0, 1), (1, 1), (0, 2), (1, 2)]
    assert [s.frozen for s in stream("unseen", corruptions(map(str, range(15))))] == [False] * 10 + [True] * 5
    assert [s.frozen for s in stream("unseen", corruptions(), adapt_on=1)] == [False, True, True]


@pytest.mark.parametrize("sampler", ["iid", "note", "rotta", "delta", "sorted"])
def test_mixed_has_every_image_once_and_domains_that_change_all_the_time(sampler):
    domains = [*corruptions("a", each=50), *corruptions("b", each=100)]
    [stretch] = stream("mixed", domains, sampler=sampler)
    expected = [(number, index) for number, domain in enumerate(domains) for index in range(len(domain))]
    assert sorted(zip(stretch.domains, stretch.indices, strict=True)) == expected and len(runs(stretch.domains)) > 600


OWN = "run --data own --model models.py:oracle --methods source"


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"gradual"}))
def test_an_oracle_is_right_in_each_domain_of_every_setting(name, cli, own_set):
    rows = cli(f"{OWN} --setting {name}").rows()
    assert set(rows.error) == {0} and set(rows.domain) == {"day", "night"}
    assert rows.samples.sum() == 24 * {"recurring": 20, "label_shift": 2}.get(name, 1)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("gradual", ["severities"]),
        ("unseen --domains day", ["two domains"]),
        ("unseen --set setting.adapt_on=2", ["leaves none"]),
        ("correlated --set setting.sampler=note", ["domain day", "12 images", "sampler=rotta"]),
        ("correlated --samples 1", ["two classes"]),
        ("correlated --set setting.concentration=0", ["from 1e-6"]),
        ("recurring --set setting.concentration=1", ["iid sampler has no concentration"]),
        ("recurring --set setting.sampler=rotta --set setting.shuffle=no", ["keeps the stored order"]),
        ("recurring --set setting.rounds=1e9", ["1 to 1,000"]),
    ],
)
def test_a_stream_that_cannot_be_built_is_refused(flags, words, cli, own_set):
    cli(f"{OWN} --setting {flags}").refused(*words)


def test_the_documented_stream_runs(cli, own_set):
    page = (Path(__file__).parents[1] / "docs/streams.md").read_text()
    Path("mine.py").write_text(page.split("```python\n")[1].split("```")[0])
    rows = cli(f"{OWN} --setting mine.py:there_and_back").rows()
    assert rows.sort_values("position").domain.tolist() == ["day", "night", "night", "day"]
