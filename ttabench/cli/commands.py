"""What each command does. Tables go to standard output, and all else to standard error."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, Literal

from ttabench import registry
from ttabench.errors import InputError, blame, describe, unknown
from ttabench.options import Count, Seed, convert
from ttabench.storage import data_root as default_data_root


def run(
    suite: str | None, methods: list[str] | None, assignments: list[str], out: Path, format: str, **flags: Any
) -> int:
    from ttabench.suite import load_suite

    chosen = load_suite(suite, flags | {"methods": methods and ",".join(methods), "options": _options(assignments)})

    from ttabench.cli.allocator import keep_freed_memory
    from ttabench.report.render import show
    from ttabench.report.table import build_tables
    from ttabench.sweep import sweep

    keep_freed_memory()
    with redirect_stdout(sys.stderr):  # whatever a plugin prints must not end up in the table
        result = sweep(chosen, out.expanduser())
    show(build_tables(result.frame, result.absent), format)
    print(*result.failures, f"Results are in {out}.", sep="\n", file=sys.stderr)
    return 1 if result.failures else 0


def _options(assignments: list[str]) -> dict[str, str]:
    options: dict[str, str] = {}
    for assignment in assignments:
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals or "." not in key:
            raise InputError(f"--set takes OWNER.OPTION=VALUE, such as tent.lr=1e-3, but got {assignment!r}.")
        if key in options:
            raise InputError(f"--set {key} is given twice. To sweep it, write {key}={options[key]},{value}.")
        options[key] = value
    return options


def report(paths: list[Path], suite: str | None, format: str) -> int:
    from ttabench.report.render import show
    from ttabench.report.table import build_tables
    from ttabench.results import find_results, read_results

    frame = read_results(find_results(paths))
    if frame.empty:
        raise InputError(f"There are no results in {', '.join(map(str, paths))}.")
    if suite:
        name = Path(suite).stem if suite.endswith((".yaml", ".yml")) else suite
        if name not in set(frame["suite"]):
            raise unknown("suite in these results", name, filter(None, frame["suite"].unique()))
        frame = frame[frame["suite"] == name]
    show(build_tables(frame.sort_values("finished", kind="stable")), format)
    return 0


def list_entries(kind: str) -> int:
    shelf: registry.Registry = getattr(registry, kind.upper())
    claims = shelf.entries()
    for name, (entry, *_) in claims.items():
        try:
            summary = shelf.entry(name, claims).summary()
        except (SyntaxError, ValueError, OSError) as error:
            print(f"{name} ({entry.origin}) is broken: {describe(error)}", file=sys.stderr)
        else:
            print(f"{name:{max(map(len, claims))}}  {summary}")
    return 0


def check(methods: str, assignments: list[str]) -> int:
    from ttabench.suite import split_list
    from ttabench.testing import check_method

    given, faults = _options(assignments), 0
    for method in split_list(methods):
        with redirect_stdout(sys.stderr):
            verdict = check_method(method, **given)
        print(verdict)
        faults += len(verdict.faults)
    return 1 if faults else 0


def fetch(dataset: str, data_root: Path | None) -> int:
    from ttabench.data.fetch import fetch

    if (root := data_root or default_data_root()) is None:
        raise InputError("Say where the dataset goes, with --data-root DIR or $TTABENCH_DATA.")
    with redirect_stdout(sys.stderr):
        print(f"{dataset} is in {fetch(dataset, root.expanduser())}.")
    return 0


def corrupt(
    clean: Path,
    root: Path,
    like: str,
    domains: str | None,
    severity: str | None,
    samples: str | None,
    seed: str,
    frost_photos: Path | None,
) -> int:
    from ttabench.data.corruptions import CORRUPTIONS, SEVERITIES
    from ttabench.data.generate import generate
    from ttabench.suite import split_list

    with blame("--domains"):
        corruptions = CORRUPTIONS if domains is None else split_list(domains.lower())
    with blame("--severity"):
        severities = SEVERITIES if severity is None else convert(split_list(severity), list[Literal[1, 2, 3, 4, 5]])
    with blame("--samples"):
        count = convert(samples, Count | None)
    with blame("--seed"):
        number = convert(seed, Seed)
    copy = generate(clean, root, like, corruptions, severities, count, number, frost_photos)
    print(f"Generated {copy}. Run on it with: ttabench run --suite {like} --data-root {root}", file=sys.stderr)
    return 0
