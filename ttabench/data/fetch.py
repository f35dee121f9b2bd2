"""Downloading the official corruption sets."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ttabench.data.archives import unpack
from ttabench.data.copies import FOLDERS, GROUPS, Manifest, find_copy
from ttabench.data.corruptions import CORRUPTIONS
from ttabench.errors import InputError, blame, unknown
from ttabench.progress import say
from ttabench.storage import file_digest

RECORDS = "https://zenodo.org/records"


@dataclass(frozen=True)
class Archive:
    record: int
    name: str
    size: int
    md5: str
    holds: tuple[str, ...]


_ARRAYS = tuple(f"{name}.npy" for name in (*CORRUPTIONS, "labels"))
ARCHIVES = {
    "imagenetc": [
        Archive(2235448, "noise.tar", 22565673785, "e80562d7f6c3f8834afb1ecf27252745", CORRUPTIONS[:3]),
        Archive(2235448, "blur.tar", 7112704951, "2d8e81fdd8e07fef67b9334fa635e45c", CORRUPTIONS[3:7]),
        Archive(2235448, "weather.tar", 12797438995, "33ffea4db4d93fe4a428c40a6ce0c25d", CORRUPTIONS[7:11]),
        Archive(2235448, "digital.tar", 7757510705, "89157860d7b10d5797849337ca2e5c03", CORRUPTIONS[11:]),
    ],
    "cifar10c": [Archive(2535967, "CIFAR-10-C.tar", 2918471680, "56bf5dcef84df0e2308c6dcbcbbd8499", _ARRAYS)],
    "cifar100c": [Archive(3555552, "CIFAR-100-C.tar", 2918473216, "11f0ed0f1191edbf9fa23466ae6021d3", _ARRAYS)],
}


def fetch(dataset: str, root: Path) -> Path:
    """Download and unpack what the copy in `root` lacks. Nothing that is already there is replaced."""
    if dataset not in ARCHIVES:
        raise unknown("dataset to fetch", dataset, ARCHIVES)
    copy = find_copy(dataset, root) or root / FOLDERS[dataset]
    if Manifest.read(copy):
        raise InputError(f"{copy} is a generated copy. Fetch the official one into another --data-root.")
    needed = [archive for archive in ARCHIVES[dataset] if not all(_has(copy, name) for name in archive.holds)]
    if needed:
        sizes = [archive.size for archive in needed]
        say(f"{FOLDERS[dataset]}: {sum(sizes) / 1e9:.1f} GB to download. Its terms: {RECORDS}/{needed[0].record}")
        with blame(f"Cannot write to {copy}"):
            copy.mkdir(parents=True, exist_ok=True)
        downloads = root / ".downloads"
        room = shutil.disk_usage(copy).free + sum(path.stat().st_size for path in downloads.glob("*"))
        if room < sum(sizes) + max(sizes):
            raise InputError(
                f"{copy} needs {(sum(sizes) + max(sizes)) / 1e9:.1f} GB, but has {room / 1e9:.1f} GB free."
            )
        for archive in needed:
            _install(_download(archive, downloads), copy, FOLDERS[dataset])
    return copy


def _has(copy: Path, name: str) -> bool:
    return any((copy / group / name).exists() for group in ("", *GROUPS))


def _download(archive: Archive, downloads: Path) -> Path:
    import gdown

    url, path = f"{RECORDS}/{archive.record}/files/{archive.name}?download=1", downloads / archive.name
    with blame(f"The download of {url} stopped, and the same command will resume it"):
        downloads.mkdir(exist_ok=True)
        gdown.download(url, str(path), resume=True, use_cookies=False)
    if (found := file_digest(path, "md5")) != archive.md5:
        path.unlink()
        raise InputError(f"{url} arrived with MD5 {found}, not {archive.md5}, and was deleted. Try again.")
    return path


def _install(archive: Path, copy: Path, top_folder: str) -> None:
    say(f"Unpacking {archive.name}")
    with TemporaryDirectory(dir=copy, prefix=".") as staging:
        unpack(archive, Path(staging))
        unpacked = Path(staging, top_folder) if Path(staging, top_folder).is_dir() else Path(staging)
        for path in list(unpacked.iterdir()):
            if not _has(copy, path.name):
                path.rename(copy / path.name)
    archive.unlink()
