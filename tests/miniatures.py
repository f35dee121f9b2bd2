"""Small copies of every standard dataset, in their real layouts and formats, and models that make no error on them.

Each image shows its label in its mean colour. `--model tests/miniatures.py:oracle` reads it back.
"""

import pickle
import struct
import zlib
from functools import cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from timm.data import ImageNetInfo
from torch import nn

from ttabench.data.classes import imagenet_subset
from ttabench.data.corruptions import CORRUPTIONS, HELD_OUT, SEVERITIES
from ttabench.data.styles import OFFICE_HOME_CLASSES, PACS_CLASSES

STREETS = ("cityscapes", "bdd100k", "mapillary", "gta5", "synthia", "acdc")
FOLDERS = {
    "imagenetc": "ImageNet-C",
    "cifar10c": "CIFAR-10-C",
    "cifar100c": "CIFAR-100-C",
    "imagenet": "imagenet",
    "cifar10": "cifar-10-batches-py",
    "cifar100": "cifar-100-python",
    "imagenet_r": "imagenet-r",
    "imagenet_a": "imagenet-a",
    "imagenet_v2": "imagenetv2-matched-frequency-format-val",
    "imagenet_sketch": "sketch",
    "imagenette": "imagenette2-320",
    "pacs": "kfold",
    "officehome": "OfficeHomeDataset_10072016",
    "domainnet126": "DomainNet-126",
    **dict(zip(STREETS, ["cityscapes", "bdd100k", "mapillary", "GTA5", "RAND_CITYSCAPES", "acdc"], strict=True)),
}
# The outputs of a model for each. Those with some of ImageNet's classes take all 1,000.
OUTPUTS = {name: 1000 if name.startswith("imagenet") else 100 if "100" in name else 10 for name in FOLDERS}
OUTPUTS |= {"pacs": 7, "officehome": 65, "domainnet126": 126} | dict.fromkeys(STREETS, 19)
SOURCES = {"cifar10c": "cifar10", "cifar100c": "cifar100"} | dict.fromkeys(STREETS[1:], "cityscapes")
SOURCES |= dict.fromkeys(["imagenetc", "imagenet_r", "imagenet_a", "imagenet_v2", "imagenet_sketch"], "imagenet")


def build(dataset, root, images=8, shots=1, source=True):
    """Write `images` per domain, and source data with `shots` per class, unless they exist. Returns the copy."""
    if source and dataset in SOURCES:
        build(SOURCES[dataset], root, images, shots)
    if not (copy := Path(root, FOLDERS[dataset])).exists():
        copy.mkdir(parents=True)
        (copy / "ttabench-partial").touch()
        family = _streets if dataset in STREETS else _cifar if dataset.startswith("cifar") else _photos
        family(dataset, copy, images, shots, np.random.default_rng(list(dataset.encode())))
    return copy


def colour(label):
    return 30 + 20 * (np.asarray(label)[..., None] // [100, 10, 1] % 10)


def picture(label, random, size=(32, 32)):
    """Noise around the label's colour."""
    return (colour(label) + random.integers(-20, 21, (*size, 3))).astype(np.uint8)


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


class Oracle(nn.Module):
    def __init__(self, classes, per_pixel):
        super().__init__()
        self.colours, self.per_pixel = nn.Parameter(torch.tensor(colour(range(classes))) / 255), per_pixel

    def forward(self, images):
        seen = images.movedim(1, -1) if self.per_pixel else images.mean((2, 3))
        return -100 * (seen[..., None, :] - self.colours).abs().sum(-1).movedim(-1, 1)


def oracle(classes: int = 1000):
    return Oracle(classes, per_pixel=False)


def scene_oracle(classes: int = 19):
    return Oracle(classes, per_pixel=True)


@cache
def _wordnet_ids():
    return ImageNetInfo().label_names()


def _spread(labels, count):
    """`count` of these labels, from the first to the last."""
    return np.asarray(labels)[np.linspace(0, len(labels) - 1, count).round().astype(int)].tolist()


def _photos(dataset, copy, images, shots, random):
    def write(folder, labels, names, file, size=None):
        paths = [f"{names[label]}/{file.format(number)}" for number, label in enumerate(labels)]
        for path, label in zip(paths, labels, strict=True):
            pixels = picture(label, random, (28, 28) if size else random.integers(24, 40, 2))
            save(copy / folder / path, pixels.repeat(size // 28, 0).repeat(size // 28, 1) if size else pixels)
        return paths

    ids, official = _wordnet_ids(), "ILSVRC2012_val_{:08}.JPEG"
    labels = (
        imagenet_subset(dataset).mask
        if dataset in ("imagenet_r", "imagenet_a", "imagenette")
        else range(OUTPUTS[dataset])
    )
    some, every = _spread(labels, images), _spread(labels, max(images, shots * len(labels)))
    match dataset:
        case "imagenetc":
            for folder in (f"{name}/{severity}" for name in CORRUPTIONS + HELD_OUT for severity in SEVERITIES):
                write(folder, some, ids, official, 224)
        case "imagenet" | "imagenette":
            write("val", some, ids, official)
            write("train", list(labels) * shots, ids, "n_{}.JPEG")
        case "imagenet_v2":
            write("", some, labels, "{:040x}.jpeg")
        case "imagenet_r" | "imagenet_a" | "imagenet_sketch":
            write("", some, ids, "0.{:06}_a name _ b.jpg" if dataset == "imagenet_a" else "sketch_{}.JPEG")
            (copy / "README.txt").write_text("\n".join(ids[label] for label in labels))
        case "pacs":
            for domain in ("art_painting", "cartoon", "photo", "sketch"):
                write(domain, every, PACS_CLASSES.split(), "{}.png" if domain == "sketch" else "pic_{:03}.jpg")
            (copy / "sketch/dog/n02103406_4068-1.png").write_bytes(b"\x89PNG damaged, as in the real set")
        case "officehome":
            for domain in ("Art", "Clipart", "Product", "Real World"):
                write(domain, every, OFFICE_HOME_CLASSES.split(), "{:05}.jpg")
        case "domainnet126":
            names = [f"thing_{number}" for number in random.permutation(345)]  # the labels' order is no plain sort
            for domain in ("clipart", "painting", "real", "sketch"):
                *paths, _unlisted = write(domain, [*every, 344], names, domain + "_{:06}.jpg")
                lines = [f"{domain}/{path} {label}" for path, label in zip(paths, every, strict=True)]
                (copy / f"{domain}_list.txt").write_text("\n".join(lines))


class _Python2(pickle._Pickler):
    """Writes text and bytes as Python 2's strings, which CIFAR's files have."""

    def save_string(self, text):
        raw = text.encode() if isinstance(text, str) else text
        self.write(pickle.BINSTRING + struct.pack("<i", len(raw)) + raw)

    dispatch = pickle._Pickler.dispatch | {str: save_string, bytes: save_string}


def _cifar(dataset, copy, images, shots, random):
    def dump(name, **content):
        with (copy / name).open("wb") as file:
            _Python2(file, protocol=2).dump(content)

    def pixels(labels):
        return np.stack([picture(label, random) for label in labels])

    classes = OUTPUTS[dataset]
    test, train = (random.permutation(each) for each in (_spread(range(classes), images), [*range(classes)] * shots))
    if dataset.endswith("c"):
        np.save(copy / "labels.npy", np.tile(test, 5).astype(np.uint8))
        for name in CORRUPTIONS + HELD_OUT:
            np.save(copy / f"{name}.npy", pixels(np.tile(test, 5)))
        return
    batches = {f"data_batch_{number}": part for number, part in enumerate(np.array_split(train, 5), 1)}
    for name, labels in (batches | {"test_batch": test} if classes == 10 else {"train": train, "test": test}).items():
        planes = pixels(labels).transpose(0, 3, 1, 2).reshape(len(labels), -1)
        fine = {"fine_labels": labels.tolist(), "coarse_labels": (labels // 5).tolist()}
        dump(name, data=planes, **{"labels": labels.tolist()} if classes == 10 else fine)
    names = {"label_names" if classes == 10 else "fine_label_names": [f"c{label:02}" for label in range(classes)]}
    dump("batches.meta" if classes == 10 else "meta", **names)


_CITYSCAPES = [7, 8, 11, 12, 13, 17, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 31, 32, 33, 0]
# What a mask holds for each of the 19 classes, and last for an unscored pixel.
RAW_IDS = {
    "cityscapes": _CITYSCAPES,
    "gta5": [*_CITYSCAPES[:-1], 34],
    "mapillary": [24, 15, 17, 6, 3, 47, 48, 50, 30, 29, 27, 19, 21, 55, 61, 54, 58, 57, 52, 65],
    "synthia": [3, 4, 2, 21, 5, 7, 15, 9, 6, 16, 1, 10, 17, 8, 18, 19, 20, 12, 11, 0],
    **{name: [*range(19), 255] for name in ("bdd100k", "acdc")},
}


def _streets(dataset, copy, images, shots, random):
    def write(image, mask, count=images, sizes=((32, 64),)):
        for number in range(count):
            # Two classes side by side, and unscored pixels between them, where JPEG and resizing mix the colours.
            height, width = sizes[number % len(sizes)]
            classes = np.tile(np.repeat([(3 * number) % 19, (3 * number + 10) % 19], width // 2), (height, 1))
            save(
                copy / image.format(number),
                (colour(classes) + random.integers(-3, 4, (height, width, 1))).astype(np.uint8),
            )
            classes[:, width // 2 - 4 : width // 2 + 4] = -1
            save_mask(dataset, copy / mask.format(number), np.array(RAW_IDS[dataset], np.uint8)[classes])

    match dataset:
        case "cityscapes":
            for split, city in (("val", "lindau"), ("train", "aachen")):
                name = f"{split}/{city}/{city}_{{:06}}_000019"
                write(f"leftImg8bit/{name}_leftImg8bit.png", f"gtFine/{name}_gtFine_labelIds.png")
                save(copy / f"gtFine/{name.format(0)}_gtFine_color.png", picture(0, random))
        case "bdd100k":
            write("images/10k/val/7d06fefd-{:08x}.jpg", "labels/sem_seg/masks/val/7d06fefd-{:08x}.png")
        case "mapillary":
            write("validation/images/-x_{}.jpg", "validation/labels/-x_{}.png", sizes=[(32, 48), (48, 32)])
        case "gta5" | "synthia":
            name = "{:05}.png" if dataset == "gta5" else "{:07}.png"
            folders, prefix = (("images", "labels"), "gtav") if dataset == "gta5" else (("RGB", "GT/LABELS"), "synthia")
            write(
                *(f"{folder}/{name}" for folder in folders), images + 1, [(32, 64), (30, 64)][: 1 + (prefix == "gtav")]
            )
            (copy / f"{prefix}_split_val.txt").write_text("".join(f"{name.format(n + 1)}\n" for n in range(images)))
        case "acdc":
            for number, condition in enumerate(("fog", "night", "rain", "snow")):
                name = f"GOPR047{number}/GOPR047{number}_frame_{{:06}}"
                for split in (f"{condition}/train", f"{condition}/val"):
                    write(f"rgb_anon/{split}/{name}_rgb_anon.png", f"gt/{split}/{name}_gt_labelTrainIds.png")
                save(copy / f"rgb_anon/{condition}/train_ref/{name.format(0)}_rgb_ref_anon.png", picture(0, random))


def save_mask(dataset, path, ids):
    path.parent.mkdir(parents=True, exist_ok=True)
    if dataset != "synthia":
        mask = Image.fromarray(ids)
        if dataset in ("gta5", "mapillary"):
            mask.putpalette(bytes(range(255, -1, -1)) * 3)
        return mask.save(path)
    # 16-bit RGB, which Pillow cannot write: the class in red, and an instance number in green.
    rows = np.dstack([ids, np.full(ids.shape, 700), np.zeros(ids.shape)]).astype(">u2")
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", *ids.shape[::-1], 16, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows)),
        b"IEND",
    ]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
