"""Workers, shards and sweeps that share a folder all give what a serial sweep does."""

import os
import subprocess
import sys
import time
from pathlib import Path

import ordeal
import pytest
import torch
from conftest import stored
from hypothesis import given
from hypothesis import strategies as st

import ttabench
from ttabench.jobs import bench, claims
from ttabench.jobs.spread import Slurm
from ttabench.jobs.tasks import block

SMALL = "run --samples 12 --batch-size 6 --domains fog,snow"
PLUGINS = """
import os, pathlib, signal, time, torch

class Base:
    def __init__(self, model):
        self.model = model

class Crash(Base):
    def __call__(self, images):
        os.kill(os.getpid(), signal.SIGKILL)

class Threads(Base):
    def __call__(self, images):
        print("chatter")
        return self.model(images) * torch.get_num_threads()

class Greedy(Base):
    def __call__(self, images):
        return torch.empty(2**60, dtype=torch.uint8)

class Stuck(Base):
    def __call__(self, images):
        pathlib.Path("stuck").mkdir()
        time.sleep(300)
"""


@pytest.fixture(autouse=True)
def plugins():
    Path("p.py").write_text(PLUGINS)


@pytest.fixture
def other_threads():
    """Not the number that a new process would choose."""
    before = torch.get_num_threads()
    torch.set_num_threads(1 if before > 1 else 2)
    yield
    torch.set_num_threads(before)


def wait_for(condition, seconds=200):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_workers_give_the_serial_results_and_a_crash_ends_one_run(cli, other_threads):
    assert cli(f"{SMALL} --methods tent,p.py:Threads,aws --out serial").code == 0
    outcome = cli(f"{SMALL} --methods p.py:Crash,tent,p.py:Threads,aws --device cpu,cpu")
    (log,) = Path("results").rglob("error.log")
    assert outcome.code == 1 and "Crash failed" in outcome.err and str(log) in outcome.err
    assert "out of memory" in log.read_text() and "chatter" not in outcome.out
    assert cli("status").out.startswith("4 done, 0 running, 1 failed, 0 missing.\nfailed")
    log.parent.rename("crashed")
    assert ordeal.outcome("results") == ordeal.outcome("serial")


def test_workers_end_with_their_parent_and_leave_their_runs_free(cli):
    command = [sys.executable, "-m", "ttabench", *SMALL.split(), "--methods", "p.py:Stuck,tent", "--jobs", "1"]
    with subprocess.Popen(command) as parent:
        try:
            wait_for(lambda: Path("stuck").exists() or parent.poll() is not None)
            during = cli("status results").out
        finally:
            parent.kill()
    assert during.startswith("1 done, 1 running, 0 failed, 1 missing.") and "p.py:Stuck (digits_cnn" in during
    wait_for(lambda: cli("status").out.startswith("1 done, 0 running, 0 failed, 2 missing."), claims.PATIENCE / 2)


def test_after_a_device_fault_the_other_runs_go_to_a_new_process(monkeypatch):
    def broken(device):
        raise ttabench.InputError("device-side assert triggered")

    monkeypatch.setattr(bench, "choose_device", broken)
    with pytest.raises(ttabench.RunsFailed, match=r"Greedy failed \(.*batch 6, seed 0\): out of memory") as failure:
        ttabench.run(methods="p.py:Greedy,tent", samples=12, batch_size=6, domains="fog")
    assert stored().method.tolist() == ["source", "tent"] and len(str(failure.value).splitlines()) == 1


@pytest.mark.parametrize("shards", [[0, 1, 2], [3, 2, 1]])
def test_shards_cover_each_run_once(shards, cli):
    done = []
    for shard in shards:
        assert cli(f"{SMALL} --methods tbn --seeds 0,1 --shard {shard}/3").code == 0
        done.append(cli("status").out.partition(" ")[0])
    assert done == (["1", "2", "4"] if shards[0] == 0 else ["1", "3", "4"])
    assert "4 of 4 runs are already" in cli(f"{SMALL} --methods tbn --seeds 0,1").err


def test_a_shard_may_be_empty(cli):
    outcome = cli(f"{SMALL} --methods tbn --shard 0/50")
    assert outcome.code == 0 and "0 of the 2 runs" in outcome.err


@given(st.integers(0, 200), st.integers(1, 50))
def test_blocks_are_even_and_in_order(items, count):
    parts = [block(range(items), number, count) for number in range(count)]
    assert [item for part in parts for item in part] == list(range(items))
    assert max(map(len, parts)) - min(map(len, parts)) <= 1


def test_another_machines_run_is_waited_for_until_its_claim_lapses(cli, monkeypatch):
    assert cli(f"{SMALL} --methods tbn").code == 0
    (folder,) = Path("results").glob("*source*")
    (folder / "results.csv").unlink()
    (folder / ".claim@far@table@1@1").touch()
    assert "on far, process 1" in cli("status").out
    monkeypatch.setattr(bench, "claim", lambda folder: age(folder) or claims.claim(folder))

    def age(folder):
        for file in folder.glob(".claim@far*"):
            os.utime(file, (0, file.stat().st_mtime - 0.6 * claims.PATIENCE))

    outcome = cli(f"{SMALL} --methods tbn")
    assert "another process" in outcome.err and len(outcome.rows()) == 4 and not any(folder.glob(".*"))


def test_status_forgets_a_run_that_an_edit_has_replaced(cli):
    assert cli(f"{SMALL} --methods p.py:Greedy").code == 1
    Path("p.py").write_text(PLUGINS.replace("torch.empty(2**60, dtype=torch.uint8)", "self.model(images)"))
    assert cli(f"{SMALL} --methods p.py:Greedy").code == 0
    assert cli("status").out == "2 done, 0 running, 0 failed, 0 missing.\n"
    assert len(cli("status --all").out.splitlines()) == 3


def test_what_cannot_reach_a_worker_is_refused():
    class Local:
        def __init__(self, model): ...

    with pytest.raises(ttabench.InputError, match="top level of a file"):
        ttabench.run(methods=[Local], jobs=2)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("run --jobs 0", ["--jobs", "at least 1"]),
        ("run --jobs many", ["--jobs", "whole number"]),
        ("run --jobs 100000", ["limit is 1,000"]),
        ("run --jobs 1 --device cpu,cpu", ["devices unused"]),
        ("run --device cpu,cuda:99", ["cuda:99 is not available"]),
        ("run --device ,", ["--device"]),
        *[(f"run --shard={shard}", ["--shard takes i/n"]) for shard in ("3/2", "0/0", "-1/2", "/4", "1", "0.5/2")],
        ("run --partition gpu", ["Add --slurm"]),
        ("run --slurm --time-limit 2h", ["H:MM:SS"]),
        ("run --slurm --time-limit 1:30", ["3 minutes"]),
        ("run --slurm --gpus -1", ["gpus", "at least 0"]),
        ("run --slurm --sbatch time=10", ["--time-limit"]),
        ("run --slurm --sbatch =", ["option of sbatch"]),
        ("status", ["results does not exist"]),
        ("status .", ["No sweep"]),
    ],
)
def test_bad_input(line, words, cli):
    cli(line).refused(*words)


@pytest.mark.parametrize(
    ("text", "minutes"), [(90, 90), ("5:30", 6), ("2:00:00", 120), ("1-2", 1560), ("1-0:30", 1470), ("0-1:0:1", 61)]
)
def test_a_time_limit_is_read_as_sbatch_reads_it(text, minutes):
    assert Slurm.read({"time_limit": text}).time_limit == minutes
