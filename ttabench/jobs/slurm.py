"""Runs as a Slurm job array. Each job works through its block of runs with one worker for each GPU."""

import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ttabench.errors import InputError, blame
from ttabench.jobs.spread import Slurm
from ttabench.jobs.tasks import Failures, Task, block
from ttabench.jobs.workers import Brief, work_in_processes
from ttabench.progress import say
from ttabench.results import is_finished

JOBS, CPUS = 16, 8  # at most, unless the user asks for more
REQUEUES = 20  # at the time limit; pre-emptions are not counted
_PAUSED = ("CONFIGURING", "REQUEUE_FED", "REQUEUE_HOLD", "RESIZING", "STOPPED", "SUSPENDED")


@dataclass(frozen=True)
class _Job:
    brief: Brief
    devices: list[str]

    def __call__(self, tasks: Sequence[Task]) -> Failures:
        return work_in_processes(self.brief, tasks, self.devices)

    def checkpoint(self, tasks: Sequence[Task]) -> Any:
        """What submitit requeues on pre-emption or at the time limit: the same job, as its runs resume."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self, tasks)


def job_devices(slurm: Slurm, device: str | None) -> list[str]:
    """The devices that each job will have, if jobs can be submitted."""
    if not find_spec("submitit"):
        raise InputError("--slurm needs submitit: pip install submitit.")
    if not shutil.which("sbatch"):
        raise InputError("--slurm needs the command sbatch, which this machine lacks. Run it on a login node.")
    kind = device.lower() if device else "cpu" if slurm.gpus == 0 else "cuda"
    gpus = int(kind == "cuda") if slurm.gpus is None else slurm.gpus
    if kind != ("cuda" if gpus else "cpu"):
        raise InputError(f"Slurm chooses the devices. In place of --device {device}, give --gpus N, or 0 for CPUs.")
    return [f"cuda:{number}" for number in range(gpus)] or ["cpu"]


def work_on_slurm(
    brief: Brief, tasks: Sequence[Task], devices: list[str], slurm: Slurm, jobs: int | None, out: Path
) -> Failures:
    """Submit the tasks, and wait for them."""
    import submitit

    tasks, count = [replace(task, folder=task.folder.absolute()) for task in tasks], min(len(tasks), jobs or JOBS)
    shares = [block(tasks, number, count) for number in range(count)]
    with blame("The jobs could not be submitted"):
        cpus = int(slurm.sbatch.get("cpus-per-task", min(brief.threads, CPUS)))
        executor = submitit.SlurmExecutor(out / "slurm", max_num_timeout=REQUEUES)
        executor.update_parameters(
            job_name="ttabench",
            partition=slurm.partition,
            time=slurm.time_limit,
            gpus_per_node=None if devices == ["cpu"] else len(devices),
            cpus_per_task=cpus,
            srun_args=[f"--cpus-per-task={cpus}"],  # which srun does not inherit in Slurm 22.05
            signal_delay_s=30,
            stderr_to_stdout=True,
            wckey=None,
            # By the names that submitit uses, so that these replace its own.
            additional_parameters={"requeue": True} | {key.replace("-", "_"): v for key, v in slurm.sbatch.items()},
        )
        submitted = executor.map_array(_Job(replace(brief, threads=min(brief.threads, cpus)), devices), shares)
    array = submitted[0].job_id.partition("_")[0]
    say(f"Submitted {len(tasks)} runs as Slurm job {array}, with logs in {executor.folder}.")
    say(f"It goes on after Ctrl-C. `ttabench status {out}` shows how far it is, and `scancel {array}` stops it.")
    failures: Failures = {}
    for job, share in zip(submitted, shares, strict=True):
        _wait(job)
        if job.exception() is None:
            failures |= job.result()
        else:
            reason = f"Slurm job {job.job_id} ended as {job.state} before this run did. Its log is {job.paths.stdout}."
            failures |= {task.id: task.fail(reason) for task in share if not is_finished(task.folder)}
    return failures


def _wait(job: Any) -> None:
    job.wait()
    while job.state in _PAUSED:  # which submitit takes for the end
        time.sleep(10)
        job.watcher.clear()
        job.wait()
