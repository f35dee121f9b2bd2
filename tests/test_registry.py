import subprocess
import sys
import uuid
from pathlib import Path

import pytest
import torch

import ttabench
from ttabench import methods

SHARPEN = '''
from __future__ import annotations

class Sharpen:
    """Scale the logits."""

    def __init__(self, model: NotImportedHere, *, scale: float = 2.0) -> None:
        self.model, self.scale = model, scale

    def __call__(self, images):
        return self.scale * self.model(images)
'''


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Publishes entry points as an installed package would."""

    def publish(source, **groups):
        name = f"plugin_{uuid.uuid4().hex}"
        (info := tmp_path / "site" / f"{name}-1.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
        lines = [f"[ttabench.{group}]\n{entry.replace('=', f'={name}:')}\n" for group, entry in groups.items()]
        (info / "entry_points.txt").write_text("".join(lines))
        (tmp_path / "site" / f"{name}.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path / "site")
        return name

    return publish


@pytest.fixture
def methods_folder(tmp_path, monkeypatch):
    (folder := tmp_path / "methods").mkdir()
    monkeypatch.setattr(methods, "__path__", [*methods.__path__, str(folder)])
    return folder


def test_three_ways_to_plug_in(install, methods_folder, cli, resnet, stream):
    install(SHARPEN, methods="published=Sharpen")
    (methods_folder / "dropped_in.py").write_text(SHARPEN)
    Path("c++").mkdir()
    Path("c++/mine.py").write_text(SHARPEN)
    for name in ("published", "dropped_in", "./c++/mine.py:Sharpen"):
        torch.testing.assert_close(ttabench.create(name, resnet, scale="3")(stream[:2]), 3 * resnet(stream[:2]))
    listing = cli("list methods").out
    assert "dropped_in Scale the logits." in " ".join(listing.split()) and "published" in listing


@pytest.mark.parametrize("owner", ["Sharpen", "mine.py:Sharpen", "./mine.py:Sharpen"])
def test_options_reach_a_method_in_a_file(owner, cli):
    Path("mine.py").write_text(SHARPEN)
    rows = cli(f"run --samples 10 --domains fog --methods ./mine.py:Sharpen --set {owner}.scale=-1").rows()
    assert rows.options.tolist() == ["{}", '{"scale": -1.0}']


def test_a_broken_plugin_is_named_and_the_others_work(install, methods_folder, cli):
    install("import absent_library", methods="needy=Method")
    (methods_folder / "garbled.py").write_text("class (:")
    listing = cli("list methods")
    assert listing.code == 0 and "tent" in listing.out and "garbled" in listing.err
    cli("run --methods needy").refused("'needy'", "absent_library")
    cli("run --methods garbled").refused("'garbled'", "SyntaxError")
    assert cli("run --methods tent --samples 10 --domains fog").code == 0


def test_two_plugins_with_one_name(install, cli):
    package = install(SHARPEN, methods="tent=Sharpen")
    cli("run --methods tent").refused("methods/tent.py", package)
    for folder in "ab":
        Path(folder).mkdir()
        Path(folder, "mine.py").write_text(SHARPEN)
    cli("run --methods a/mine.py:Sharpen,b/mine.py:Sharpen").refused("a/mine.py", "b/mine.py")


def test_datasets_models_streams_and_suites_plug_in(install, cli):
    Path("theirs.yaml").write_text("dataset: shades\nmodel: reader\nsetting: blended\nmethods: source")
    source = """
import numpy as np
from models import oracle
from ttabench.data import Classes, DomainSet, ImageArray
from ttabench.streams import Stretch

SUITE = "theirs.yaml"

def shades(root):
    def load(domain, severity):
        levels = np.uint8([0, 20, 40 if domain == "right" else 0])
        pixels = np.zeros((3, 8, 8, 3), np.uint8) + levels[:, None, None, None]
        return ImageArray(np.arange(3), np.arange(3), pixels)
    return DomainSet(domains=("right", "wrong"), load=load, classes=Classes(3))

def blended(domains, seed):
    yield Stretch(np.array([0, 1, 1, 0, 1, 0]), np.array([0, 0, 1, 1, 2, 2]))
""".replace("from models import oracle", Path("models.py").read_text())
    install(source, datasets="shades=shades", models="reader=oracle", streams="blended=blended", suites="theirs=SUITE")
    rows = cli("run --suite theirs").rows()
    assert rows.domain.tolist() == ["right", "wrong"] and rows.error.tolist() == pytest.approx([0, 100 / 3])


@pytest.mark.parametrize(
    ("command", "word"),
    [
        ("--help", "report"),
        ("list methods", "membn"),
        ("list suites", "cifar100c"),
        ("list models", "vit_b16"),
        ("list datasets", "imagenetc"),
        ("list settings", "continual"),
    ],
)
def test_help_and_list_import_nothing_heavy(command, word):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "ttabench", *command.split()],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert word in done.stdout and "ttabench.cli" in imported and not imported & {"torch", "pandas", "numpy"}
