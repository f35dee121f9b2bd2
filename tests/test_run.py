"""`ttabench run` and `ttabench.run`, from the flags to the stored rows."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import stored
from PIL import Image
from sklearn.metrics import accuracy_score

import ttabench
from ttabench.models.loading import load_model

SMALL = "run --samples 40 --batch-size 20 --domains fog,snow"
PLUGIN = """
import torch

class Plugin:
    def __init__(self, model, *, scale: float = 1.0):
        self.model, self.scale, self.calls, self.seen = model, scale, 0, []

    def __call__(self, images):
        self.calls += 1
        logits = self.model(images)
        {}
"""


def plugin(body):
    Path("plugin.py").write_text(PLUGIN.format(body))
    return "./plugin.py:Plugin"


def predictions(rows, folder="results"):
    (run,) = Path(folder).glob(f"*{rows.run.iloc[0]}")
    return [dict(np.load(file)) for file in sorted(run.glob("predictions/*.npz"))]


def test_the_demo(cli):
    outcome = cli("run --samples 100")
    rows = outcome.rows()
    means = rows.groupby("method").error.mean()
    assert len(rows) == 4 * 15 and (means[["tent", "membn", "aws"]] < means["source"] - 5).all()
    assert max(map(len, outcome.out.splitlines())) <= 80
    assert all(word in outcome.out for word in ("Gauss", "JPEG", "Gain", "generated", "continual", "reconstructed"))
    assert "error" in outcome.err and "left" in outcome.err
    assert cli("report results").out == outcome.out


def test_stored_errors_follow_from_stored_predictions(cli):
    rows = cli(f"{SMALL} --methods tent --batch-size 13").rows()
    tent = rows[rows.method == "tent"]
    for error, stretch in zip(tent.error, predictions(tent), strict=True):
        assert error == pytest.approx(100 - 100 * accuracy_score(stretch["label"], stretch["prediction"]))
        assert len(set(stretch["sample"])) == 40 and np.bincount(stretch["label"]).tolist() == [4] * 10
    provenance = json.loads(next(Path("results").glob("*tent*/provenance.json")).read_text())
    assert provenance["options"] == json.loads(tent.options.iloc[0]) and provenance["options"]["optimizer"] == "adam"
    assert provenance["hashes"].keys() >= {"weights", "sample_order", "method_source"}


def test_python_returns_the_files_rows():
    frame = ttabench.run(methods=["tent"], samples=20, domains=["fog"], seeds=[0, 1], options={"tent": {"lr": 1}})
    files = stored()
    assert list(frame.columns) == list(files.columns) and len(frame) == 4
    columns = ["run", "method", "options", "seed", "domain", "samples", "error", "status"]
    pd.testing.assert_frame_equal(frame[columns], files[columns], check_dtype=False)


class Negate:
    def __init__(self, model):
        self.model = model

    def __call__(self, images):
        return -self.model(images)


def test_python_takes_a_module_and_a_class():
    frame = ttabench.run(methods=[Negate], model=load_model("digits_cnn", None, {}), samples=20, domains="pixelate")
    assert frame.method.tolist() == ["source", "Negate"] and frame.error[0] < 20 and frame.error[1] == 100


def test_one_seed_gives_one_result(cli):
    command = f"{SMALL} --methods {plugin('return logits + 5 * torch.randn_like(logits)')}"
    first, second, other = (
        cli(f"{command} --out {out} --seeds {seed}").rows(out) for out, seed in [("a", 0), ("b", 0), ("c", 1)]
    )
    assert first[["run", "error"]].equals(second[["run", "error"]]) and not set(first.run) & set(other.run)
    orders = [
        predictions(rows, out)[0]["sample"].tolist() for rows, out in [(first, "a"), (first[2:], "a"), (other, "c")]
    ]
    assert orders[0] == orders[1] != orders[2] and sorted(orders[0]) == sorted(orders[2])


@pytest.mark.parametrize("method", ["tent+membn", "aws", "plugin"])
def test_a_domain_after_a_reset_equals_that_domain_alone(method, cli):
    method = plugin("return logits * self.calls + torch.randn_like(logits)") if method == "plugin" else method
    confidences = {}
    for name, flags in {"reset": "--setting single", "alone": "--domains snow", "continual": ""}.items():
        rows = cli(f"{SMALL} --methods {method} {flags} --out {name}").rows(name)
        confidences[name] = predictions(rows[rows.method != "source"], name)[-1]["confidence"].tolist()
    assert confidences["reset"] == confidences["alone"] != confidences["continual"]


def test_replaying_the_first_domain_scores_at_chance(cli):
    replay = plugin("self.seen.append(logits); return self.seen[0]")
    rows = cli(f"run --samples 200 --batch-size 200 --domains pixelate,zoom_blur --methods {replay}").rows()
    assert rows.error.iloc[-2] < 10 and rows.error.iloc[-1] > 80


@pytest.mark.parametrize("method", ["tent", "aws", "tent+membn"])
def test_divergence_is_no_result(method, cli):
    outcome = cli(f"{SMALL} --methods {method} --set {method}.lr=1e30")
    rows = outcome.rows().query("method != 'source'")
    assert set(rows.status) == {"diverged"} and rows.error.isna().all() and set(rows.diverged_at) == {2}
    assert [method, "div", "div", "div", "div"] in [line.split() for line in outcome.out.splitlines()]


@pytest.mark.parametrize(
    ("body", "message"),
    [("return logits if self.calls < 3 else 1 / 0", "ZeroDivisionError"), ("return logits[:, :2]", "shape [20, 10]")],
)
def test_a_failed_run_says_so_and_the_others_go_on(body, message, cli):
    outcome = cli(f"{SMALL} --methods {plugin(body)},tent --format csv")
    assert outcome.code == 1 and message in outcome.err and len(stored().query("method == 'tent'")) == 2
    assert message in next(Path("results").rglob("error.log")).read_text()
    assert next(row for row in outcome.out.splitlines() if "Plugin" in row).split(",")[3] in ("-", "fail")
    with pytest.raises(ttabench.RunsFailed, match="Plugin failed"):
        ttabench.run(methods="./plugin.py:Plugin", samples=40, batch_size=20, domains="fog,snow")


def test_a_truncated_image_is_named_and_finished_work_is_kept(cli, own_set):
    damaged = own_set / "night/dog/photo.jpg"
    Image.open(own_set / "night/dog/0.png").save(damaged, quality=100)
    damaged.write_bytes(damaged.read_bytes()[:-100])
    outcome = cli("run --data own --model models.py:oracle --methods source --format csv")
    assert outcome.code == 1 and "photo.jpg" in outcome.err and stored().domain.tolist() == ["day"]
    assert outcome.out.splitlines()[1].startswith("source,0.0,fail,")


def test_a_finished_run_is_reused_until_its_code_changes(cli):
    Path("helper_sign.py").write_text("SIGN = 1")
    command = f"{SMALL} --methods {plugin('from helper_sign import SIGN; print(1); return +SIGN * logits')}"
    first = cli(command)
    assert first.out.startswith("Error") and cli(command).rows().equals(first.rows()) and len(stored()) == 4
    plugin("from helper_sign import SIGN; print(1); return -SIGN * logits")
    assert cli(command).rows().run.nunique() == 3
    Path("helper_sign.py").write_text("SIGN = 2.0")
    subprocess.run([sys.executable, "-m", "ttabench", *command.split()], check=True, capture_output=True)
    assert stored().run.nunique() == 4
    assert "2 earlier run(s)" in cli("report results").out


def test_changed_data_is_a_new_run(cli, own_set):
    command = "run --data own --model models.py:oracle --methods source"
    assert cli(command).rows().error.tolist() == [0, 0]
    (own_set / "day/cat/0.png").write_bytes((own_set / "day/fox/0.png").read_bytes())
    assert cli(command).rows().error.tolist() == pytest.approx([0, 0, 100 / 12, 0])


def test_options_reach_the_right_methods(cli):
    rows = cli(
        "run --samples 10 --domains fog --methods tent,tent+membn,aws,Tent+TBN --batch-size 16",
        *["--set=tent.lr=1e-3,1", "--set=tent+membn.lr=0.5", "--set=tent+membn.membn.gamma=0.1"],
    ).rows()
    chosen = [(method, json.loads(options)) for method, options in zip(rows.method[1:], rows.options[1:], strict=True)]
    rates = [("tent", 1e-3), ("tent", 1), ("tent+membn", 0.5), ("aws", 2.5e-5), ("tent+tbn", 1e-3), ("tent+tbn", 1)]
    assert [(method, options["lr"]) for method, options in chosen] == rates and chosen[2][1]["gamma"] == 0.1


def test_bf16_is_another_protocol(cli):
    for precision in ("fp32", "bf16"):
        rows = cli(f"{SMALL} --methods tent,aws,tent+membn --precision {precision}").rows()
    errors = rows.groupby("precision").error.mean()
    assert rows.run.nunique() == 8 and abs(errors["fp32"] - errors["bf16"]) < 5
    assert "differ in precision" in cli("report results").out


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--methods tnet", ["'tnet'", "Did you mean 'tent'"]),
        ("--methods tent,tent", ["given twice"]),
        ("--suite imagenet-c", ["Did you mean 'imagenetc'"]),
        ("--suite absent.yaml", ["absent.yaml does not exist"]),
        ("--model resnet5", ["Did you mean 'resnet50'"]),
        ("--model timm:resnet5O", ["Unknown timm model"]),
        ("--model models.py", ["models.py:NAME"]),
        ("--model models.py:cnnn", ["Did you mean 'cnn'"]),
        ("--model models.py:cnn --set model.classes=1000", ["1,000 outputs", "10 classes"]),
        ("--model models.py:oracle --set model.classes=10 --methods membn", ["membn cannot run", "BatchNorm"]),
        ("--setting continuous", ["Did you mean 'continual'"]),
        ("--domains fog,snwo", ["Did you mean 'snow'"]),
        ("--severity 6", ["severity 6"]),
        ("--samples 0", ["--samples", "at least 1"]),
        ("--samples 2001", ["only 2,000"]),
        ("--batch-size 1.5", ["--batch-size", "whole number"]),
        ("--seeds -1", ["--seeds"]),
        ("--set tent.lrr=1", ["Did you mean 'lr'"]),
        ("--set tent.lr=fast", ["tent.lr", "a number"]),
        ("--set tent.lr=1 --set tent.lr=2", ["tent.lr=1,2"]),
        ("--set lr=1", ["OWNER.OPTION=VALUE"]),
        ("--set tnet.lr=1", ["Did you mean 'tent'"]),
        ("--methods tent --set aws.lr=1", ["aws is not being run"]),
        ("--set head.shots=3", ["--head prototype"]),
        ("--set images.crop=64", ["cannot be cropped"]),
        ("--device cuda:99", ["cuda:99 is not available"]),
        ("--checkpoint absent.pt", ["absent.pt does not exist"]),
        ("--source absent", ["absent does not exist"]),
        ("--data absent", ["--model"]),
        ("--data-root data", ["--suite imagenetc"]),
        ("--out models.py", ["Cannot write results"]),
        ("--colour red", ["--colour"]),
        ("--suite imagenetc", ["ttabench data fetch imagenetc", "ttabench data corrupt", "TTABENCH_DATA"]),
        ("--suite cifar10c --data-root d", ["ttabench data fetch cifar10c --data-root d"]),
    ],
)
def test_bad_input(flags, words, cli):
    cli(f"run {flags}").refused(*words)


def test_a_suites_own_method_that_does_not_fit_shows_na(cli):
    outcome = cli(f"{SMALL} --model models.py:oracle --set model.classes=10")
    assert set(outcome.rows().method) == {"source"}
    assert ["membn", "n/a", "n/a", "n/a", "n/a"] in [line.split() for line in outcome.out.splitlines()]


def test_a_method_that_needs_source_data(cli, own_set):
    Path("needy.py").write_text(
        "class Needy:\n"
        "    def __init__(self, model, *, source):\n"
        "        assert source[0][0].shape == (3, 16, 16) and len(source) == 12\n"
        "        self.model = model\n"
        "    def __call__(self, images): return self.model(images)\n"
    )
    command = "run --data own --model models.py:oracle --methods needy.py:Needy"
    cli(command).refused("needs clean source data", "--source")
    outcome = cli(f"{command} --source own/day")
    assert outcome.code == 0 and "needy.py:Needy *" in outcome.out and "* Uses source data" in outcome.out


def test_a_plugin_file_may_be_called_like_a_scope(cli):
    Path("model.py").write_text(
        "class Mine:\n"
        "    def __init__(self, model, scale: float = 1): self.model = model\n"
        "    def __call__(self, images): return self.model(images)\n"
    )
    line = "run --domains fog --samples 10 --methods model.py:Mine"
    cli(f"{line} --set model.py:Other.scale=2").refused("model.py:Other")
    assert '{"scale": 2.0}' in set(cli(f"{line} --set model.py:Mine.scale=2").rows()["options"])
