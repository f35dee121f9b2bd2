"""Where each standard dataset is offered, and on what terms."""

from dataclasses import dataclass

from ttabench.data.corruptions import CORRUPTIONS, HELD_OUT


@dataclass(frozen=True)
class Download:
    name: str
    url: str  # empty if it needs an account
    megabytes: float  # roughly
    digest: str = ""  # MD5 or SHA-256, where one is published
    holds: tuple[str, ...] = ("",)  # what is moved into the copy, each in one step; "" is the whole of it
    part: str = ""  # the subfolder for its files, where many archives hold one folder

    @property
    def is_list(self) -> bool:
        return self.name.endswith(".txt")


@dataclass(frozen=True)
class Offer:
    page: str
    terms: str
    downloads: tuple[Download, ...] = ()
    by_hand: str = ""  # what cannot be fetched or unpacked for the user


def _zenodo(record: int, name: str, megabytes: int, md5: str, holds: tuple[str, ...]) -> Download:
    return Download(name, f"https://zenodo.org/records/{record}/files/{name}?download=1", megabytes, md5, holds)


def _at(url: str, megabytes: float, digest: str = "", holds: tuple[str, ...] = ("",), part: str = "") -> Download:
    return Download(url.rpartition("/")[2], url, megabytes, digest, holds, part)


def _list(url: str, megabytes: float, sha256: str) -> Download:
    return _at(url, megabytes, sha256, (url.rpartition("/")[2],))


_OPEN, _RESEARCH = "CC BY 4.0", "for non-commercial research"
_ARRAYS = tuple(f"{name}.npy" for name in (*CORRUPTIONS, *HELD_OUT, "labels"))
_BERKELEY, _HUB = "https://people.eecs.berkeley.edu/~hendrycks", "https://huggingface.co/datasets"
_TORONTO, _VISDA = "https://www.cs.toronto.edu/~kriz", "http://csr.bu.edu/ftp/visda/2019/multi-source"
_DRIVE, _GAMES = "https://drive.google.com/uc?id=", "https://download.visinf.tu-darmstadt.de/data/from_games"
_GITHUB = "https://raw.githubusercontent.com"
_ADACONTRAST = f"{_GITHUB}/DianCh/AdaContrast/c3c8b880131f2658d6fd0d5ed14d71f326174d57/datasets/domainnet-126"
_ROBUSTNET = f"{_GITHUB}/shachoi/RobustNet/1ff5c047d7abaf9ab1a7cca23aff812b2f09de15/split_data"

# fmt: off
OFFERS = {
    "imagenetc": Offer("https://zenodo.org/records/2235448", f"{_OPEN}; ImageNet's photos are {_RESEARCH}", (
        _zenodo(2235448, "noise.tar", 22566, "e80562d7f6c3f8834afb1ecf27252745", CORRUPTIONS[:3]),
        _zenodo(2235448, "blur.tar", 7113, "2d8e81fdd8e07fef67b9334fa635e45c", CORRUPTIONS[3:7]),
        _zenodo(2235448, "weather.tar", 12797, "33ffea4db4d93fe4a428c40a6ce0c25d", CORRUPTIONS[7:11]),
        _zenodo(2235448, "digital.tar", 7758, "89157860d7b10d5797849337ca2e5c03", CORRUPTIONS[11:]),
        _zenodo(2235448, "extra.tar", 15789, "d492dfba5fc162d8ec2c3cd8ee672984", HELD_OUT),
    )),
    "cifar10c": Offer("https://zenodo.org/records/2535967", _OPEN, (
        _zenodo(2535967, "CIFAR-10-C.tar", 2918, "56bf5dcef84df0e2308c6dcbcbbd8499", _ARRAYS),
    )),
    "cifar100c": Offer("https://zenodo.org/records/3555552", _OPEN, (
        _zenodo(3555552, "CIFAR-100-C.tar", 2918, "11f0ed0f1191edbf9fa23466ae6021d3", _ARRAYS),
    )),
    "imagenet": Offer("https://www.image-net.org/download.php", _RESEARCH, by_hand=(
        "download ILSVRC2012_img_val.tar (6.7 GB), ILSVRC2012_img_train.tar (148 GB) and "
        "ILSVRC2012_devkit_t12.tar.gz into {copy}, with an account. In that folder, sort them into class folders "
        "with\n    python -c \"from torchvision.datasets import ImageNet; ImageNet('.', 'val'); ImageNet('.')\"\n"
        "torchvision keeps a train or val folder that it finds, so move an unsorted one away first"
    )),
    "cifar10": Offer(f"{_TORONTO}/cifar.html", "cite Krizhevsky (2009)", (
        _at(f"{_TORONTO}/cifar-10-python.tar.gz", 170, "c58f30108f718f92721af3b95e74349a"),
    )),
    "cifar100": Offer(f"{_TORONTO}/cifar.html", "cite Krizhevsky (2009)", (
        _at(f"{_TORONTO}/cifar-100-python.tar.gz", 169, "eb9058c3a382ffc7106e4002c42a8d85"),
    )),
    "imagenet_r": Offer("https://github.com/hendrycks/imagenet-r", _RESEARCH, (
        _at(f"{_BERKELEY}/imagenet-r.tar", 2191, "a61312130a589d0ca1a8fca1f2bd3337"),
    )),
    "imagenet_a": Offer("https://github.com/hendrycks/natural-adv-examples", _RESEARCH, (
        _at(f"{_BERKELEY}/imagenet-a.tar", 688, "c3e55429088dc681f30d81f4726b6595"),
    )),
    "imagenet_v2": Offer(f"{_HUB}/vaishaal/ImageNetV2", _RESEARCH, (
        _at(f"{_HUB}/vaishaal/ImageNetV2/resolve/main/imagenetv2-matched-frequency.tar.gz", 1264,
            "f0c37fdf925916b19ea1323cd9a2208cdb6959ba2c32eef2a7fc393835c9ca7c"),
    )),
    "imagenet_sketch": Offer(f"{_HUB}/songweig/imagenet_sketch", _RESEARCH, (
        _at(f"{_HUB}/songweig/imagenet_sketch/resolve/main/data/ImageNet-Sketch.zip", 7594,
            "4d3ce6b82a7c48aabf14aeac105eb533e75707f152cc858f55bfc022031a72ed"),
    )),
    "imagenette": Offer("https://github.com/fastai/imagenette", f"ImageNet's photos are {_RESEARCH}", (
        _at("https://s3.amazonaws.com/fast-ai-imageclas/imagenette2-320.tgz", 342, "3df6f0d01a2c9592104656642f5e78a3"),
    )),
    "pacs": Offer("https://dali-dl.github.io/project_iccv2017.html", _RESEARCH, (
        Download("PACS.zip", f"{_DRIVE}1JFr8f805nMUelQWWmfnJR3y4_SYoN5Pd", 180),
    )),
    "officehome": Offer("https://www.hemanthdv.org/officeHomeDataset.html", _RESEARCH, (
        Download("OfficeHomeDataset_10072016.zip", f"{_DRIVE}0B81rNlvomiwed0V1YUxQdC1uOTg", 1000,
                 "b1c14819770c4448fd5b6d931031c91c"),
    )),
    "domainnet126": Offer("https://ai.bu.edu/M3SDA/", _RESEARCH, (
        _list(f"{_ADACONTRAST}/clipart_list.txt", .8,
              "057b0496db8b60a90804b1267b65d64e6f9bd548ef555521b4d63d9cfb3bdb6e"),
        _list(f"{_ADACONTRAST}/painting_list.txt", 1.3,
              "0d91298e5777ff28b8d1dabf673af566d1002e2331bea1972ac9dea27978f0db"),
        _list(f"{_ADACONTRAST}/real_list.txt", 2.5,
              "c567b5ddc123a243f010d2048123d57c987717febd064a298e2c155d24795af8"),
        _list(f"{_ADACONTRAST}/sketch_list.txt", 1,
              "4c52172cc37acc3bda07adf14e8ec8c7e542886175844ef2186ac787ea7a3c44"),
        _at(f"{_VISDA}/groundtruth/clipart.zip", 1300, "cd0d8f2d77a4e181449b78ed62bccf1e", ("clipart",)),
        _at(f"{_VISDA}/groundtruth/painting.zip", 3700, "1ae32cdb4f98fe7ab5eb0a351768abfd", ("painting",)),
        _at(f"{_VISDA}/real.zip", 6000, "dcc47055e8935767784b7162e7c7cca6", ("real",)),
        _at(f"{_VISDA}/sketch.zip", 2600, "658d8009644040ff7ce30bb2e820850f", ("sketch",)),
    )),
    "cityscapes": Offer("https://www.cityscapes-dataset.com/downloads/", _RESEARCH, (
        Download("leftImg8bit_trainvaltest.zip", "", 11600, holds=("leftImg8bit",)),
        Download("gtFine_trainvaltest.zip", "", 250, holds=("gtFine",)),
    )),
    "bdd100k": Offer("https://bdd-data.berkeley.edu/", _RESEARCH, (
        Download("bdd100k_images_10k.zip", "", 1100, "08f26aecceda982568063d3d5873378e", ("images/10k",)),
        Download("bdd100k_sem_seg_labels_trainval.zip", "", 419, "9a2968dde3345eeb689cffb1e26f9c78",
                 ("labels/sem_seg",)),
    )),
    "mapillary": Offer("https://www.mapillary.com/dataset/vistas", _RESEARCH, by_hand=(
        "download its archive, with an account, and unzip it so that there are {copy}/validation/images and either "
        "validation/labels or validation/v1.2/labels"
    )),
    "gta5": Offer(f"{_GAMES}/", _RESEARCH, (
        _list(f"{_ROBUSTNET}/gtav_split_val.txt", .06,
              "c5647af8f75ec9dbaf7ca07c899aa0fa675ccc9a4e887f7a72e560bd7da27837"),
        *(_at(f"{_GAMES}/data/{number:02}_{kind}.zip", megabytes, holds=(kind,), part=f"{number:02}")
          for number in range(1, 11) for kind, megabytes in (("images", 5700), ("labels", 70))),
    )),
    "synthia": Offer("https://synthia-dataset.net/downloads/", _RESEARCH, (
        _list(f"{_ROBUSTNET}/synthia_split_val.txt", .03,
              "26ea99f4da25965a69850aad04aa10142882b0376de62f22e53e7f1df29958b0"),
    ), by_hand="download SYNTHIA_RAND_CITYSCAPES.rar, and unrar it so that there are {copy}/RGB and GT/LABELS"),
    "acdc": Offer("https://acdc.vision.ee.ethz.ch/download", _RESEARCH, (
        Download("rgb_anon_trainvaltest.zip", "", 15600, holds=("rgb_anon",)),
        Download("gt_trainval.zip", "", 130, holds=("gt",)),
    )),
}
# fmt: on
