"""Making a corruption set, in its official layout, from clean images."""

import multiprocessing
import signal
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ttabench.data.archives import unpack
from ttabench.data.classes import Classes, imagenet_classes
from ttabench.data.copies import Manifest, find_copy
from ttabench.data.corruptions import CORRUPTIONS, SEVERITIES, check_corruptions, corrupt
from ttabench.data.corruptions.frost import read_photos
from ttabench.data.files import as_jpeg
from ttabench.data.folders import clean_images, contents
from ttabench.data.geometry import STANDARD_CROP, Geometry
from ttabench.data.homes import HOMES
from ttabench.data.images import ImageFiles
from ttabench.environment import usable_cores
from ttabench.errors import InputError, blame
from ttabench.progress import track
from ttabench.storage import digest, replacing

_CHUNK = 16  # images per job


@dataclass(frozen=True)
class _Job:
    """Some clean images, to be corrupted in one way at some severities."""

    images: ImageFiles
    corruption: str
    severities: Sequence[int]
    seed: int
    frost_photos: Path | None

    def corrupted(self, index: int, family: str, geometry: Geometry) -> list[np.ndarray]:
        clean, key = geometry(self.images.read(index)), (self.seed, self.images.keys[index])
        return [corrupt(clean, self.corruption, level, family, key, self.frost_photos) for level in self.severities]

    def as_array(self) -> np.ndarray:
        """[severity, image, 32, 32, 3]"""
        return np.stack([self.corrupted(index, "cifar", Geometry(32, 32)) for index in range(len(self.images))], 1)

    def write_files(self, copy: Path, class_names: Sequence[str]) -> None:
        for index, (key, class_name) in enumerate(zip(self.images.keys, class_names, strict=True)):
            name = Path(key).name.removesuffix(".JPEG") + ".JPEG"
            versions = self.corrupted(index, "imagenet", STANDARD_CROP)
            for severity, pixels in zip(self.severities, versions, strict=True):
                folder = copy / self.corruption / str(severity) / class_name
                folder.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(as_jpeg(pixels))


def generate(
    clean: Path,
    root: Path,
    like: str,
    corruptions: Sequence[str] = CORRUPTIONS,
    severities: Sequence[int] = SEVERITIES,
    samples: int | None = None,
    seed: int = 0,
    frost_photos: Path | None = None,
) -> Path:
    """Write what the generated copy in `root` still lacks, on all cores, and return its folder."""
    check_corruptions(corruptions)
    if like != "imagenetc" and set(severities) != set(SEVERITIES):
        raise InputError(f"{HOMES[like].title} keeps all five severities in one file, so --severity does not apply.")
    classes = imagenet_classes() if like == "imagenetc" else Classes(10 if like == "cifar10c" else 100)
    frost = digest(*(photo.tobytes() for photo in read_photos(frost_photos, 1.0))) if frost_photos else "drawn"
    with _class_folders(clean) as folder:
        images, classes = clean_images(folder, classes)
        if samples and samples > len(images):
            raise InputError(f"--samples is {samples:,}, but {clean} has only {len(images):,} images.")
        images = images.sample(samples or len(images))
        images.shapes()  # refuses a file that is no image before any work is done
        names = [] if like == "imagenetc" else list(classes.names)
        copy, manifest = _open_copy(root, Manifest(like, len(images), seed, images.fingerprint(), frost, names))
        chunks = [images.take(rows) for rows in np.array_split(np.arange(len(images)), -(-len(images) // _CHUNK))]
        lacking = {name: [s for s in sorted(set(severities)) if not manifest.has(name, s)] for name in corruptions}
        jobs = [
            _Job(chunk, name, levels, seed, frost_photos)
            for name, levels in lacking.items()
            if levels
            for chunk in chunks
        ]
        _work(jobs, len(chunks), copy, manifest, images.labels)
    return copy


def _work(jobs: list[_Job], per_corruption: int, copy: Path, manifest: Manifest, labels: np.ndarray) -> None:
    results: Iterator[Any]
    with _workers() as pool:
        if manifest.like == "imagenetc":
            names = np.array(imagenet_classes().names)
            results = pool.map(_Job.write_files, jobs, [copy] * len(jobs), [names[job.images.labels] for job in jobs])
        else:
            _save(copy / "labels.npy", np.tile(labels, len(SEVERITIES)).astype(np.uint8))
            results = pool.map(_Job.as_array, jobs)
        results = track(results, len(jobs), "Corrupting")
        for job in jobs[::per_corruption]:
            arrays = list(islice(results, per_corruption))
            if manifest.like != "imagenetc":
                _save(copy / f"{job.corruption}.npy", np.concatenate(arrays, 1).reshape(-1, 32, 32, 3))
            manifest.finished += [f"{job.corruption}/{severity}" for severity in job.severities]
            manifest.write(copy)
        next(results, None)  # lets the bar finish


@contextmanager
def _workers() -> Iterator[ProcessPoolExecutor]:
    ignore_interrupt = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
    pool = ProcessPoolExecutor(usable_cores(), multiprocessing.get_context("spawn"), **ignore_interrupt)  # type: ignore[call-overload]
    try:
        yield pool
    finally:
        # A second Ctrl-C during this short wait would leave the workers, and so the exit, waiting for ever.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        pool.shutdown(cancel_futures=True)
        signal.signal(signal.SIGINT, handler)


@contextmanager
def _class_folders(clean: Path) -> Iterator[Path]:
    """`clean` itself or, if it is an archive, the folder that it unpacks to."""
    if not clean.is_file():
        yield clean
        return
    with TemporaryDirectory() as scratch:
        unpack(clean, Path(scratch))
        top = contents(Path(scratch))[0]
        wrapped = len(top) == 1 and contents(Path(scratch, top[0]))[0]
        yield Path(scratch, top[0]) if wrapped else Path(scratch)


def _open_copy(root: Path, recipe: Manifest) -> tuple[Path, Manifest]:
    copy = find_copy(recipe.like, root)
    if copy is None:
        copy = root / HOMES[recipe.like].folder
        with blame(f"Cannot write to {copy}"):
            recipe.write(copy)
    manifest = Manifest.read(copy)
    if manifest is None:
        raise InputError(f"{copy} holds data that ttabench did not generate. Choose another DATA_ROOT.")
    if manifest != recipe:
        raise InputError(
            f"{copy} was generated from other images, or with another --samples, --seed or --frost-photos. "
            "Choose another DATA_ROOT, or delete that folder."
        )
    return copy, manifest


def _save(path: Path, array: np.ndarray) -> None:
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.save(file, array)
