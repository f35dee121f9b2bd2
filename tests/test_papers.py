"""The suites of the papers' tables: that each runs, and that published figures meet only their own protocol."""

import csv
import gc
import io
import json
import re
from importlib import import_module
from pathlib import Path

import miniatures
import pytest

from ttabench.manifest import describe
from ttabench.registry import SUITES
from ttabench.report.model import SHORT
from ttabench.report.published import published_figures
from ttabench.results import write_rows
from ttabench.storage import digest
from ttabench.suite.cells import cells
from ttabench.suite.loading import load_suite
from ttabench.suite.names import method_name

PUBLISHED = [entry.name for (entry,) in SUITES.entries().values() if published_figures(entry.name)]
SCORED = [name for name in PUBLISHED if load_suite(name, {}).report.layout != "timing"]

# Where a suite has four models, most tests run the supervised one and DINO.
VITS = " ".join(f"--set {name}=32" for name in ("model.size", "images.resize", "images.crop", "images.upsample"))
VITS += " --set images.source_resize=32 --set images.source_crop=32"
ROWS = " ".join(f"--set {name}.num_augmentations=2" for name in ("cotta", "petal", "vida", "continual_mae"))
TTN = "--set ttn.post_epochs=1 --set ttn.prior_samples=2"
SHRUNK = {
    "aws/clean": "",
    "aws/table3": f"--domains fog {ROWS}",
    "aws/table4": f"--domains fog {ROWS} --model vit_b16_cifar10,vit_b16_cifar100,vit_b16_dino",
    "aws/table6": "--domains fog,snow",
    "aws/table8": "--model vit_b16,vit_b16_dino --set cotta.num_augmentations=2 --set foa.population=3 "
    "--set foa.source_size=4",
    "aws/table9": "--domains fog --model vit_b16_cifar10,vit_b16_dino",
    "aws/table10": "--domains fog --model vit_b16,vit_b16_dino",
    "aws/table12": f"--domains fog {ROWS} --model vit_b16_cifar10,vit_b16_dino",
    "aws/table13": f"--domains fog {ROWS} --model vit_b16_cifar100,vit_b16_dino",
    "membn/tableS3": "--domains fog --set setting.sampler=rotta",
    "membn/tableS5": "",
    "membn/tableS6": "",
    "membn/tableS9": f"--domains fog {TTN}",
    "membn/tableS10": f"--set data.height=32 {TTN}",
}


def tables(outcome):
    """Each table of the CSV output, as its cells by kind, section, row and column."""
    assert outcome.code == 0, outcome.err
    return [
        {
            (row.get("kind", "measured"), row.get("section", ""), row["method"], column): text
            for row in csv.DictReader(io.StringIO(block))
            for column, text in row.items()
        }
        for block in outcome.out.strip().split("\n\n")
    ]


def places(name):
    return {(each["section"], each["row"], each["column"]): each["value"] for each in published_figures(name)}


def caption(table):
    return next(text for (*_, column), text in table.items() if column == "caption")


def test_every_table_of_both_papers_has_its_suite():
    aws = [1, 3, 4, "5a", "5b", "5c", *range(6, 14)]
    assert set(PUBLISHED) == {"aws/clean", *(f"aws/table{n}" for n in aws), *(f"membn/tableS{n}" for n in range(1, 14))}
    counts = [sum(len(published_figures(n)) for n in PUBLISHED if n.startswith(p)) for p in ("aws/table", "membn/")]
    assert counts == [2047, 527]


@pytest.mark.parametrize("name", PUBLISHED)
def test_with_no_results_the_published_table_stands_alone(name, cli):
    (table,) = tables(cli(f"report nowhere --suite {name} --published --format csv"))
    assert {kind for kind, *_ in table} == {"published"}
    assert "none of these figures was measured here" in caption(table)
    for place, value in places(name).items():
        shown = table["published", *place]
        assert float(shown) == float(value) if value else shown == "n/a"


@pytest.fixture(scope="session")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("miniatures")


@pytest.fixture
def quick(root, monkeypatch):
    """Prototypes are built once, and the collection before each run has only that run's objects to look at."""
    monkeypatch.setenv("TTABENCH_CACHE", str(root / "cache"))
    import_module("ttabench.models.tiny"), import_module("torch._dynamo")
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.mark.parametrize("name", SCORED)
def test_a_shrunk_suite_runs_to_its_table_and_is_no_reproduction(name, root, quick, cli):
    for leaf in load_suite(name, {}).leaves:
        miniatures.build(leaf.dataset, root, images=4)
    flags = f"{SHRUNK.get(name, '--domains fog')} {VITS if name.startswith('aws') else '--batch-size 2'}"
    flags += " --samples 2 --set model.weights=tiny"
    ran = cli(f"run --suite {name} --data-root {root} --out {root}/results {flags} --format csv")
    ours, theirs = tables(cli(f"report {root}/results --suite {name} --published --format csv"))
    assert tables(ran) == [ours] and "not a reproduction: " in caption(ours) and "are not compared" in caption(theirs)
    assert {kind for kind, *_ in ours} == {"measured"} and {kind for kind, *_ in theirs} == {"published"}
    rows = {(section, re.sub(r" (num_aug|popul|post_|prior_).*", "", row)): row for _, section, row, _ in ours}
    printed = {place: value for place, value in places(name).items() if value and place[0] in dict(rows.keys())}
    assert printed
    for section, row, column in printed:
        assert re.fullmatch(r"-?[\d.]+", ours.get(("measured", section, rows[section, row], column), "0"))


def fabricate(name, error=lambda cell: 50.0, flags=None, when="2030", **columns):
    """Store results as if the suite had run in full, on the official sets."""
    entries = []
    for cell in cells(load_suite(name, flags or {})):
        run = digest(cell.request, cell.seed, columns)[:16]
        shared = {"format": 1, "run": run, "suite": name, "origin": "official", "model_hash": "a", "data_hash": "a"}
        shared |= {"method": method_name(cell.method), "seed": cell.seed, "batch_size": cell.batch_size}
        shared |= {"dataset": cell.suite.dataset, "model": cell.model, "setting": cell.setting} | columns
        entries.append({"run": run, "folder": run, "obstacle": "", "columns": shared, "cells": [describe(cell)]})
        domains = cell.suite.domains or (list(SHORT) if cell.severity else ["all"])
        score = {"error": error(cell), "miou": error(cell) if name.endswith("S10") else None, "rows": len(domains)}
        frozen = 10 if cell.setting == "unseen" else len(domains)
        rows = [shared | score | {"position": n, "domain": d, "frozen": n >= frozen} for n, d in enumerate(domains)]
        if error(cell) is not None:
            write_rows(Path("results", run), rows)
    Path("results/suites").mkdir(parents=True, exist_ok=True)
    content = {"format": 1, "suite": name, "planned": when, "runs": entries}
    Path(f"results/suites/{digest(content)}.cells.json").write_text(json.dumps(content))


def report(cli, name):
    return tables(cli(f"report results --suite {name} --published --format csv"))


@pytest.mark.parametrize("name", SCORED)
def test_each_published_figure_meets_its_own_cell(name, cli):
    fabricate(name)
    (table,) = report(cli, name)
    assert "not a reproduction" not in caption(table)
    for place, value in places(name).items():
        if value and place[2] != "Clean accuracy":
            ours = 0 if "gain" in place[2].lower() else 50
            shown = [float(table[kind, *place]) for kind in ("measured", "published", "difference")]
            assert shown == pytest.approx([ours, float(value), ours - float(value)])


def test_a_table_is_filled_by_the_runs_of_another(cli):
    fabricate("aws/table12", lambda cell: 30.0 if cell.method == "aws" else 40.0)
    (table,) = report(cli, "aws/table4")
    assert [table["measured", "DINO", "aws 30-shot", f"CIFAR-10-C{end}"] for end in ("", " gain")] == ["30.0", "10.0"]
    assert table["measured", "DINO", "aws", "CIFAR-100-C"] == "-"
    assert [table["measured", section, "aws", "marks"] for section in ("Supervised", "DINO")] == ["", "†"]


def rate_error(cell):
    """The best rate is 1e-5 at batch 64, and 1e-7 below."""
    best = "1e-5" if cell.batch_size == 64 else "1e-7"
    return 20.0 if cell.options.get("tent+membn.lr") == best else 50.0


def test_a_searched_rate_is_chosen_for_each_batch_size_and_marked(cli):
    fabricate("membn/tableS6", rate_error)
    (table,) = report(cli, "membn/tableS6")
    assert [table["measured", "", "tent+membn", column] for column in ("64", "1", "marks")] == ["20.0", "20.0", "†"]
    assert "lr=1e-5 at 64, lr=1e-7 at 16" in caption(table) and table["measured", "", "tent", "marks"] == ""


def test_an_unfinished_search_has_no_result(cli):
    fabricate("membn/tableS6", lambda cell: None if cell.options.get("tent+membn.lr") == "1e-6" else rate_error(cell))
    (table,) = report(cli, "membn/tableS6")
    assert table["measured", "", "tent+membn", "64"] == table["measured", "", "tent+membn", "Mean"] == "-"


def test_the_four_pacs_runs_make_one_figure(cli):
    fabricate("membn/tableS5", lambda cell: 90.0 if cell.suite.domains == ["photo"] else 10.0)
    assert report(cli, "membn/tableS5")[0]["measured", "", "tent", "16"] == "30.0"


@pytest.mark.parametrize(
    ("flags", "columns", "words"),
    [
        ({"samples": 100}, {}, "samples 100"),
        ({"model": "resnet50_gn"}, {}, "model resnet50_gn"),
        ({"batch_size": "64,8"}, {}, "batch size 64,8"),
        ({"precision": "bf16"}, {}, "precision bf16"),
        ({"options": {"setting.shuffle": "false"}}, {}, "setting.shuffle=false"),
        ({}, {"origin": "generated"}, "generated data"),
    ],
)
def test_another_protocol_is_never_compared(flags, columns, words, cli):
    fabricate("membn/tableS6", flags=flags, **columns)
    shown = report(cli, "membn/tableS6")
    (other,) = [table for table in shown if f"not a reproduction: {words}." in caption(table)]
    assert {kind for kind, *_ in other} == {"measured"}
    assert not any(
        text for table in shown for (kind, *_, column), text in table.items() if (kind, column) == ("difference", "8")
    )
    assert len(shown) == 2


def test_an_overridden_method_gets_a_row_of_its_own(cli):
    fabricate("membn/tableS6", flags={"options": {"tent.lr": "0.5"}})
    (table,) = report(cli, "membn/tableS6")
    assert (table["measured", "", "tent lr=0.5", "64"], table["measured", "", "tent", "64"]) == ("50.0", "-")
    assert {row for kind, _, row, _ in table if kind == "difference"} == {"source"}
    assert "not a reproduction: tent lr=0.5, tent+membn lr=0.5" in caption(table)


def test_picking_some_of_a_suites_cells_is_still_its_protocol(cli):
    fabricate("membn/tableS1", flags={"batch_size": 16, "seeds": "3,4"})
    (table,) = report(cli, "membn/tableS1")
    assert (table["difference", "", "eta", "16"], table["measured", "", "eta", "Mean"]) == ("-6.37", "-")


def test_cells_run_on_earlier_weights_are_left_out(cli):
    fabricate("membn/tableS11")
    fabricate("membn/tableS11", flags={"methods": "membn"}, when="2031", model_hash="b")
    (table,) = report(cli, "membn/tableS11")
    assert [table["measured", "", row, "Mean"] for row in ("membn", "online_mle")] == ["50.0", "-"]
    assert "Left out: 18 earlier run(s)" in caption(table)


def test_a_suite_built_on_a_papers_is_not_that_papers(cli):
    Path("mine.yaml").write_text("include: membn/tableS6\nsamples: 100")
    fabricate("mine.yaml", suite="mine")
    assert not load_suite("mine.yaml", {}).report.title
    assert "--published needs the suite of a paper" in cli("report results --suite mine.yaml --published").err


def test_the_docs_map_every_table_and_figure():
    page = (Path(__file__).parents[1] / "docs/papers.md").read_text(encoding="utf-8")
    assert not [
        entry.name for (entry,) in SUITES.entries().values() if "/" in entry.name and f"`{entry.name}`" not in page
    ]


def test_runs_of_an_earlier_version_of_a_suite_are_no_reproduction(cli):
    fabricate("membn/tableS11")
    (manifest,) = Path("results/suites").iterdir()
    manifest.write_text(manifest.read_text().replace('"severity": 5', '"severity": 4'))
    ours, theirs = report(cli, "membn/tableS11")
    assert "another version of the suite" in caption(ours) and {kind for kind, *_ in theirs} == {"published"}
