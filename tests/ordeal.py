"""Does one sweep in peace, and again while its processes are killed, starved of disk or started all at once.

    python tests/ordeal.py kills 100 FOLDER --methods cotta,rotta --samples 24 --batch-size 8

The results must be the same to the last bit. Each attempt is a real process, forked to spare it the imports.
"""

import csv
import os
import random
import resource
import signal
import sys
import time
import traceback
from collections import Counter
from pathlib import Path

import numpy as np
import torch

import ttabench.sweep
from ttabench.cli import main

TIMINGS = {"seconds", "ms_per_image", "peak_mb", "head_seconds", "setup_seconds", "finished"}


def rows(out):
    files = Path(out).glob("*/results.csv")
    found = (row for file in files for row in csv.DictReader(file.read_text(encoding="utf-8").splitlines()))
    return {(row["run"], row["position"], row["domain"]): row for row in found}


def outcome(out):
    """All that a sweep has stored, but for its timings."""
    files = sorted(path for path in Path(out).glob("*-*/**/*") if path.is_file())
    return (
        [str(file.relative_to(out)) for file in files],
        {key: {name: row[name] for name in row.keys() - TIMINGS} for key, row in rows(out).items()},
        [{name: array.tobytes() for name, array in np.load(file).items()} for file in files if file.suffix == ".npz"],
        [file.read_text() for file in files if file.suffix == ".json"],
    )


class Attempt:
    def __init__(self, flags, out, largest_file=None):
        reading, writing = os.pipe()
        self.pid = os.fork()
        if not self.pid:
            os.setsid()
            os.dup2(writing, 2)  # for workers
            sys.stdout = sys.stderr = os.fdopen(writing, "w", buffering=1)
            signal.signal(signal.SIGINT, signal.default_int_handler)
            if largest_file:
                resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
            code = 70
            try:
                code = main(["run", *flags, "--out", str(out)])
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(code)
        os.close(writing)
        self.output, self.text = os.fdopen(reading), ""

    def read_until(self, word):
        for line in self.output:
            self.text += line
            if word in line:
                break

    def end(self):
        with self.output:
            self.text += self.output.read()
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])


def finish(flags, out):
    attempt = Attempt(flags, out)
    assert attempt.end() == 0, attempt.text
    assert "cannot be saved" not in attempt.text and "starts again" not in attempt.text, attempt.text


def kills(count, flags, out, expected):
    """Each comes at a random moment of the stretch after one that was stored."""
    pace = np.median([float(row["seconds"]) for row in rows(out.with_name("peace")).values()]) + 0.02
    seen, kept = Counter(), {}
    while seen["SIGKILL"] + seen["SIGINT"] < count:
        attempt, way = Attempt(flags, out), random.choice([signal.SIGKILL, signal.SIGINT])
        attempt.read_until(" left")
        time.sleep(random.uniform(0, 3 * pace))
        os.killpg(attempt.pid, way)
        code = attempt.end()
        assert code in (0, 130, -signal.SIGKILL) and "starts again" not in attempt.text, attempt.text
        assert rows(out).items() >= kept.items(), f"a finished stretch was done again\n{attempt.text}"
        kept = rows(out)
        seen.update({way.name: code != 0, "resumed": "resumes" in attempt.text, "mid-write": any(out.rglob("*.part"))})
        if code == 0:
            assert outcome(out) == expected
            out, kept = out.with_name(f"{out.name}+"), {}
    finish(flags, out)
    assert rows(out).items() >= kept.items() and outcome(out) == expected
    return seen


def disk(count, flags, out, expected):
    """A limit on the size of files stands in for a full disk. It rises, so that each kind of file meets it."""
    seen = Counter()
    for size in np.geomspace(50, 20_000, count):
        attempt = Attempt(flags, out, largest_file=round(size))
        code = attempt.end()
        assert code == 0 or (code in (1, 2) and "File too large" in attempt.text), attempt.text
        seen["write errors"] += attempt.text.count("File too large")
    finish(flags, out)
    assert outcome(out) == expected
    return seen


def writers(count, flags, out, expected):
    """They share the results folder and an empty cache."""
    os.environ["TTABENCH_CACHE"] = str(out.with_name("shared-cache"))
    attempts = [Attempt(flags, out) for _ in range(count)]
    assert [attempt.end() for attempt in attempts] == [0] * count, [attempt.text for attempt in attempts]
    stretches = sum(attempt.text.count(" left\n") for attempt in attempts)
    assert outcome(out) == expected and stretches == len(expected[1]), "some work was done twice"
    return Counter(writers=count, stretches=stretches)


if __name__ == "__main__":
    trials, counts, folder, *flags = sys.argv[1:]
    ttabench.bookmarks._ALLOWANCE = 1000  # however busy the machine is
    torch.set_num_threads(1)  # OpenMP's threads would not survive a fork
    torch.optim.SGD([torch.zeros(1)])  # the first optimiser imports much
    finish(flags, peace := Path(folder, "peace"))
    for trial, count in zip(trials.split(","), counts.split(","), strict=True):
        print(trial, dict(globals()[trial](int(count), flags, Path(folder, trial), outcome(peace))), flush=True)
