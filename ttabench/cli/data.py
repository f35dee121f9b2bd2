"""`ttabench data`."""

import sys
from pathlib import Path
from typing import Any, Literal

from ttabench.cli.flags import command, read_assignments
from ttabench.environment import data_root as default_data_root
from ttabench.errors import InputError, blame, some, unknown
from ttabench.options import Count, Seed, convert

_LIKE = ["imagenetc", "cifar10c", "cifar100c"]
_SHOWN = 100  # faults of one domain


def declare(top: Any) -> None:
    data = top.add_parser("data", help="Download, check or generate datasets.").add_subparsers(required=True)
    flag = command(data, "fetch", fetch, "Download an official dataset, or say how to get it.")
    flag("dataset", metavar="DATASET", help="see `ttabench list datasets`")
    flag("--data-root", type=Path, metavar="DIR", help="default: $TTABENCH_DATA")
    flag("--domains", metavar="LIST", help="imagenetc only; default: the 15 standard corruptions")
    flag("--severity", metavar="LIST", help="imagenetc only: those to keep; default: all five")
    flag("--ignore-hash", action="store_true", help="accept a file that differs from the published one")

    flag = command(data, "verify", verify, "Name what is missing or damaged in a dataset.")
    flag("dataset", metavar="DATASET", help="see `ttabench list datasets`")
    flag("--data-root", "--data", type=Path, metavar="DIR", help="default: $TTABENCH_DATA")
    flag("--domains", metavar="LIST", help="default: all that a run takes, and any others on disk")
    flag("--severity", metavar="LIST", help="default: the highest, and any others on disk")
    flag("--set", action="append", default=[], dest="assignments", metavar="data.OPTION=VALUE")

    flag = command(data, "corrupt", corrupt, "Generate a corruption set from clean images.")
    flag("clean", type=Path, metavar="CLEAN_DIR", help="images in class folders, or a tar or zip archive of them")
    flag("root", type=Path, metavar="DATA_ROOT", help="the set's folder is made in here")
    flag("--like", required=True, choices=_LIKE, help="whose layout, image size and constants to use")
    flag("--domains", metavar="LIST", help="default: the 15 standard corruptions, without the 4 held-out ones")
    flag("--severity", metavar="LIST", help="imagenetc only; default: all five")
    flag("--samples", metavar="N", help="use only this many images, spread over the classes")
    flag("--seed", default="0", metavar="N")
    flag("--frost-photos", type=Path, metavar="DIR", help="photos of frost, in place of the drawn ones")


def fetch(dataset: str, data_root: Path | None, domains: str | None, severity: str | None, ignore_hash: bool) -> int:
    from ttabench.data.fetch import fetch
    from ttabench.data.offers import OFFERS

    if (name := dataset.lower()) not in OFFERS:
        raise unknown("dataset to fetch", dataset, OFFERS)
    if (root := data_root or default_data_root()) is None:
        raise InputError("Say where the dataset goes, with --data-root DIR or $TTABENCH_DATA.")
    copy = fetch(name, root.expanduser(), _domains(domains), _severities(severity), not ignore_hash)
    print(f"{name} is in {copy}.", file=sys.stderr)
    return 0


def verify(
    dataset: str, data_root: Path | None, domains: str | None, severity: str | None, assignments: list[str]
) -> int:
    from ttabench.data.verify import damage, open_dataset, survey

    root = data_root.expanduser() if data_root else default_data_root()
    given = {key.removeprefix("data."): value for key, value in read_assignments(assignments).items()}
    opened, faulty, absent = open_dataset(dataset, root, given), {}, []
    for finding in survey(opened, _domains(domains), _severities(severity)):
        if faults := finding.faults + (damage(finding.images) if finding.images else []):
            faulty[finding.name] = faults[0]
            print(
                f"{finding.name}: {len(faults):,} fault{'s' * (len(faults) > 1)}",
                *faults[:_SHOWN],
                sep="\n    ",
                flush=True,
            )
        elif finding.images:
            print(f"{finding.name}: {len(finding.images):,} images, all readable", flush=True)
        else:
            absent.append(finding.name)
    if absent:
        print(f"Not on disk, and needed only on request: {some(absent)}.")
    if faulty:
        raise InputError(f"{dataset} has faults in {some(faulty)}. The first: {next(iter(faulty.values()))}")
    print(f"No faults were found. Runs on it are labelled {opened.origin}.")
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

    corruptions, severities = _domains(domains) or CORRUPTIONS, _severities(severity) or SEVERITIES
    with blame("--samples"):
        count = convert(samples, Count | None)
    with blame("--seed"):
        number = convert(seed, Seed)
    copy = generate(clean, root, like, corruptions, severities, count, number, frost_photos)
    print(f"Generated {copy}. Run on it with: ttabench run --suite {like} --data-root {root}", file=sys.stderr)
    return 0


def _domains(text: str | None) -> list[str]:
    from ttabench.suite.keys import split_list

    with blame("--domains"):
        return [] if text is None else list(dict.fromkeys(split_list(text.lower())))


def _severities(text: str | None) -> list[int]:
    from ttabench.suite.keys import split_list

    with blame("--severity"):
        return [] if text is None else sorted(set(convert(split_list(text), list[Literal[1, 2, 3, 4, 5]])))
