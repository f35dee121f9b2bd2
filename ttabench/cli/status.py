"""`ttabench status`."""

from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from ttabench.cli.flags import command
from ttabench.errors import InputError

STATES = ("done", "running", "failed", "missing", "n/a")
_SHOWN = 20  # runs in each state, without --all


def declare(top: Any) -> None:
    flag = command(top, "status", status, "Show which runs are done, running, failed and missing.")
    flag("out", nargs="?", type=Path, default=Path("results"), metavar="DIR", help="default: results")
    flag("--all", dest="everything", action="store_true", help="list every run")


def status(out: Path, everything: bool) -> int:
    from ttabench.jobs.tasks import circumstances
    from ttabench.manifest import read_manifests
    from ttabench.storage import digest

    if not (entries := read_manifests(out.expanduser())):
        raise InputError(f"No sweep has been started in {out}." if out.exists() else f"{out} does not exist.")
    # A run that a later sweep has replaced, as after an edit to its method, is no longer wanted.
    by_cell = {(e["folder"].parent, digest(cell["request"], cell["seed"])): e for e in entries for cell in e["cells"]}
    runs = [(entry, *_look(entry)) for entry in {entry["folder"]: entry for entry in by_cell.values()}.values()]
    counts = Counter(state for _, state, _ in runs)
    print(", ".join(f"{counts[state]} {state}" for state in STATES if counts[state] or state != "n/a") + ".")
    for wanted in STATES if everything else ("running", "failed", "missing"):
        chosen = [(entry, note) for entry, state, note in runs if state == wanted]
        for entry, note in chosen if everything else chosen[:_SHOWN]:
            print(f"{wanted:8} {entry['run']}  {entry['columns']['method']} ({circumstances(entry['columns'])})")
            print(f"{'':9}{note}\n" * bool(note), end="")
        if len(chosen) > _SHOWN and not everything:
            print(f"{wanted:8} and {len(chosen) - _SHOWN:,} more, which --all lists")
    return 0


def _look(entry: dict[str, Any]) -> tuple[str, str]:
    """A run's state, and what there is to say about it."""
    from ttabench.jobs.claims import holders
    from ttabench.results import LOG, RESULTS, is_finished

    folder: Path = entry["folder"]
    if entry["obstacle"]:
        return "n/a", entry["obstacle"]
    if is_finished(folder):
        return "done", ""
    progress = []
    with suppress(OSError):
        progress.append(f"{len((folder / RESULTS).read_bytes().splitlines()) - 1} of {entry['columns']['rows']} rows")
    if workers := holders(folder):
        return "running", ", ".join([*progress, f"on {workers[0]}"])
    with suppress(OSError):
        reason = (folder / LOG).read_text(encoding="utf-8", errors="replace").partition("\n")[0]
        return "failed", f"{reason} (see {folder / LOG})"
    return "missing", "".join(progress)
