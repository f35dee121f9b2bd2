"""PACS, Office-Home and DomainNet-126: the same classes as photos, paintings, sketches and so on."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ttabench.data.classes import Classes, listed_classes
from ttabench.data.copies import Copy, require_copy
from ttabench.data.domain_set import DomainSet
from ttabench.data.imagenet import MARGIN
from ttabench.data.images import ImageFiles
from ttabench.data.official import class_folders, read_list
from ttabench.errors import InputError, blame, some

PACS = {"art_painting": 2_048, "cartoon": 2_344, "photo": 1_670, "sketch": 3_928}  # without the unreadable one
PACS_CLASSES = "dog elephant giraffe guitar horse house person"
OFFICE_HOME = {"art": 2_427, "clipart": 4_365, "product": 4_439, "real_world": 4_357}
OFFICE_HOME_CLASSES = """
    Alarm_Clock Backpack Batteries Bed Bike Bottle Bucket Calculator Calendar Candles Chair Clipboards Computer Couch
    Curtains Desk_Lamp Drill Eraser Exit_Sign Fan File_Cabinet Flipflops Flowers Folder Fork Glasses Hammer Helmet
    Kettle Keyboard Knives Lamp_Shade Laptop Marker Monitor Mop Mouse Mug Notebook Oven Pan Paper_Clip Pen Pencil
    Postit_Notes Printer Push_Pin Radio Refrigerator Ruler Scissors Screwdriver Shelf Sink Sneakers Soda Speaker Spoon
    TV Table Telephone ToothBrush Toys Trash_Can Webcam
"""
DOMAINNET_MD5 = {  # of each list's words
    "clipart": "4ebbdf209f7908f895532031e73a3b03",
    "painting": "c3b0a9c31967e9e6b9b81b60b3420236",
    "real": "fb53cd989a80720fa140a876e2820599",
    "sketch": "9c8a4b890edb8f7b49a79a02d56b0a29",
}
_DOMAINNET_ORDERS = {  # the usual ones, by source domain
    "real": ("clipart", "painting", "sketch"),
    "clipart": ("sketch", "real", "painting"),
    "painting": ("real", "sketch", "clipart"),
    "sketch": ("painting", "clipart", "real"),
}


def open_pacs(root: Path | None, held_out: str | None) -> DomainSet:
    copy = require_copy("pacs", root)
    classes = _classes(copy, PACS_CLASSES)

    def load(domain: str) -> ImageFiles:
        folder = copy.place(domain, domain.removesuffix("_painting"))
        return class_folders(copy, folder, classes, PACS[domain], "dog/n02103406_4068-1.png" * (domain == "sketch"))

    targets = [held_out] if held_out else list(PACS)
    return _split(copy, classes, load, targets, [domain for domain in PACS if domain not in targets])


def open_officehome(root: Path | None, trained_on: str | None) -> DomainSet:
    copy = require_copy("officehome", root)
    classes = _classes(copy, OFFICE_HOME_CLASSES)

    def load(domain: str) -> ImageFiles:
        return class_folders(copy, copy.place(domain), classes, OFFICE_HOME[domain])

    targets = [domain for domain in OFFICE_HOME if domain != trained_on]
    return _split(copy, classes, load, targets, [trained_on] if trained_on else [])


def open_domainnet(root: Path | None, trained_on: str) -> DomainSet:
    copy = require_copy("domainnet126", root)

    def load(domain: str) -> ImageFiles:
        folder, name = copy.place(domain), f"{domain}_list.txt"
        words = read_list(copy, "domainnet126", name, DOMAINNET_MD5[domain])
        with blame(f"{copy.folder / name} must have lines such as `{domain}/bird/1.jpg 11`"):
            keys = np.array([path.split("/", 1)[1] for path in words[::2]], dtype=object)
            listed = ImageFiles(keys, np.array(words[1::2], np.uint8).astype(np.int64).reshape(len(keys)), folder)
        found = np.array([os.path.isfile(f"{folder}/{key}") for key in keys], bool)  # noqa: PTH113, thrice as quick
        if not found.any():
            raise InputError(f"{folder} has none of the images that {name} lists.")
        if not found.all():
            copy.refuse(f"{folder} lacks {some(keys[~found])}", listed.take(found))
        return listed.take(found)

    dataset = _split(copy, Classes(126, rule=copy.title), load, _DOMAINNET_ORDERS[trained_on], [trained_on])
    return replace(dataset, margin=MARGIN, source_margin=MARGIN)


def _classes(copy: Copy, usual: str) -> Classes:
    """In the usual order, unless the copy has a classes.txt for a checkpoint that was trained on another."""
    names = tuple(usual.split())
    listed = listed_classes(copy.folder)
    if listed and listed.count != len(names):
        raise InputError(f"{copy.title} has {len(names)} classes, but there are {listed.count} in {listed.rule}.")
    return listed or Classes(len(names), names, copy.title)


def _split(
    copy: Copy, classes: Classes, load: Callable[[str], ImageFiles], targets: Sequence[str], sources: Sequence[str]
) -> DomainSet:
    """The domains that the model was trained on are its source data, and run only when asked for."""

    def find_source() -> ImageFiles:
        parts = [load(domain) for domain in sources]
        keys = np.concatenate([f"{part.folder.name}/" + part.keys for part in parts])
        return ImageFiles(keys, np.concatenate([part.labels for part in parts]), copy.folder)

    return DomainSet(
        domains=tuple(targets),
        extra_domains=tuple(sources),
        load=lambda domain, _: load(domain),
        classes=classes,
        origin=copy.origin,
        squash=True,
        find_source=find_source if sources else None,
    )
