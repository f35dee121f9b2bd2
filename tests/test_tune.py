import json
from pathlib import Path

import pytest
import yaml
from conftest import stored

from ttabench.data.corruptions import HELD_OUT

DEMO = "tune --samples 10 --domains fog"
OWN = "tune --data own --model models.py:oracle --methods mine.py:Lucky"
# Lucky errs on a share of the images that each test can work out from its options and the seed.
PLUGIN = """
import torch

class Lucky:
    def __init__(self, model, *, first: int = 0, second: int = 0, lr: float = 1.0):
        self.model, self.lr, self.wrong = model, lr, second if torch.initial_seed() else first

    def __call__(self, images):
        if self.lr < 0:
            raise RuntimeError("negative")
        logits = self.model(images).detach()
        logits[: self.wrong] = logits[: self.wrong].roll(1, 1)
        return logits * (1 if self.lr < 100 else torch.nan)

class Picky:
    def __init__(self, model, *, kind: str = "even"):
        self.lucky = Lucky(model, **{"even": dict(first=2, second=2), "gamble": dict(first=0, second=6)}[kind])

    def __call__(self, images):
        return self.lucky(images)
"""


@pytest.fixture(autouse=True)
def plugin(own_set):
    Path("mine.py").write_text(PLUGIN)


def winners(outcome, name, code=0):
    assert outcome.code == code, outcome.err
    return yaml.safe_load(Path(f"results/{name}.yaml").read_text())


def candidates(method):
    rows = stored("results/.search")
    return [json.loads(options) for options in rows[rows.method == method].options.unique()]


def test_held_out_selection_never_meets_the_test_stream_and_is_no_result(cli):
    suite = winners(cli(f"{DEMO} --methods tent,rpl,membn --budget 3"), "demo-held-out")
    search = stored("results/.search")
    assert set(search.domain) == set(HELD_OUT) and suite["selection"] == "held-out"
    assert [len(candidates(method)) for method in ("tent", "rpl", "membn")] == [3, 3, 1]
    assert [each["lr"] for each in candidates("tent")] == [1e-4, 1e-3, 1e-2]
    report = cli("report results")
    assert report.code == 2 and not report.out

    assert cli("run --suite results/demo-held-out.yaml").code == 0
    rows = stored().query("domain == 'fog'").set_index("method")
    assert set(rows.index) == {"source", "tent", "rpl", "membn"} and set(rows.selection) == {"held-out"}
    means = search[search.method == "tent"].groupby("options").error.mean()
    assert means[rows.options["tent"]] == means.min() and set(rows.samples) == {10}
    assert "Speck" not in cli("report results").out


def test_the_mean_over_seeds_decides(cli):
    command = "tune --data own --model models.py:oracle --methods mine.py:Picky --select test"
    for seeds, kind in {"0": "gamble", "0,1": "even"}.items():
        outcome = cli(f"{command} --set Picky.kind=gamble,even --seeds {seeds}")
        assert winners(outcome, "folder-test")["options"] == {"mine.py:Picky.kind": kind}
    assert "TEST stream" in outcome.out and "25.00 ± 35.36" in outcome.out


def test_winners_run_from_anywhere_and_test_selection_is_marked(cli, monkeypatch):
    assert cli(f"{OWN} --select test --set Lucky.first=3,1,2 --save saved/best.yaml").code == 0
    monkeypatch.chdir("saved")
    outcome = cli("run --suite best.yaml")
    rows = outcome.rows().query("method != 'source'")
    assert rows.error.tolist() == pytest.approx([100 / 12] * 2) and set(rows.selection) == {"test"}
    assert "test stream" in " ".join(outcome.out.split())


@pytest.mark.parametrize(("rates", "code", "fault"), [("1000,1", 0, "diverged"), ("-1,1", 1, "failed")])
def test_a_candidate_that_diverges_or_fails_never_wins(rates, code, fault, cli):
    outcome = cli(f"{OWN} --held-out night --set Lucky.first=12 --set Lucky.lr={rates}")
    suite = winners(outcome, "folder-held-out", code)
    assert suite["options"]["mine.py:Lucky.lr"] == "1" and suite["domains"] == ["day"] and fault in outcome.out
    assert set(stored("results/.search").domain) == {"night"}


def test_a_rate_that_was_picked_on_the_test_stream_stays_marked_until_it_is_searched_again(cli):
    Path("paper.yaml").write_text("include: folder\nselection: test\noptions: {'mine.py:Lucky.lr': 2}")
    for flags, selection in {"--set Lucky.first=0,1": "test", "--budget 2": "held-out"}.items():
        outcome = cli(f"{OWN} --suite paper.yaml --held-out night {flags}")
        assert winners(outcome, "paper-held-out")["selection"] == selection


def test_without_a_sound_candidate_nothing_is_written(cli):
    outcome = cli(f"{OWN} --select test --set Lucky.lr=1e3,1e4")
    assert outcome.code == 1 and "Every candidate" in outcome.err and not list(Path("results").glob("*.yaml"))


def test_grids_are_drawn_down_to_the_budget_and_a_fixed_rate_stays(cli):
    grids = "--set tent.lr=1e-3,1e-2,0.1 --set membn.gamma=0.1,0.2,0.3,0.4 --set rpl.lr=0.5"
    assert cli(f"{DEMO} --methods tent,membn,rpl,shot --select test --budget 2 {grids}").code == 0
    assert [len(candidates(method)) for method in ("tent", "membn", "shot")] == [2, 2, 2]
    assert [each["lr"] for each in candidates("rpl")] == [0.5]


def test_each_batch_size_has_its_own_winners_and_they_reach_no_other_method(cli):
    flags = "--methods tent,tent+membn --batch-size 5,10 --select test --set tent+membn.gamma=0.1,0.9"
    assert len(winners(cli(f"{DEMO} {flags}"), "demo-test")["parts"]) == 2
    assert cli("run --suite results/demo-test.yaml --out final").code == 0
    search, final = stored("results/.search"), stored("final")
    assert len(final) == 6 and set(final.run) < set(search.run)
    assert (
        final.error.tolist()
        == search.groupby(["batch_size", "method"])
        .error.min()[list(zip(final.batch_size, final.method, strict=True))]
        .tolist()
    )


def test_shards_select_only_when_all_are_done(cli):
    command = f"{OWN} --select test --set Lucky.first=1,2,0"
    first = cli(f"{command} --shard 1/2")
    assert (first.code, first.out) == (0, "") and not list(Path("results").glob("*.yaml"))
    assert winners(cli(f"{command} --shard 2/2"), "folder-test")["options"]["mine.py:Lucky.first"] == "0"


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (OWN, ["no held-out corruptions", "--held-out", "--select test"]),
        (f"{OWN} --held-out day,night", ["leaves no domain"]),
        (f"{OWN} --held-out nihgt", ["Did you mean 'night'"]),
        (f"{OWN} --held-out day --domains dya", ["Did you mean 'day'"]),
        (f"{OWN} --held-out night --select test", ["either"]),
        ("tune --domains fog,Spatter", ["both held out and tested on: Spatter"]),
        (f"{DEMO} --methods tent,rpl --set tent.lr=1,2 --set rpl.lr=1,2,3", ["tent has 2, rpl has 3", "--budget 2"]),
        (f"{DEMO} --set tent.lr=1,2 --budget 3", ["tent has 2"]),
        (f"{DEMO} --budget 1", ["from 2"]),
        (f"{DEMO} --methods tbn", ["nothing to search"]),
        (f"{DEMO} --methods tent --set rpl.lr=1,2", ["reaches nothing"]),
        (f"{DEMO} --methods tent,vida", ["vida cannot run"]),
        (f"{DEMO} --save models.py", [".yaml"]),
        (f"{DEMO} --save models.py/best.yaml", ["cannot be saved"]),
    ],
)
def test_refusals(command, words, cli):
    cli(command).refused(*words)


def test_the_user_s_own_suite_is_not_replaced(cli):
    Path("mine.yaml").write_text("include: demo")
    cli("tune --suite mine.yaml --save mine.yaml").refused("tune did not write it")
    assert Path("mine.yaml").read_text() == "include: demo"
