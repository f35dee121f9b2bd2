"""`--slurm`, on stand-in commands, or on a real Slurm: scripts/with_slurm.sh pytest tests/test_slurm.py"""

import os
import shlex
import sys
from pathlib import Path

import ordeal
import pytest

SMALL = "run --samples 12 --batch-size 6 --domains fog,snow,contrast"
IS_REAL = "ClusterName=test" in Path(os.environ.get("SLURM_CONF", os.devnull)).read_text()

# In the second domain, and only once, it has its own job pre-empted.
PLUGIN = """
import os, subprocess, time, torch

class Ousted:
    def __init__(self, model):
        self.model, self.calls = model, 0

    def __call__(self, images):
        self.calls += 1
        if self.calls == 3 and "SLURM_JOB_ID" in os.environ and not os.path.exists("ousted"):
            os.mkdir("ousted")
            subprocess.run(os.environ["OUST"], shell=True, check=True)
            time.sleep(300)
        return self.model(images) + self.calls * torch.rand(10)
"""
# Each job runs in a session of its own, and again if it asks to be requeued.
STAND_INS = {
    "sbatch": """
        cp "$1" submitted.sh
        last=$(sed -n 's/^#SBATCH --array=0-\\([0-9]*\\).*/\\1/p' "$1")
        for task in $(seq 0 "${last:-0}"); do
            export SLURM_JOB_ID=7 && [ -n "$last" ] && export SLURM_ARRAY_JOB_ID=7 SLURM_ARRAY_TASK_ID=$task
            [ -n "$REFUSE" ] || { bash submitted.sh; rm requeue && bash submitted.sh; }
            touch ended-$task
        done >>log 2>&1 &
        echo Submitted batch job 7""",
    "srun": 'while [ "$2" != -u ]; do shift; done; exec setsid --wait "$@"',
    "scontrol": "touch requeue",
    "sacct": """
        [ -e ended-0 ] && state=${REFUSE:-COMPLETED} || state=RUNNING
        printf '%s\\n' 'JobID|State|NodeList' "7|$state|here" "7_[0-9]|$state|here"
    """,
}


@pytest.fixture
def stand_ins(monkeypatch):
    from submitit.slurm.slurm import SlurmJob

    Path("bin").mkdir()
    for name, script in STAND_INS.items():
        Path("bin", name).write_text(f"#!/bin/bash\n{script}\n")
        Path("bin", name).chmod(0o755)
    monkeypatch.setenv("PATH", str(Path("bin").absolute()), prepend=os.pathsep)
    monkeypatch.setenv("OUST", "trap '' TERM USR2; kill -TERM 0; kill -USR2 0")
    monkeypatch.setattr(SlurmJob, "watcher", type(SlurmJob.watcher)())


def survives_preemption(cli, flags):
    Path("p.py").write_text(PLUGIN)
    serial = cli(f"{SMALL} --methods p.py:Ousted,tent --out serial")
    outcome = cli(f"{SMALL} --methods p.py:Ousted,tent --slurm --device cpu {flags}")
    assert outcome.code == 0 and outcome.out == serial.out, outcome.err
    # Where there are many cores, a job has fewer threads than this process. The rounding may then differ.
    assert ordeal.outcome("results")[:2] == ordeal.outcome("serial")[:2]
    logs = [file.read_text() for file in [*Path().glob("log"), *Path("results/slurm").glob("*.out")]]
    assert "Ousted resumes after fog" in "".join(logs)
    assert "Submitted" not in cli(f"{SMALL} --methods p.py:Ousted,tent --slurm --device cpu").err


def test_a_job_that_is_preempted_resumes(cli, stand_ins):
    survives_preemption(cli, "--jobs 1")


@pytest.mark.skipif(not IS_REAL, reason="needs scripts/with_slurm.sh")
def test_a_real_slurm(cli, monkeypatch):
    urgent = "sbatch --partition high --cpus-per-task 2 --output /dev/null --wrap 'sleep 1'"
    monkeypatch.setenv("OUST", f"env -i PATH=$PATH SLURM_CONF=$SLURM_CONF {urgent}")
    survives_preemption(cli, "--jobs 2 --partition low --time-limit 1:00:00")
    outcome = cli(f"{SMALL} --slurm --device cpu --partition absent --out elsewhere")
    assert outcome.code == 2 and "partition" in outcome.err


def test_jobs_ask_for_what_was_given_and_one_that_dies_fails_its_runs(cli, stand_ins, monkeypatch):
    monkeypatch.setenv("REFUSE", "OUT_OF_MEMORY")
    monkeypatch.setattr("submitit.core.core.Job._results_timeout_s", 0)
    flags = "--partition big --gpus 2 --time-limit 1-0 --sbatch mem=32G --sbatch exclusive --sbatch cpus-per-task=3"
    outcome = cli(f"{SMALL} --methods tent,aws --slurm --jobs 2 {flags}", "--sbatch", "comment=a; b")
    assert outcome.code == 1 and "aws failed" in outcome.err and "7_1 ended as OUT_OF_MEMORY" in outcome.err
    lines = Path("submitted.sh").read_text().splitlines()
    asked = [shlex.split(line)[1] for line in lines if line.startswith("#SBATCH")]
    wanted = ["partition=big", "gpus-per-node=2", "time=1440", "mem=32G", "exclusive", "requeue", "comment=a; b"]
    assert {f"--{option}" for option in wanted} <= set(asked) and "--array=0-1%2" in asked
    assert [option for option in asked if "cpus" in option] == ["--cpus-per-task=3"]
    assert cli("status").out.startswith("0 done, 0 running, 3 failed")


@pytest.mark.parametrize("flags", ["--device cuda:1", "--device cpu --gpus 1", "--device cuda --gpus 0"])
def test_slurm_chooses_the_devices(flags, cli, stand_ins):
    cli(f"run --slurm {flags}").refused("--gpus N")


def test_what_is_missing_is_named(cli, monkeypatch):
    monkeypatch.setenv("PATH", "")
    cli("run --slurm").refused("sbatch")
    monkeypatch.setitem(sys.modules, "submitit", None)
    cli("run --slurm").refused("pip install submitit")
