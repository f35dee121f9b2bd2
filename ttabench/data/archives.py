"""Unpacking tar archives safely."""

import shutil
import tarfile
from pathlib import Path

from ttabench.errors import InputError, blame


def unpack(archive: Path, folder: Path) -> None:
    """Unpack a tar file, however it is compressed. Nothing is written outside `folder`, or past the disk's end."""

    def checked(member: tarfile.TarInfo, target: str) -> tarfile.TarInfo:
        if member.size > shutil.disk_usage(folder).free:
            raise InputError(f"there is no room for {member.name} in {folder}.")
        return tarfile.data_filter(member, target)

    with blame(f"{archive} cannot be unpacked"), tarfile.open(archive, "r|*") as tar:
        tar.extractall(folder, filter=checked)
