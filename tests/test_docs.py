"""The manual's examples run as they are printed."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torchvision.models import resnet18

from ttabench.testing import assert_conforms

ROOT = Path(__file__).parents[1]


def save_example(page, containing, name):
    blocks = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)
    Path(name).write_text(next(block for block in blocks if containing in block), encoding="utf-8")


@pytest.mark.parametrize(("name", "method"), [("Sharpen", "mine.py:Sharpen"), ("Halfway", "tent+mine.py:Halfway")])
def test_the_plugins(name, method):
    save_example("writing-a-method.md", f"class {name}", "mine.py")
    assert_conforms(method)


def test_the_model_and_the_stream(cli):
    save_example("models.md", "def build", "mine.py")
    save_example("suites.md", "def by_class", "order.py")
    torch.save(resnet18(num_classes=10).state_dict(), "weights.pt")
    flags = "--model mine.py:build --checkpoint weights.pt --setting order.py:by_class --methods source"
    rows = cli(f"run --samples 10 --domains fog {flags}").rows()
    assert (rows.images[0], rows.setting[0]) == ("upsampled to 224", "order.py:by_class")


def test_the_suite(cli):
    save_example("suites.md", "include: cifar10c", "mine.yaml")
    Path("mine.yaml").write_text(Path("mine.yaml").read_text().replace("cifar10c", "demo"))
    assert len(cli("run --suite mine.yaml --samples 4 --domains fog").rows()) == 4 * 3 * 3


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md"), *ROOT.glob("results/*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_example_package_conforms():
    assert_conforms(f"{ROOT}/examples/plugin/ttabench_mirror.py:Mirror")


@pytest.mark.parametrize(
    "page", sorted(set(ROOT.glob("results/*.md")) - {ROOT / "results/README.md"}), ids=lambda p: p.stem
)
def test_a_measured_table_is_what_its_command_prints(page, cli, monkeypatch):
    command, table = page.read_text(encoding="utf-8").split("\n\n", 1)
    monkeypatch.chdir(ROOT)
    assert cli(command.strip("`").removeprefix("ttabench ")).out == table


def test_the_interval_over_images_is_that_of_the_paired_differences(cli):
    Path("two.yaml").write_text("include: demo\ndomains: [fog, snow]\nsamples: 50\nmethods: tbn\nreport: {title: Two}")
    cli("run --suite two.yaml").rows()
    wrong = {"tbn": [], "source": []}
    for name, domains in wrong.items():
        for stored in map(np.load, Path("results").glob(f"*-{name}-*/predictions/*.npz")):
            domains.append((stored["label"] != stored["prediction"])[stored["sample"].argsort()])
    gaps = 100 * (np.mean(wrong["tbn"], 0) - np.mean(wrong["source"], 0))
    margin = 2.0096 * gaps.std(ddof=1) / 50**0.5
    command = [sys.executable, ROOT / "scripts/image_intervals.py", "results", "two.yaml", "source"]
    *_, images, difference, low, high = subprocess.check_output(command, text=True).split()
    expected = [50, gaps.mean(), gaps.mean() - margin, gaps.mean() + margin]
    assert [float(each) for each in (images, difference, low, high)] == pytest.approx(expected, abs=0.01)
