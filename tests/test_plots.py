"""Plots and the HTML page, of results that are made up here."""

import base64
import json
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path
from typing import get_args
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from PIL import Image

from ttabench.report.html import MAX_CHARTS
from ttabench.report.plots.spec import KINDS
from ttabench.report.spec import METRICS
from ttabench.results import write_predictions, write_rows
from ttabench.storage import digest

HOSTILE = [r"$\frac{$", "_hidden", '"><script>alert(1)</script>', "{{7*7}}", "a" * 500, "ünï\x07code"]


def store(method, *stretches, out="results", domains=("snow", "fog"), rounds=1, arrays=None, **columns):
    """A run whose stretches have these images wrong. None stands for a stretch that diverged."""
    run = digest(method, columns)[:16]
    shared = {
        "format": 1,
        "run": run,
        "suite": "mine",
        "method": method,
        "seed": 0,
        "batch_size": 8,
        "device": "abacus",
    }
    shared |= {"dataset": "digits", "origin": "generated", "rows": len(stretches) * rounds, "ms_per_image": 1} | columns
    rows = []
    for position, wrong in enumerate(stretches * rounds):
        count, place = len(stretches[0] if wrong is None else wrong), position % len(stretches)
        score = {"status": "diverged", "diverged_at": 3} if wrong is None else {"error": 100 * np.mean(wrong)}
        where = {"position": position, "domain": domains[place], "round": 1 + position // len(stretches)}
        rows.append(shared | score | where | {"samples": count})
        if rounds == 1:
            stored = {"label": np.zeros(count, int), "domain": np.full(count, place), "sample": np.arange(count)}
            stored["prediction"] = np.full(count, -1) if wrong is None else np.array(wrong, int)
            write_predictions(Path(out, run), position, **stored | (arrays or {}))
    write_rows(Path(out, run), rows)
    return Path(out, run)


def share(percent, count=100):
    return np.arange(count) < percent * count / 100


@pytest.fixture
def draw(cli, monkeypatch):
    """The figures that `report` would save, given a suite's `plot:`."""

    def figures(plot, folder="results"):
        saved = []
        monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: saved.append(figure))
        Path("mine.yaml").write_text(f"include: demo\nreport:\n  plot: {plot}")
        figures.outcome = cli(f"report {folder} --suite mine.yaml")
        assert figures.outcome.code == 0, figures.outcome.err
        return saved[::2]

    return figures


def labels(axes):
    return [" ".join(text.get_text().split()) for text in axes.get_legend().get_texts()]


def curves(axes):
    drawn = [each.lines[0] for each in axes.containers] or [line for line in axes.lines if line.get_marker() != "None"]
    return [np.array(line.get_ydata(), float).round(6).tolist() for line in drawn]


def caption(figure):
    return " ".join(figure.get_supxlabel().split())


def top_names(axes):
    return [text.get_text() for text in axes.child_axes[0].get_xticklabels()]


def test_the_stream_shows_what_happens_within_each_domain(draw):
    store("source", share(50, 400), share(25, 400))
    store("tent", share(25, 400), None)
    (figure,) = draw("stream")
    (axes,) = figure.axes
    np.testing.assert_equal(curves(axes), [[100, 0, np.nan, 50, 0], [50, 0, np.nan, np.nan, np.nan]])
    assert labels(axes) == ["source", "tent (diverged)"] and top_names(axes) == ["Snow", "Fog"]
    assert [line.get_xdata()[0] for line in axes.lines if line.get_marker() == "None"] == [400]
    for words in ("generated corruptions, not the official set", "covers 200 images", "tent diverged at step 3"):
        assert words in caption(figure)


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.integers(1, 1500), min_size=1, max_size=4))
def test_the_points_of_a_stream_add_up_to_its_errors(draw, sizes):
    stretches = [np.random.default_rng(size).random(size) < 0.3 for size in sizes]
    store("tent", *stretches, out=digest(sizes), domains="abcd")
    middles, errors = draw("stream", digest(sizes))[0].axes[0].lines[0].get_data()
    edge = wrong = 0
    for middle, error in zip(middles[~np.isnan(middles)], errors[~np.isnan(middles)], strict=True):
        wrong, edge = wrong + error / 100 * 2 * (middle - edge), 2 * middle - edge
        assert wrong == pytest.approx(np.concatenate(stretches)[: int(edge)].sum())
    assert edge == sum(sizes)


def test_seeds_are_averaged_with_their_spread_and_a_stopped_seed_leaves_no_mean(draw):
    store("tent", share(20), share(20), seed=0)
    store("tent", share(40), seed=1, rows=2)
    (axes,) = draw("stream")[0].axes
    np.testing.assert_equal(curves(axes), [[30, np.nan]])
    band = axes.collections[0].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == pytest.approx((30 - 200**0.5, 30 + 200**0.5))
    assert labels(axes) == ["tent (incomplete)"]


def test_a_very_long_stream_is_drawn_by_round(draw):
    store("tent", share(10), share(50, 300), rounds=1000)
    (figure,) = draw("stream")
    assert curves(figure.axes[0]) == [[40] * 143] and "covers 7 rounds" in caption(figure)
    assert top_names(figure.axes[0])[-1] == "1000"


def test_a_mixed_stream_is_one_stretch(cli, draw, own_set):
    cli("run --data own --model models.py:oracle --methods source --setting mixed").rows()
    for file in Path("results").glob("*/results.csv"):
        file.write_text(file.read_text().replace("folder,", "mine,", 1))
    (axes,) = draw("stream")[0].axes
    assert curves(axes) == [[0]] and top_names(axes) == ["2 domains mixed"] and axes.get_xlim() == (0, 24)


def test_others_results_are_drawn_by_domain_and_severity(cli, monkeypatch):
    Path("theirs.csv").write_text("method,domain,error,severity,seed\na,fog,20,3,0\na,fog,30,5,0\na,fog,40,5,1")
    saved = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: saved.append(figure))
    assert cli("report theirs.csv --plots plots --metric accuracy").code == 0
    np.testing.assert_equal(curves(saved[0].axes[0]), [[np.nan, 65]])
    assert labels(saved[0].axes[0]) == ["a (incomplete)"]


def test_a_sweep_joins_batch_sizes_and_nothing_else(draw):
    for size, error in {1: 90, 4: 30, 64: 20}.items():
        for seed in (0, 1):
            store("tent", share(error + 2 * seed), batch_size=size, seed=seed)
            if (size, seed) != (4, 1):
                store("eata", share(error), batch_size=size, seed=seed, uses_source=True)
    store("tent", share(5), batch_size=64, normalisation="none")
    first, second = sorted(draw("sweep"), key=lambda figure: "none" in caption(figure))
    shown = dict(zip(labels(first.axes[0]), curves(first.axes[0]), strict=True))
    np.testing.assert_equal(shown, {"tent": [91, 31, 21], "eata *": [90, np.nan, 20]})
    assert first.axes[0].get_xscale() == "log"
    assert curves(second.axes[0]) == [[5]] and "normalisation none" in caption(second)


def test_a_sweep_over_one_methods_option_keeps_the_others_variants_apart(draw):
    store("source", share(50))
    for method, rate, error in [("tent", 1e-3, 30), ("tent", 1e-4, 40), ("eta", 1e-3, 10), ("eta", 1e-4, 60)]:
        store(method, share(error), options=json.dumps({"lr": rate}))
    (axes,) = draw("{kind: sweep, x: tent.lr}")[0].axes
    assert curves(axes) == [[40, 30]] and set(labels(axes)) == {"source", "tent", "eta lr=0.001", "eta lr=0.0001 !"}
    assert {line.get_ydata()[0] for line in axes.lines if line.get_linestyle() == "--"} == {50, 10, 60}
    assert not draw("{kind: sweep, x: tnet.lr}") and "the option 'tnet.lr'" in draw.outcome.err


def test_an_option_can_stand_for_the_seeds(draw):
    for shots, seed, error in [(1, 1, 40), (1, 2, 50), (5, 1, 20), (5, 2, 22), (9, 1, 10)]:
        store("aws", share(error), protocol=json.dumps({"head.shots": shots, "head.seed": seed}), model_hash=error)
    (figure,) = draw("{kind: sweep, x: head.shots, over: head.seed}")
    np.testing.assert_equal(curves(figure.axes[0]), [[45, 21, np.nan]])


def test_costs_from_two_devices_are_not_compared(draw):
    store("source", share(50), ms_per_image=2)
    store("tent", share(30), ms_per_image=5)
    store("sar", share(10), None)
    store("eta", share(20), device="loom")
    charts = {"loom" in caption(figure): labels(figure.axes[0]) for figure in draw("cost")}
    assert charts == {False: ["30.0 at 5: tent", "50.0 at 2: source", "sar (diverged)"], True: ["20.0 at 1: eta"]}


def test_many_methods_get_more_panels_and_then_more_charts(draw):
    store("source", share(50))
    for number in range(40):
        store(f"m{number}", share(number))
    figures = draw("stream")
    panels = [axes for figure in figures for axes in figure.axes]
    assert len(figures) == 2 and all(labels(axes)[0] == "source" for axes in panels)
    assert sorted(name for axes in panels for name in labels(axes)[1:]) == sorted(f"m{n}" for n in range(40))
    assert all(len({line.get_color() for line in axes.lines}) == len(labels(axes)) for axes in panels)


def test_transitions_need_the_same_images_in_the_same_order(draw):
    store("source", [0] * 3 + [1] * 7)
    store("tent", [0, 1, 1, 0, 0, 0, 1, 1, 1, 1])
    store("other", [0] * 10, arrays={"sample": np.arange(10)[::-1]})
    (axes,) = draw("transitions")[0].axes
    names, shares = ([text.get_text() for text in each.get_yticklabels()] for each in (axes, *axes.child_axes))
    shown = {name: " ".join(text.split()) for name, text in zip(names, shares, strict=True)}
    assert shown == {"tent": "10.0 20.0 30.0 40.0", "other": "no aligned predictions"}
    assert [bars[names.index("tent")].get_width() for bars in axes.containers] == [10, 20, 30, 40]


def test_single_images_are_drawn_as_stored(draw):
    classes = np.arange(40) % 2
    features = np.random.default_rng(0).normal(size=(40, 4)) + 20 * classes[:, None]
    arrays = {"entropy": np.arange(40.0), "loss": -np.arange(40.0), "label": classes, "features": features}
    store("source", classes, arrays=arrays)
    store("tent", classes, None, arrays=arrays)
    entropy, embedding = draw("[entropy, features]")
    assert entropy.axes[0].get_title("right") == "r = -1.00" and not entropy.axes[1].collections
    first, second = (dots.get_offsets() for dots in embedding.axes[0].collections)
    assert np.linalg.norm(first.mean(0) - second.mean(0)) > 3 * np.linalg.norm(first.std(0))
    assert [text.get_text() for text in embedding.axes[1].texts] == ["no result"]


def test_what_a_plot_lacks_is_named(draw, cli):
    folder = store("source", share(50, 400))
    assert not draw("[features, {kind: means, methods: tnet}]")
    assert "keep_features: true" in draw.outcome.err and "results of tnet" in draw.outcome.err
    (folder / "predictions/0000.npz").write_bytes(b"PK")
    outcome = cli("report results --plots plots")
    assert outcome.code == 2 and "0000.npz is damaged" in outcome.err


@pytest.mark.parametrize(
    ("plot", "words"),
    [
        ("streem", "Did you mean 'stream'"),
        ("{x: lr}", "needs a kind"),
        ("{kind: stream, x: lr}", "key of a stream plot"),
        ("[{kind: cost, x: speed}]", "time, memory"),
    ],
)
def test_a_wrong_plot_is_refused_before_the_runs(cli, plot, words):
    Path("mine.yaml").write_text(f"include: demo\nreport:\n  plot: {plot}")
    cli("run --suite mine.yaml").refused("mine.yaml", words)


def test_every_metric_can_be_plotted():
    assert set(get_args(KINDS["sweep"]["y"])) == set(METRICS)


def test_files_are_named_by_what_differs_and_names_stay_text(cli):
    Path("theirs.csv").write_text(
        "method,domain,error,model\n"
        + "".join(f'"{name.replace(chr(34), "")}",$x^$,5,{model}\n' for name in HOSTILE for model in ("../a", "$b_$"))
    )
    with matplotlib.rc_context({"text.usetex": True}):  # as a user's matplotlibrc may say
        outcome = cli("report theirs.csv --plots plots")
    assert outcome.code == 0, outcome.err
    names = {f"domains-model-{model}.{suffix}" for model in ("a", "b_") for suffix in ("png", "pdf")}
    assert {path.name for path in Path("plots").iterdir()} == names
    assert Image.open("plots/domains-model-a.png").width == 1350
    assert b"/Type3" not in Path("plots/domains-model-a.pdf").read_bytes()
    assert "Cannot write" in cli("report theirs.csv --plots theirs.csv").err


class Page(HTMLParser):
    def __init__(self, outcome):
        super().__init__()
        assert outcome.code == 0 and outcome.out.isascii(), outcome.err
        self.tags, self.texts = [], []
        self.feed(outcome.out)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text.strip())

    @property
    def images(self):
        sources = [attributes["src"] for tag, attributes in self.tags if tag == "img"]
        return [ElementTree.fromstring(base64.b64decode(each.partition(";base64,")[2])) for each in sources]


def test_the_page_stands_alone_and_names_stay_text(cli):
    for name in HOSTILE:
        folder = store(name, share(25), domains=[HOSTILE[2]], model=HOSTILE[2])
        (folder / "provenance.json").write_text(json.dumps({"hashes": {"weights": "c0ffee"}, "<b>": name}))
    (folder / "provenance.json").write_text("[")
    page = Page(cli("report results --format html"))
    assert not {"script", "link", "iframe"} & {tag for tag, _ in page.tags}
    links = [value for _, attributes in page.tags for name, value in attributes.items() if name in ("src", "href")]
    assert all(link.startswith(("#", "data:")) for link in links)
    assert {*HOSTILE[:5], "25.0", "c0ffee", "<b>", folder.name} <= set(page.texts)
    stream, _ = page.images
    assert set(HOSTILE[:4]) <= {text.strip() for text in stream.itertext()}


def test_a_page_of_many_protocols_has_every_run_and_says_that_it_lacks_plots(cli, monkeypatch):
    monkeypatch.setattr(Figure, "savefig", lambda _, file, **__: file.write(b"<svg/>"))
    runs = {store("tent", share(25), model=f"m{number}").name for number in range(MAX_CHARTS)}
    page = Page(cli("report results --format html"))
    assert runs <= set(page.texts) and len(page.images) == MAX_CHARTS
    assert "Further plots are left out of this page." in page.texts


def test_drawing_needs_neither_torch_nor_pyplot():
    code = "import sys, ttabench.report.html; sys.exit(bool({'torch', 'matplotlib.pyplot'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
