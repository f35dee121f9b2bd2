"""The winners of a search, as a suite that stands on its own."""

import json
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import yaml

from ttabench.errors import InputError, blame
from ttabench.report.spec import Presentation
from ttabench.storage import replacing
from ttabench.suite.keys import anchored
from ttabench.suite.layers import is_file_name
from ttabench.tuning.verdicts import Verdict, by_protocol

_MARK = "# Written by `ttabench tune`"
_PATHS = ("data", "data_root", "source", "checkpoint")
_PLAIN = ("label", "head", "domains", "severity", "samples", "batch_size", "seeds", "compile", "keep_features")
# The rest of a report speaks of the old options.
_PRESENTED = ("layout", "metric", "show", "mean", "ranked", "digits", "names", "quirks")


def check_target(path: Path) -> None:
    """Refuse, before the search, a place where its winners cannot go or would replace the user's own file."""
    if not is_file_name(path.name):
        raise InputError(f"--save takes the name of a .yaml file, but got {path}.")
    with blame(f"The winners cannot be saved as {path}"):
        if path.exists() and not path.read_bytes().startswith(_MARK.encode()):
            raise InputError("that file exists, and tune did not write it.")
        TemporaryFile(dir=next(folder for folder in path.absolute().parents if folder.exists())).close()


def write_winners(verdicts: list[Verdict], selection: str, path: Path) -> None:
    parts = [_part(group, selection) for group in by_protocol(verdicts)]
    shared = {key: value for key, value in parts[0].items() if all(part.get(key) == value for part in parts)}
    own = [{key: value for key, value in part.items() if key not in shared} for part in parts]
    search = next(verdict.search for verdict in verdicts if verdict.search.varied)
    where = "the test stream" if selection == "test" else ", ".join(search.validation.domains)
    description = (
        f"{search.test.name}, with the best of {len(search.candidates)} candidates for each method on {where}."
    )
    content = {"format": 1, "description": description, **shared}
    content |= {"parts": own} if len(own) > 1 else {}
    # Through JSON, since YAML would write what two parts share as an alias, which a suite may not have.
    text = yaml.safe_dump(json.loads(json.dumps(content)), sort_keys=False, default_flow_style=None, width=120)
    with blame(f"The winners cannot be saved as {path}"), replacing(path) as temporary:
        temporary.write_text(f"{_MARK}, which replaces it when run again.\n{text}", encoding="utf-8")


def _part(verdicts: list[Verdict], selection: str) -> dict[str, Any]:
    leaf, searches = verdicts[0].search.test, [verdict.search for verdict in verdicts]
    winners = {verdict.search.method: verdict.winner for verdict in verdicts if verdict.winner is not None}
    named = {"dataset": [leaf.dataset], "model": leaf.model, "setting": leaf.setting, "methods": winners or ["source"]}
    options = {key: values[0] for key, values in leaf.options.items()}
    options |= {key: value for winner in winners.values() for key, value in winner.items()}
    report, usual = asdict(leaf.report), asdict(Presentation())
    # A rate that was not searched again is still the one that the first suite picked on the test stream.
    keeps_rate = any(each.rate and each.rate[0] not in each.varied for each in searches if not each.obstacle)
    part = {
        "selection": "test" if leaf.selection == "test" and keeps_rate else selection,
        **{key: [anchored(name, Path.cwd()) for name in names] for key, names in named.items()},
        **{key: str(path.absolute()) for key in _PATHS if (path := getattr(leaf, key))},
        **{key: getattr(leaf, key) for key in (*_PLAIN, "precision")},
        # A list stands for a sweep, and so does text with commas, unless it is wrapped in a list of one.
        "options": {key: v if isinstance(v, str) and "," not in v else [v] for key, v in options.items()},
        "report": {key: report[key] for key in _PRESENTED if report[key] != usual[key]},
    }
    return {key: value for key, value in part.items() if value}
