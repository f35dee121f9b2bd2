"""Street scenes for segmentation, all scored on the 19 classes of Cityscapes."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ttabench.data.classes import Classes
from ttabench.data.copies import Absent, Copy, locate, require_copy
from ttabench.data.domain_set import DomainSet
from ttabench.data.files import image_shape
from ttabench.data.folders import contents
from ttabench.data.official import read_list
from ttabench.data.scene_files import SceneFiles, scaled
from ttabench.errors import InputError, some
from ttabench.progress import say

_NAMES = (
    *("road", "sidewalk", "building", "wall", "fence", "pole", "traffic light", "traffic sign", "vegetation"),
    *("terrain", "sky", "person", "rider", "car", "truck", "bus", "train", "motorcycle", "bicycle"),
)
CONDITIONS = ("fog", "night", "rain", "snow")  # ACDC's


def _ids(text: str) -> tuple[tuple[int, ...], ...]:
    return tuple(tuple(map(int, group.split(","))) for group in text.split())


_CITYSCAPES_IDS = _ids("7 8 11 12 13 17 19 20 21 22 23 24 25 26 27 28 31 32 33")


@dataclass(frozen=True)
class Layout:
    """Of one domain. Files may lie in subfolders, and an image and its mask share a name but for the endings."""

    images: tuple[str, ...]  # the folder, as each release or tool has it
    masks: tuple[str, ...]
    count: int
    image_ending: str = ""  # a pattern
    mask_ending: str = ""
    ids: tuple[tuple[int, ...], ...] = tuple((label,) for label in range(len(_NAMES)))
    split: tuple[str, str] | None = None  # the list of the images to score, and the MD5 of its words
    in_red: bool = False
    square: bool = False


def _cityscapes(split: str, count: int) -> Layout:
    images, masks = ((f"{kind}/{split}", f"{kind}_trainvaltest/{kind}/{split}") for kind in ("leftImg8bit", "gtFine"))
    return Layout(images, masks, count, "_leftImg8bit", "_gtFine_labelIds", _CITYSCAPES_IDS)


def _acdc(folder: str, count: int) -> Layout:
    images = (f"rgb_anon/{folder}", f"rgb_anon_trainvaltest/rgb_anon/{folder}")
    return Layout(images, (f"gt/{folder}", f"gt_trainval/gt/{folder}"), count, "_rgb_anon", "_gt_labelTrainIds")


_TRAINING = _cityscapes("train", 2_975)  # the source data of all
LAYOUTS = {
    "cityscapes": _cityscapes("val", 500),
    "bdd100k": Layout(
        ("images/10k/val", "seg/images/val", "images/val"),
        ("labels/sem_seg/masks/val", "seg/labels/val", "labels/val"),
        1_000,
        mask_ending="(_train_id)?",
    ),
    "mapillary": Layout(
        ("validation/images",),
        ("validation/labels", "validation/v1.2/labels"),  # those of v2.0 have other ids
        2_000,
        ids=_ids("13,24,41 2,15 17 6 3 45,47 48 50 30 29 27 19 20,21,22 55 61 54 58 57 52"),
        square=True,
    ),
    "gta5": Layout(
        ("images",),
        ("labels",),
        6_382,
        ids=_CITYSCAPES_IDS,
        split=("gtav_split_val.txt", "56b311a7ee4085d77821c91d5c4bd75b"),
    ),
    "synthia": Layout(
        ("RGB",),
        ("GT/LABELS",),
        2_820,
        ids=_ids("3 4 2 21 5 7 15 9 6 16 1 10 17 8 18 19 20 12 11"),
        split=("synthia_split_val.txt", "882664a042449192ce29c657fd7ca857"),
        in_red=True,
    ),
}


def open_streets(root: Path | None, dataset: str, height: int | None) -> DomainSet:
    training = {"train": _TRAINING} if dataset == "cityscapes" else {}
    return _open(root, dataset, {dataset: LAYOUTS[dataset]} | training, height)


def open_acdc(root: Path | None, split: str, height: int | None) -> DomainSet:
    counts = {name: 400 if split == "train" else 106 if name == "night" else 100 for name in CONDITIONS}
    layouts = {name: _acdc(f"{name}/{split}", count) for name, count in counts.items()}
    # DAFormer's users may have only a flattened copy, in which nothing tells the conditions apart.
    flattened = _acdc(split, sum(counts.values()))
    folder = require_copy("acdc", root).folder
    if locate(folder, *flattened.images) and not any(locate(folder, *each.images) for each in layouts.values()):
        layouts = {"acdc": flattened}
    return _open(root, "acdc", layouts, height)


def _open(root: Path | None, dataset: str, layouts: dict[str, Layout], height: int | None) -> DomainSet:
    copy = require_copy(dataset, root)
    return DomainSet(
        domains=tuple(name for name in layouts if name != "train"),
        extra_domains=tuple(layouts.keys() & {"train"}),
        load=lambda domain, _: _load(copy, dataset, layouts[domain], height),
        classes=Classes(len(_NAMES), _NAMES, "those of Cityscapes"),
        origin=copy.origin,
        segmented=True,
        find_source=partial(_source, root, height if dataset == "cityscapes" else None),
    )


def _source(root: Path | None, height: int | None) -> SceneFiles:
    return _load(require_copy("cityscapes", root), "cityscapes", _TRAINING, height)


def _load(copy: Copy, dataset: str, layout: Layout, height: int | None) -> SceneFiles:
    image_folder, mask_folder = copy.place(*layout.images), copy.place(*layout.masks)
    images = _by_name(copy, image_folder, rf"(.+){layout.image_ending}\.\w+")
    masks = _by_name(copy, mask_folder, rf"(.+?){layout.mask_ending}\.png")
    listed = read_list(copy, dataset, *layout.split) if layout.split else None
    names = sorted(images.keys() | masks.keys() if listed is None else {Path(name).stem for name in listed})
    pairs = {images[name]: masks[name] for name in names if name in images and name in masks}
    if not pairs:
        raise Absent(f"No image in {image_folder} has a mask in {mask_folder}.")
    scenes = _of_one_size(copy.folder, pairs, layout, height)
    if len(pairs) != layout.count:
        lacking = {image_folder: set(names) - images.keys(), mask_folder: set(names) - masks.keys()}
        causes = "".join(f"; {folder} lacks {some(sorted(rest))}" for folder, rest in lacking.items() if rest)
        fault = f"{image_folder} has {len(pairs):,} images with masks, and should have {layout.count:,}"
        copy.refuse(fault + causes, scenes)
    return scenes


def _by_name(copy: Copy, folder: Path, pattern: str) -> dict[str, str]:
    """The paths within the copy of the files below `folder`, by the part of their name that the pattern captures."""
    subfolders, files = contents(folder)
    prefix, matches = folder.relative_to(copy.folder).as_posix(), (re.fullmatch(pattern, name, re.I) for name in files)
    found = {match[1]: f"{prefix}/{match[0]}" for match in matches if match}
    for name in subfolders:
        found |= _by_name(copy, folder / name, pattern)
    return found


def _of_one_size(folder: Path, masks: dict[str, str], layout: Layout, height: int | None) -> SceneFiles:
    shapes = {key: image_shape(folder / key) for key in masks}
    if skipped := [key for key, mask in masks.items() if image_shape(folder / mask) != shapes[key]]:
        if len(skipped) > len(masks) / 2:
            raise InputError(f"Most images in {folder} have another size than their masks, such as {skipped[0]}.")
        say(f"Skipping {len(skipped):,} of {len(masks):,} images, whose masks have another size: {some(skipped)}.")
    keys = np.array([key for key in masks if key not in skipped], dtype=object)
    tallest, widest = np.max([scaled(shapes[key], height) for key in keys], axis=0).tolist()
    shape = (tallest, tallest if layout.square else widest)
    return SceneFiles(keys, np.zeros(len(keys), np.int64), folder, masks, layout.ids, layout.in_red, height, shape)
