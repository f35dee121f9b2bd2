"""`ttabench data`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, Literal

from ttabench.cli.flags import command
from ttabench.errors import InputError, blame
from ttabench.options import Count, Seed, convert
from ttabench.storage import data_root as default_data_root

_SETS = ["imagenetc", "cifar10c", "cifar100c"]


def declare(top: Any) -> None:
    data = top.add_parser("data", help="Download or generate datasets.").add_subparsers(required=True)
    flag = command(data, "fetch", fetch, "Download an official dataset.")
    flag("dataset", choices=_SETS)
    flag("--data-root", type=Path, metavar="DIR", help="default: $TTABENCH_DATA")

    flag = command(data, "corrupt", corrupt, "Generate a corruption set from clean images.")
    flag("clean", type=Path, metavar="CLEAN_DIR", help="images in class folders, or a tar archive of them")
    flag("root", type=Path, metavar="DATA_ROOT", help="the set's folder is made in here")
    flag("--like", required=True, choices=_SETS, help="whose layout, image size and constants to use")
    flag("--domains", metavar="LIST", help="default: the 15 standard corruptions, without the 4 held-out ones")
    flag("--severity", metavar="LIST", help="imagenetc only; default: all five")
    flag("--samples", metavar="N", help="use only this many images, spread over the classes")
    flag("--seed", default="0", metavar="N")
    flag("--frost-photos", type=Path, metavar="DIR", help="photos of frost, in place of the drawn ones")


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
