"""Unpacking tar and zip archives. Only plain files are made, inside one folder, and within limits."""

import shutil
import stat
import tarfile
import zipfile
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from ttabench.errors import InputError, blame

MAX_GROWTH, ALWAYS_ALLOWED = 20, 1_000_000_000  # times the archive's size; bytes
MAX_ENTRIES = 2_000_000
_MAX_HEADER = 1_000_000


@dataclass(frozen=True)
class _Entry:
    name: str
    size: int
    open: Callable[[], Any] | None  # None for a folder
    link: str = ""  # the earlier entry that it is the same file as


def unpack(archive: Path, folder: Path, wanted: Callable[[PurePosixPath], bool] = lambda _: True) -> None:
    """Unpack into an empty folder. The format is told by the content, since the official sets' names mislead."""
    with blame(f"{archive} cannot be unpacked"):
        limit, total = max(ALWAYS_ALLOWED, MAX_GROWTH * archive.stat().st_size), 0
        with archive.open("rb") as file:
            entries = _zip_entries(archive) if file.read(4) == b"PK\x03\x04" else _tar_entries(archive)
        with closing(entries):
            for count, entry in enumerate(entries, 1):
                if (total := total + entry.size) > limit:
                    raise InputError(f"it expands to more than {limit:,} bytes, the limit for an archive of its size.")
                if count > MAX_ENTRIES:
                    raise InputError(f"it has more than {MAX_ENTRIES:,} entries.")
                if wanted(path := _inside(entry.name)):
                    _write(entry, folder, path)


def _inside(name: str) -> PurePosixPath:
    path = PurePosixPath(name.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or any(PureWindowsPath(part).drive for part in path.parts):
        raise InputError(f"{name!r} would land outside the folder.")
    return path


def _write(entry: _Entry, folder: Path, path: PurePosixPath) -> None:
    if entry.open is None:
        return
    if entry.size > shutil.disk_usage(folder).free:
        raise InputError(f"there is no room for {entry.name} in {folder}.")
    (target := folder / path).parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)  # a later entry of one name replaces the earlier, and not its links
    if entry.link:
        target.hardlink_to(folder / _inside(entry.link))
    else:
        with entry.open() as content, target.open("wb") as file:
            shutil.copyfileobj(content, file)


def _zip_entries(archive: Path) -> Generator[_Entry, None, None]:
    with zipfile.ZipFile(archive) as packed:
        for info in packed.infolist():
            if stat.S_ISLNK(info.external_attr >> 16):
                raise InputError(f"{info.filename!r} is not a plain file.")
            if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # others have no memory bound
                raise InputError("it uses an unusual compression. Unpack it by hand.")
            yield _Entry(info.filename, info.file_size, None if info.is_dir() else partial(packed.open, info))


class _Header(tarfile.TarInfo):
    def _proc_member(self, packed: tarfile.TarFile) -> Any:  # tarfile's hook for subclasses
        if self.size < 0 or (self.size > _MAX_HEADER and not self.isfile()):  # long names are read into memory
            raise InputError(f"it has a header of {self.size:,} bytes.")
        return super()._proc_member(packed)  # type: ignore[misc]


def _tar_entries(archive: Path) -> Generator[_Entry, None, None]:
    with tarfile.open(archive, "r:*", tarinfo=_Header) as packed:
        for info in iter(packed.next, None):
            packed.members.clear()  # type: ignore[attr-defined]  # ImageNet-C has a million in one archive
            if not (info.isfile() or info.isdir() or info.islnk()) or info.size < 0:
                raise InputError(f"{info.name!r} is not a plain file.")
            content = None if info.isdir() else partial(packed.extractfile, info)
            yield _Entry(info.name, info.size, content, info.linkname if info.islnk() else "")
        packed.fileobj.seek(packed.offset)
        if packed.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise InputError("it is damaged or cut short.")  # which tarfile may take for its end
