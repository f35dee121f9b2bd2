"""Image files, read within limits."""

import hashlib
import io
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageFile

from ttabench.cache import cached
from ttabench.errors import InputError, blame
from ttabench.storage import digest

MAX_PIXELS = 80_000_000
MAX_ELONGATION = 500  # resizing the short side of a thinner image would make it huge
# Pillow goes by content, not by name, and would hand some other formats to outside programs.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "WEBP", "TIFF", "PPM", "AVIF")


@contextmanager
def open_image(path: Path) -> Iterator[ImageFile.ImageFile]:
    """The image, not yet decoded. Whatever goes wrong with it is blamed on the file."""
    with blame(f"The image {path} cannot be read"):
        try:
            with Image.open(path, formats=_FORMATS) as image:
                if image.width * image.height > MAX_PIXELS:
                    raise Image.DecompressionBombError
                if max(image.size) > MAX_ELONGATION * min(image.size):
                    raise InputError(f"one of its sides is more than {MAX_ELONGATION} times the other.")
                yield image
        except Image.DecompressionBombError:
            raise InputError(f"it has more than {MAX_PIXELS:,} pixels.") from None


def image_shape(path: Path) -> tuple[int, ...]:
    with open_image(path) as image:
        return image.height, image.width


def read_rgb(path: Path) -> np.ndarray:
    with open_image(path) as image:
        # Pillow's conversion would clip values of more than 8 bits, not scale them.
        if image.mode.startswith("I;16") or (image.mode, image.format) == ("I", "PPM"):
            return np.dstack([np.asarray(image) >> 8] * 3).astype(np.uint8)
        if image.mode in ("I", "F"):
            raise InputError("it has 32-bit values, whose range is not known. Save it with 8 or 16 bits.")
        return np.asarray((image.convert("RGBA") if image.mode == "P" else image).convert("RGB"))


def as_jpeg(pixels: np.ndarray) -> bytes:
    """As ImageNet-C stores its images."""
    Image.fromarray(pixels).save(encoded := io.BytesIO(), "JPEG", quality=85)
    return encoded.getvalue()


def files_digest(folder: Path, paths: np.ndarray) -> bytes:
    """Of these files' content. As in git, they are read again only if their sizes or times have changed."""

    def of_file(path: str) -> str:
        with open(f"{folder}/{path}", "rb", buffering=0) as file:  # noqa: PTH123
            return hashlib.sha256(hashlib.sha256(file.read()).digest()).hexdigest()

    def of_content() -> bytes:
        with ThreadPoolExecutor() as pool:
            chunks = np.array_split(paths, len(paths) // 256 + 1)
            return digest(list(pool.map(lambda chunk: digest(list(map(of_file, chunk))), chunks))).encode()

    with blame(f"An image in {folder} cannot be read"):
        stats = (os.stat(f"{folder}/{path}") for path in paths)  # noqa: PTH116, as making a Path takes longer than this
        stamps = np.fromiter(((s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in stats), dtype=(np.int64, 3))
        return cached("fingerprints", digest(folder.resolve(), paths.tolist(), stamps.tobytes()), of_content)
