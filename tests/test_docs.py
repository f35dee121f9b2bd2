"""The manual's examples run as they are printed."""

import re
from pathlib import Path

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
