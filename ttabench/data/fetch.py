"""Bringing a standard dataset into the data root. Nothing that is already there is replaced."""

import shutil
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

from ttabench.data.archives import unpack
from ttabench.data.copies import Absent, Manifest, find_copy, locate, unwrap
from ttabench.data.corruptions import CORRUPTIONS, SEVERITIES, check_corruptions
from ttabench.data.homes import GROUPS, HOMES
from ttabench.data.offers import OFFERS, Download
from ttabench.data.verify import faults
from ttabench.errors import InputError, blame
from ttabench.progress import say
from ttabench.storage import file_digest

_SCRATCH = ".downloads"


def fetch(
    dataset: str, root: Path, corruptions: Sequence[str] = (), severities: Sequence[int] = (), check_hash: bool = True
) -> Path:
    """Download and unpack what the copy lacks, and return its folder. Only ImageNet-C can be had in parts."""
    from filelock import FileLock

    downloads, kept = OFFERS[dataset].downloads, 1.0
    if dataset == "imagenetc":
        corruptions, severities = corruptions or CORRUPTIONS, severities or SEVERITIES
        downloads, kept = _in_parts(downloads, corruptions, severities), len(severities) / len(SEVERITIES)
    elif corruptions or severities:
        raise InputError(f"{HOMES[dataset].title} comes as a whole, so --domains and --severity do not apply.")
    if Manifest.read(copy := _folder(dataset, root)):
        raise InputError(f"{copy} is a generated copy. Fetch the official one into another --data-root.")
    # The lists come first: with them, a copy in another tool's layout may prove whole.
    for group in ([each for each in downloads if each.is_list], [each for each in downloads if not each.is_list]):
        if _lacking(group, dataset, root) and faults(dataset, root, corruptions, severities):
            with blame(f"Cannot write to {root}"):
                (root / _SCRATCH).mkdir(parents=True, exist_ok=True)
            with FileLock(root / _SCRATCH / f"{dataset}.lock"):
                _bring(_lacking(group, dataset, root), dataset, root, kept, check_hash)
    if found := faults(dataset, root, corruptions, severities):
        raise InputError(_advice(found[0], dataset, root))
    return _folder(dataset, root)


def _in_parts(downloads: Sequence[Download], names: Sequence[str], severities: Sequence[int]) -> tuple[Download, ...]:
    check_corruptions(names)
    return tuple(
        replace(each, holds=tuple(f"{name}/{level}" for name in each.holds if name in names for level in severities))
        for each in downloads
    )


def _folder(dataset: str, root: Path) -> Path:
    return find_copy(dataset, root) or root / HOMES[dataset].folder


def _lacking(downloads: Sequence[Download], dataset: str, root: Path) -> list[Download]:
    """The downloads that are needed, each with only the `holds` that the copy lacks."""
    copy = _folder(dataset, root)

    def has(path: Path) -> Path | None:
        spellings = (str(group / path) for group in ("", *GROUPS))
        return locate(copy, *spellings) if path.name else unwrap(HOMES[dataset], copy)

    rests = [replace(each, holds=tuple(h for h in each.holds if not has(Path(h, each.part)))) for each in downloads]
    return [each for each in rests if each.holds]


def _advice(fault: InputError, dataset: str, root: Path) -> str:
    offer, title = OFFERS[dataset], HOMES[dataset].title
    if not offer.by_hand:
        return f"{fault}\nNothing that is there is replaced: to fetch a part again, delete it first."
    cause = f"{fault}\n" if find_copy(dataset, root) or not isinstance(fault, Absent) else ""
    steps = offer.by_hand.format(copy=_folder(dataset, root))
    return f"{cause}{title} must be got by hand (terms: {offer.terms}). From {offer.page}, {steps}."


def _bring(downloads: list[Download], dataset: str, root: Path, kept: float, check_hash: bool) -> None:
    """`kept` is the share of the archives' content that will stay."""
    offer, home, scratch = OFFERS[dataset], HOMES[dataset], root / _SCRATCH
    own = {each: locate(root, each.name, f"{home.folder}/{each.name}") for each in downloads}
    if closed := [each for each in downloads if not each.url and not own[each]]:
        files = " and ".join(f"{each.name} (about {_size(each.megabytes)})" for each in closed)
        raise InputError(
            f"{home.title} needs an account (terms: {offer.terms}). From {offer.page}, download {files} into {root}. "
            "Then this command will unpack them."
        )
    if remote := [each.megabytes for each in downloads if not own[each]]:
        say(f"{home.title}: about {_size(sum(remote))} to download into {root}. Terms: {offer.terms}; see {offer.page}")
    # A copy may be a link to another disk, and only a move within one disk is a single step.
    staging = (copy if (copy := _folder(dataset, root)).exists() else scratch) / f".unpacking-{dataset}"
    shutil.rmtree(staging, ignore_errors=True)  # what a killed process left
    begun = sum(path.stat().st_size for each in downloads for path in scratch.glob(f"{each.name}*"))
    needed = kept * sum(each.megabytes for each in downloads) + max(remote, default=0)
    if (room := (shutil.disk_usage(root).free + begun) / 1e6) < needed:
        raise InputError(f"{home.title} needs about {_size(needed)}, but {root} has {_size(room)} free.")
    for each in downloads:
        file = own[each] or _download(each, root)
        if check_hash:
            _check(each, file, is_own=bool(own[each]))
        try:
            _install(each, file, staging, dataset, root)
        except InputError:
            if not own[each] and not (each.digest and check_hash):  # nothing vouches for it, so get it afresh
                file.unlink()
            raise
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        if not own[each]:
            file.unlink()


def _size(megabytes: float) -> str:
    return f"{megabytes / 1000:.1f} GB" if megabytes > 999 else f"{megabytes:.3g} MB"


def _download(download: Download, root: Path) -> Path:
    import gdown

    path = root / _SCRATCH / download.name
    stopped = (
        f"The download of {download.url} stopped. The same command will resume it, or will use the file if you "
        f"save it as {root / download.name}. The cause"
    )
    with blame(stopped), redirect_stdout(sys.stderr):
        gdown.download(download.url, str(path), resume=True, use_cookies=False, timeout=120)
    return path


def _check(download: Download, file: Path, is_own: bool) -> None:
    algorithm = "md5" if len(download.digest) == 32 else "sha256"
    if download.digest and (found := file_digest(file, algorithm)) != download.digest:
        if not is_own:
            file.unlink()
        raise InputError(
            f"{file if is_own else download.url} has the {algorithm.upper()} {found}, not {download.digest}. "
            f"{'Delete it' if is_own else 'It was deleted'}; try again. If its makers have changed the file and you "
            "trust it, add --ignore-hash."
        )


def _install(download: Download, file: Path, staging: Path, dataset: str, root: Path) -> None:
    copy, home = _folder(dataset, root), HOMES[dataset]
    with blame(f"Cannot write to {staging}"):
        (top := staging / home.folder).mkdir(parents=True)
        if download.is_list:
            shutil.copyfile(file, top / download.name)
    if not download.is_list:
        say(f"Unpacking {download.name}")
        unpack(file, top, lambda path: any(not name or f"/{name}/" in f"/{path}/" for name in download.holds))
    unpacked = top if download.is_list else unwrap(home, top)
    if unpacked is None or not all((unpacked / name).exists() for name in download.holds):
        raise InputError(f"{download.name} does not hold {', '.join(download.holds) or home.title}.")
    with blame(f"Cannot write to {copy}"):
        for name in download.holds:
            # A whole copy cannot take the place of a folder that holds something else, such as its archive.
            target = copy / home.folder if not name and any(copy.glob("*")) else copy / name / download.part
            target.parent.mkdir(parents=True, exist_ok=True)
            (unpacked / name).rename(target)
