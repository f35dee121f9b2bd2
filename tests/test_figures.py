"""The papers' figures and timing tables, shrunk to miniature data and tiny models."""

import csv
import io
from pathlib import Path

import miniatures
import pandas as pd
import pytest
import torch
from matplotlib.figure import Figure
from matplotlib.text import Text

import ttabench
from ttabench.report.published import published_figures
from ttabench.suite.loading import load_suite

SIDES = ("model.size", "images.resize", "images.crop", "images.upsample", "images.source_resize", "images.source_crop")
VITS = " ".join(f"--set {name}=32" for name in SIDES)
VIEWS = "--set cotta.num_augmentations=2"
# Each figure's flags and, for each of its plots, words that it shows.
FIGURES = {
    "aws/figure2": (
        f"--domains fog {VITS} {VIEWS}",
        {"entropy": "Supervised: source", "domains": "DINO: source", "means": "DINO: aws"},
    ),
    "aws/figure5": (f"{VITS} {VIEWS}", {"features": "DINO: tent"}),
    "aws/figure6": (f"--domains fog {VITS}", {"sweep": "aws, few-shot"}),
    "aws/figure7": (f"--domains fog {VITS} {VIEWS}", {"transitions": "DINO: sar"}),
    "membn/figureS1": ("--batch-size 4,1", {"sweep": "membn"}),
}


@pytest.fixture(scope="session")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("miniatures")


@pytest.fixture
def shrunk(cli, root, monkeypatch):
    monkeypatch.setenv("TTABENCH_CACHE", str(root / "cache"))

    def run(name, flags):
        for leaf in load_suite(name, {}).leaves:
            miniatures.build(leaf.dataset, root)
        outcome = cli(f"run --suite {name} --data-root {root} --set model.weights=tiny {flags} --format csv")
        assert outcome.code == 0, outcome.err
        return outcome

    return run


@pytest.mark.parametrize("name", FIGURES)
def test_a_shrunk_suite_runs_to_its_figure_and_is_no_reproduction(name, shrunk, monkeypatch):
    flags, plots = FIGURES[name]
    texts, save = [], Figure.savefig

    def watch(figure, *arguments, **options):
        save(figure, *arguments, **options)
        texts.append(" ".join(" ".join(each.get_text() for each in figure.findobj(Text)).split()))

    monkeypatch.setattr(Figure, "savefig", watch)
    shrunk(name, flags)
    files = {f"{name.replace('/', '-')}-{kind}.{suffix}" for kind in plots for suffix in ("png", "pdf")}
    assert {path.name for path in Path("results/plots").iterdir()} == files
    for text, words in zip(texts[::2], plots.values(), strict=True):
        assert words in text and "not a reproduction" in text and "model.weights=tiny" in text
        assert not any(gap in text for gap in ("no result", "no aligned", "not run", "Not run", "too few"))


@pytest.mark.parametrize("name", FIGURES)
def test_a_figure_has_no_published_numbers_and_says_so(name, cli):
    outcome = cli(f"report nowhere --suite {name} --published")
    assert outcome.code == 0 and "without numbers" in " ".join(outcome.out.split())


def test_a_cell_that_has_not_run_is_marked_in_the_figure(cli, monkeypatch):
    Path("mine.yaml").write_text(
        "include: demo\nsamples: 20\ndomains: fog\nmethods: [tent, tbn]\nseeds: [0, 1]\nbatch_size: [10, 5]\n"
        "report: {title: Mine, plot: means}"
    )
    saved = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: saved.append(figure))
    cli("run --suite mine.yaml --methods tbn --batch-size 10").rows()
    assert cli("report results --suite mine.yaml").code == 0
    (axes,) = saved[-1].axes
    shown = {name.get_text(): text.get_text() for name, text in zip(axes.get_yticklabels(), axes.texts, strict=True)}
    assert shown.pop("tent (not run)") == "-" and all("±" in text for text in shown.values()) and len(shown) == 2
    assert "Not run yet, and so not drawn: batch 5, source" in " ".join(saved[-1].get_supxlabel().split())


def cells(outcome, name):
    """The table's figures, which must have a place for each published one."""
    rows = list(csv.DictReader(io.StringIO(outcome.out)))
    table = {(row.get("section", ""), row["method"], column): text for row in rows for column, text in row.items()}
    assert all(float(table[each["section"], each["row"], each["column"]]) > 0 for each in published_figures(name))
    assert "Extrapolated" in rows[0]["caption"] and "not a reproduction" in rows[0]["caption"]
    return lambda *place: pytest.approx(float(table[place]), abs=1e-3)


def stored(**wanted):
    frame = pd.concat(map(pd.read_csv, Path("results").glob("*/results.csv")))
    return frame.loc[(frame[list(wanted)] == pd.Series(wanted)).all(axis=1)]


def test_table_1_multiplies_one_epoch(shrunk):
    cell = cells(shrunk("aws/table1", VITS), "aws/table1")
    for dataset, column, epochs in [("imagenet", "ImageNet", 300), ("cifar100", "CIFAR-100", 200)]:
        (epoch,) = stored(method="source_training", dataset=dataset).setup_seconds
        assert epoch == cell("", "Source training, one epoch", column)
        assert epoch * epochs == cell("", "Source training", column)
        heads = stored(head="prototype", dataset=dataset)
        few = heads[heads.protocol.str.contains('shots": 30')]
        assert (few.head_seconds + few.setup_seconds).item() == cell("", "Prototypes, 30-shot", column)


def test_table_11_adds_preparation_and_adaptation(shrunk):
    cell = cells(shrunk("aws/table11", f"{VITS} --samples 1"), "aws/table11")
    tent, training = stored(method="tent"), 300 * stored(method="source_training").setup_seconds.item()
    adaptation = (tent.ms_per_image * tent.samples).sum() / 1000
    assert len(tent) == 15 and adaptation == cell("Supervised", "tent", "Adaptation")
    assert training + tent.setup_seconds.max() + adaptation == cell("Supervised", "tent", "Total")


def test_source_training_steps_through_one_epoch_and_predicts_as_source(resnet, source, stream, monkeypatch):
    steps, step = [], torch.optim.AdamW.step
    monkeypatch.setattr(torch.optim.AdamW, "step", lambda optimizer: steps.append(step(optimizer)))
    method = ttabench.create("source_training", resnet, source=source, training_batch_size=16)
    assert len(steps) == 3 and torch.equal(method(stream[:4]), ttabench.create("source", resnet)(stream[:4]))
