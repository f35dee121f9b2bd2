"""What each standard dataset's folder is called, and how to know it."""

import re
from dataclasses import dataclass

from ttabench.data.corruptions import CORRUPTIONS, HELD_OUT

GROUPS = ("noise", "blur", "weather", "digital", "extra")  # ImageNet-C's archives, which some unpack side by side


def plain(name: str) -> str:
    """Without what tools disagree on: `Real World`, `Real_World` and `realworld` are one name."""
    return re.sub(r"[\W_]", "", name.lower())


@dataclass(frozen=True)
class Home:
    """All but the title and the folder are in `plain` spelling."""

    title: str
    folder: str  # where a new copy goes
    marks: str  # a pattern that something directly in a copy matches
    aliases: str = ""  # what other tools call the folder
    inner: str = ""  # folders that may stand between that one and the copy

    @property
    def names(self) -> set[str]:
        return {plain(self.title), plain(self.folder), *self.aliases.split()}


_CORRUPTIONS = "|".join(map(plain, CORRUPTIONS + HELD_OUT))
_ARRAYS = f"({_CORRUPTIONS}|labels)npy|ttabenchmanifestjson"
_WORDNET = r"n\d{8}"

HOMES = {
    "imagenetc": Home("ImageNet-C", "ImageNet-C", "|".join([_CORRUPTIONS, *GROUPS, "ttabenchmanifestjson"])),
    "cifar10c": Home("CIFAR-10-C", "CIFAR-10-C", _ARRAYS),
    "cifar100c": Home("CIFAR-100-C", "CIFAR-100-C", _ARRAYS),
    "imagenet": Home("ImageNet", "imagenet", "train|val", "imagenet2012 imagenet1k ilsvrc ilsvrc2012", "data clsloc"),
    "cifar10": Home("CIFAR-10", "cifar-10-batches-py", r"databatch\d|testbatch"),
    "cifar100": Home("CIFAR-100", "cifar-100-python", "meta"),
    "imagenet_r": Home("ImageNet-R", "imagenet-r", _WORDNET),
    "imagenet_a": Home("ImageNet-A", "imagenet-a", _WORDNET),
    "imagenet_v2": Home(
        "ImageNet-V2", "imagenetv2-matched-frequency-format-val", rf"\d+|{_WORDNET}", "imagenetv2matchedfrequency"
    ),
    "imagenet_sketch": Home("ImageNet-Sketch", "ImageNet-Sketch", _WORDNET, "sketch"),
    "imagenette": Home("Imagenette", "imagenette2-320", "train|val", "imagenette2"),
    "pacs": Home("PACS", "PACS", "art|artpainting|cartoon|photo|sketch", "kfold", "images"),
    "officehome": Home("Office-Home", "OfficeHomeDataset_10072016", "art|clipart|product|realworld"),
    "domainnet126": Home("DomainNet-126", "DomainNet-126", "clipart|painting|real|sketch", "domainnet"),
    "cityscapes": Home("Cityscapes", "cityscapes", "(leftimg8bit|gtfine)(trainvaltest)?"),
    "bdd100k": Home("BDD-100K", "bdd100k", "images|labels|seg", "bdd"),
    "mapillary": Home("Mapillary Vistas", "mapillary", "validation"),
    "gta5": Home("GTA5", "GTA5", "images|labels", "gtav gta"),
    "synthia": Home("SYNTHIA", "RAND_CITYSCAPES", "rgb|gt", "synthiarandcityscapes"),
    "acdc": Home("ACDC", "acdc", "rgbanon(trainvaltest)?|gt(trainval)?"),
}
# Marks that several sets share, or that any folder may hold. They count only in a folder with the set's name.
VAGUE = r"art|clipart|sketch|images|train|val|gt|meta|extra|labelsnpy|ttabenchmanifestjson|\d+"
