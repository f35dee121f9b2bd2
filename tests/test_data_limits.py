"""Images and archives that are too large, or that reach outside their folder."""

import gzip
import io
import os
import struct
import subprocess
import sys
import tarfile
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ttabench.data import archives
from ttabench.data.files import read_rgb
from ttabench.errors import InputError

UNDER_A_CAP = """
import resource, sys
from pathlib import Path
import psutil
from ttabench.data.archives import unpack
from ttabench.data.files import read_rgb
from ttabench.errors import InputError

resource.setrlimit(resource.RLIMIT_AS, [psutil.Process().memory_info().vms + 100_000_000] * 2)
for path in map(Path, sys.argv[1:]):
    try:
        read_rgb(path) if path.suffix == ".png" else unpack(path, Path("out"))
    except InputError as error:
        print(error)
"""


def header(name, **fields):
    info = tarfile.TarInfo(name)
    for key, value in fields.items():
        setattr(info, key, value)
    return info


def write_tar(*headers):
    with tarfile.open("set.tar", "w") as archive:
        for info in headers:
            archive.addfile(info, io.BytesIO(b"x" * info.size))


def unpack(name="set.tar"):
    Path("within/out").mkdir(parents=True, exist_ok=True)
    archives.unpack(Path(name), Path("within/out"))


def png_that_claims(name, width, height):
    Image.new("RGB", (1, 1)).save(name)
    raw = bytearray(Path(name).read_bytes())
    raw[16:24] = struct.pack(">II", width, height)
    raw[29:33] = struct.pack(">I", zlib.crc32(raw[12:29]))
    Path(name).write_bytes(raw)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on address space")
def test_what_is_too_large_is_refused_within_100_mb():
    png_that_claims("large.png", 9_000, 9_000)
    png_that_claims("huge.png", 60_000, 60_000)
    png_that_claims("thin.png", 1, 80_000)
    zeros = gzip.compress(bytes(10_000_000)) * 200
    for name, kind in {"file.tar": tarfile.REGTYPE, "name.tar": tarfile.XHDTYPE}.items():
        Path(name).write_bytes(gzip.compress(header("a", size=2_000_000_000, type=kind).tobuf()) + zeros)
    with zipfile.ZipFile("file.zip", "w") as archive:
        archive.writestr("a", b"")
        archive.filelist[0].file_size = 2_000_000_000
    expected = {
        "large.png": "more than 80,000,000 pixels",
        "huge.png": "more than 80,000,000 pixels",
        "thin.png": "more than 500 times",
        "file.tar": "expands to more than 1,000,000,000 bytes",
        "file.zip": "expands to more than 1,000,000,000 bytes",
        "name.tar": "a header of 2,000,000,000 bytes",
    }
    said = subprocess.run([sys.executable, "-c", UNDER_A_CAP, *expected], capture_output=True, text=True, check=True)
    for line, (name, words) in zip(said.stdout.splitlines(), expected.items(), strict=True):
        assert name in line and words in line
    assert not Path("out").exists()


def test_entries_are_counted(monkeypatch):
    monkeypatch.setattr(archives, "MAX_ENTRIES", 2)
    write_tar(*map(header, "abc"))
    with pytest.raises(InputError, match="more than 2 entries"):
        unpack()


@pytest.mark.parametrize("name", ["../escaped", "a/../../escaped", "..\\escaped", "{here}/escaped", "C:escaped"])
def test_no_name_leads_outside(name):
    write_tar(header(name := name.format(here=Path.cwd())))
    with zipfile.ZipFile("set.zip", "w") as archive:
        archive.writestr(name, b"")
    for file in ("set.tar", "set.zip"):
        with pytest.raises(InputError, match="outside the folder"):
            unpack(file)
    assert not list(Path().rglob("*escaped"))


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE])
def test_no_link_leads_outside(kind):
    Path("mine").write_text("kept")
    write_tar(header("door", type=kind, linkname="../../mine"), header("door", size=3))
    with pytest.raises(InputError, match=r"not a plain file|outside the folder"):
        unpack()
    assert Path("mine").read_text() == "kept"


def test_files_arrive_plain_and_whole():
    write_tar(header("./a/b", size=3, mode=0o4777), header("c", type=tarfile.LNKTYPE, linkname="a/b"))
    unpack()
    assert Path("within/out/c").read_text() == "xxx" and not Path("within/out/a/b").stat().st_mode & 0o4111
    os.truncate("set.tar", 1024)  # between two entries, which tarfile takes for the end
    with pytest.raises(InputError, match="cut short"):
        unpack()


def test_only_ordinary_images_are_decoded():
    Image.new("RGB", (8, 8)).save("postscript.png", "EPS")
    Image.fromarray(np.ones((8, 8), np.float32)).save("float.tif")
    for name, words in {"postscript.png": "cannot identify", "float.tif": "32-bit"}.items():
        with pytest.raises(InputError, match=words):
            read_rgb(Path(name))
    Image.fromarray(np.full((8, 8), 20 * 257, np.uint16)).save("deep.pgm")
    assert (read_rgb(Path("deep.pgm")) == 20).all()
