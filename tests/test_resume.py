"""An interrupted sweep goes on where it was, and ends as if nothing had happened."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import ordeal
import pytest
from conftest import stored

from ttabench import bookmarks

SMALL = "run --samples 12 --batch-size 5 --domains fog,snow,contrast --methods plugin.py:Plugin"
PLUGIN = """
import os, pathlib, random, numpy, torch

class Plugin:
    def __init__(self, model, *, scale: float = 1):
        self.model, self.drift, self.counters = model, torch.zeros(10), {{"calls": 0}}
        {}

    def __call__(self, images):
        with open("calls", "a") as file:
            file.write(".")
        if os.environ.get("STOP") == str(os.path.getsize("calls")):
            raise KeyboardInterrupt
        self.counters["calls"] += 1
        self.drift += torch.rand(10) * random.random() * numpy.random.rand()
        return self.model(images) + {}
"""


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    monkeypatch.setattr(bookmarks, "_ALLOWANCE", 1000)  # however busy the machine is


@pytest.fixture
def interrupt(cli, monkeypatch):
    """Stops a run of nine batches in its eighth, and returns what goes on with it."""

    def stop(flags="", extra="", shift="self.drift"):
        Path("plugin.py").write_text(PLUGIN.format(extra, shift))
        monkeypatch.setenv("STOP", "8")
        assert cli(f"{SMALL} {flags}").code == 130
        monkeypatch.delenv("STOP")

        def go_on():
            Path("calls").unlink()
            message, batches = cli(f"{SMALL} {flags}").err, Path("calls").stat().st_size
            assert cli(f"{SMALL} {flags} --out peace").code == 0
            assert ordeal.outcome("results") == ordeal.outcome("peace") and not any(Path().rglob("state.zip"))
            return batches, message

        return go_on

    return stop


@pytest.mark.parametrize("flags", ["", "--setting single"])
def test_only_the_domain_in_progress_is_lost(flags, interrupt):
    batches, message = interrupt(flags)()
    assert batches == 3 and "resumes after snow" in message


def test_a_run_stays_diverged(interrupt, cli, monkeypatch):
    Path("plugin.py").write_text(PLUGIN.format("", "self.drift / (self.counters['calls'] != 2)"))
    save = bookmarks.Bookmark.save
    with monkeypatch.context() as patch:
        patch.setattr(bookmarks.Bookmark, "save", lambda *a, **k: save(*a, **k) or sys.exit())
        assert cli(SMALL).code == 1
    assert "Plugin resumes" in cli(SMALL).err
    assert stored().query("method != 'source'").diverged_at.tolist() == [2, 2, 2]


@pytest.mark.parametrize(("flags", "batches"), [("", 9), ("--setting single", 3)])
def test_a_plugin_that_cannot_be_saved_starts_at_its_last_reset(flags, batches, interrupt):
    done, message = interrupt(flags, "self.numbers = iter(range(99))", "self.drift * next(self.numbers)")()
    assert done == batches and ("range_iterator" in message) == (not flags)


def flip_a_weight(file):
    with zipfile.ZipFile(file) as archive:
        raw = archive.read(archive.namelist()[-1])
    file.write_bytes(file.read_bytes().replace(raw, raw[::-1]))


class Bomb:
    def __reduce__(self):
        return os.mkdir, ("exploded",)


@pytest.mark.parametrize(
    "damage",
    [
        flip_a_weight,
        lambda file: file.write_bytes(file.read_bytes()[:-30]),
        lambda file: ordeal.torch.save(Bomb(), file),
    ],
)
def test_a_damaged_state_is_not_used(damage, interrupt):
    go_on = interrupt()
    damage(next(Path("results").rglob("state.zip")))
    batches, message = go_on()
    assert batches == 9 and "starts again" in message and not Path("exploded").exists()


def test_a_state_serves_no_other_run(interrupt, cli):
    interrupt()
    (state,) = Path("results").rglob("state.zip")
    assert "resumes" not in cli(f"{SMALL} --set Plugin.scale=2").err
    (other,) = set(Path("results").glob("*Plugin*")) - {state.parent}
    (other / "results.csv").unlink()
    state.rename(other / state.name)
    assert "another run's" in cli(f"{SMALL} --set Plugin.scale=2").err


def test_saving_that_would_cost_too_much_is_skipped(interrupt, monkeypatch):
    monkeypatch.setattr(bookmarks, "_ALLOWANCE", 0)
    monkeypatch.setattr(bookmarks, "_SHARE", 0)
    assert interrupt()()[0] == 9


def test_real_processes_are_killed_starved_of_disk_and_started_at_once():
    flags = "--methods rotta,cotta --set cotta.num_augmentations=1 --set rotta.update_every=6"
    flags += " --samples 10 --batch-size 5 --domains fog,snow,contrast,pixelate"
    command = [sys.executable, ordeal.__file__, "kills,disk,writers", "4,3,3", "ordeal", *flags.split()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0 and "resumed" in done.stdout, done.stderr
