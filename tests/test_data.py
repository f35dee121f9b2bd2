"""Loaders, on miniatures in the real layouts. The oracle model makes no error unless a label is wrong."""

import hashlib
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import write_images
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from timm.data import ImageNetInfo
from torchvision import transforms

from ttabench.data import ImageArray, imagenetc
from ttabench.data.geometry import Geometry
from ttabench.data.prefetch import prefetched

OWN = "run --data own --model models.py:oracle --methods source"
WNIDS = ImageNetInfo().label_names()


@pytest.mark.parametrize(
    ("levels", "classes"),
    [
        ({"0": 0, "1": 2, "2": 4, "10": 20, "100": 200}, 101),
        ({WNIDS[3]: 6, WNIDS[70]: 140}, 1000),
        ({"Zebra": 0, "ant": 2, "bee": 4}, 3),
    ],
)
def test_labels_come_from_names(levels, classes, cli):
    write_images("own/all", levels)
    write_images("own/fewer", dict(list(levels.items())[1:]))
    assert cli(f"{OWN} --set model.classes={classes} --set model.step=2").rows().error.tolist() == [0, 0]


@pytest.mark.parametrize(
    "text",
    ["fox\nowl\ncat\ndog", '\ufeffFox \r\n\r\n"Owl"\r\nCAT\r\ndog\r\n\r\n', 'fox;;\n;;\nowl,\n"cat",\t\ndog\xa0'],
)
def test_classes_txt(text, cli):
    write_images("own/day", {"fox": 0, "cat": 40, "dog": 60})
    cli(f"{OWN} --set model.classes=4").refused("4 outputs", "3 classes", "classes.txt")
    Path("own/classes.txt").write_text(text)
    assert cli(f"{OWN} --set model.classes=4").rows().error.tolist() == [0]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("cat\ndog\nfoxx", ["'fox'", "'foxx', on line 3"]),
        ("cat\ndog\nfox\nCat", ["line 4", "line 1"]),
        ("Classes\ncat\ndog\nfox", ["4 classes", "no folder for line 1, 'Classes'"]),
    ],
)
def test_a_wrong_classes_txt(text, words, cli, own_set):
    Path("own/classes.txt").write_text(text)
    cli(OWN).refused("classes.txt", *words)


def test_ordinary_images_load_and_stray_files_are_skipped(cli):
    (folder := Path("own/day/1")).mkdir(parents=True)
    grey = Image.new("L", (16, 16), 20)
    for mode, name in [("L", "a.PNG"), ("P", "b.gif"), ("RGBA", "c.png"), ("CMYK", "d.jpg")]:
        grey.convert(mode).save(folder / name)
    grey.save(folder / "e.JPEG", "PNG")
    Image.fromarray(np.full((16, 16), 20 * 257, np.uint16)).save(folder / "f.png")
    for stray in ("day/1/._a.png", "day/1/Thumbs.db", "day/notes.txt", "README"):
        Path("own", stray).write_text("no image")
    Path("own/__MACOSX").mkdir()
    rows = cli(OWN).rows()
    assert (rows.samples.tolist(), rows.error.tolist(), rows.batch_size[0], rows.setting[0]) == (
        [6],
        [0],
        64,
        "continual",
    )


def test_mixed_sizes_need_a_resize(cli, own_set):
    write_images("own/dusk", {"cat": 0}, size=(20, 30))
    cli(OWN).refused("16×16, 30×20", "images.resize")
    rows = cli(f"{OWN} --set images.resize=8 --set images.crop=8").rows()
    assert rows.error.tolist() == [0, 0, 0] and rows.images[0] == "resized to 8 and centre-cropped to 8"


def test_wrong_layouts(cli, own_set):
    cli(OWN.replace("own", "own/day")).refused("<domain>/<class>/<images>")
    cli(f"{OWN} --severity 5").refused("severity")
    write_images("deep/fog/1", {"cat": 0})
    cli(OWN.replace("own", "deep")).refused("directly in their class folder")
    Path("own/day/cat/9.png").write_text("no image")
    cli(OWN).refused("9.png")
    Path("own/empty").mkdir()
    cli(OWN).refused("empty has no images")


@pytest.fixture
def imagenet_c(monkeypatch):
    """ImageNet-C with two images in each class in place of 50, and a standard subset of 30."""
    paths = [f"{wnid}/ILSVRC2012_val_{2 * label + i:08}.JPEG" for label, wnid in enumerate(WNIDS) for i in range(2)]
    torch.manual_seed(0)
    torch.empty(2, dtype=torch.int64).random_()
    standard = [paths[index] for index in torch.randperm(2000)[:30]]
    monkeypatch.setattr(imagenetc, "ALL", 2000)
    monkeypatch.setattr(imagenetc, "STANDARD", 30)
    monkeypatch.setattr(imagenetc, "STANDARD_MD5", hashlib.md5("\n".join(standard).encode()).hexdigest())
    with Path("models.py").open("a") as file:
        file.write(
            "class Wide(nn.Module):\n"
            "    def forward(self, x):\n"
            "        assert x.shape[1:] == (3, 224, 224)\n"
            "        digits = (x[:, :, 0, 0] * 255 / 20).round()\n"
            "        return -(digits @ torch.tensor([100.0, 10, 1])[:, None] - torch.arange(1000)).abs()\n"
            "def wide(): return Wide()"
        )

    def write(folder, only_standard):
        for path in standard if only_standard else paths:
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            colour = tuple(20 * int(digit) for digit in f"{WNIDS.index(path[:9]):03}")
            Image.new("RGB", (224, 224), colour).save(Path(folder, path), quality=85)
        return standard

    return write


IMAGENET = "run --suite imagenetc --data-root data --model models.py:wide --methods source --domains fog"


@pytest.mark.parametrize(
    ("folder", "only_standard"), [("ImageNet-C", False), ("imagenet-c/weather", True), (".", True)]
)
def test_imagenet_c_gives_the_standard_images_in_their_order(folder, only_standard, imagenet_c, cli):
    standard = imagenet_c(f"data/{folder}/fog/5", only_standard)
    rows = cli(f"{IMAGENET} --set setting.shuffle=false").rows()
    assert (rows.error[0], rows.origin[0], rows.images[0]) == (0, "official", "as stored")
    assert np.load(next(Path("results").rglob("*.npz")))["sample"].tolist() == standard
    everything = cli(f"{IMAGENET} --set data.subset=all --out all")
    assert everything.code == 2 if only_standard else everything.rows("all").samples[0] == 2000


def test_an_incomplete_imagenet_c_is_refused(imagenet_c, cli, monkeypatch):
    first = Path("data/fog/5", imagenet_c("data/fog/5", only_standard=True)[0])
    cli(f"{IMAGENET},snow").refused("incomplete", "snow/5 is missing")
    first = first.rename(first.with_name("other.JPEG"))
    cli(IMAGENET).refused("not ImageNet-C's")
    first.unlink()
    monkeypatch.setenv("TTABENCH_DATA", "data")
    cli(IMAGENET.replace("--data-root data", "")).refused("incomplete", "has 29 images")


def test_the_standard_images_at_full_size():
    assert imagenetc.standard_positions()[:3].tolist() == [48963, 22078, 49041]


def write_cifar_c(classes, rows=50_000):
    (folder := Path(f"data/CIFAR-{classes}-C")).mkdir(parents=True)
    labels = (np.arange(rows) * 7 % classes).astype(np.uint8)
    np.save(folder / "labels.npy", labels)
    images = np.lib.format.open_memmap(folder / "fog.npy", "w+", np.uint8, (rows, 32, 32, 3))
    images[20_000:30_000, ..., 0] = 2 * labels[20_000:30_000, None, None]  # only severity 3 shows its labels
    images.flush()
    return f"run --suite cifar{classes}c --methods source --domains fog --model models.py:oracle --set model.step=2"


@pytest.mark.parametrize(("classes", "root"), [(10, "data"), (100, "data/CIFAR-100-C")])
def test_cifar_c(classes, root, cli):
    rows = cli(f"{write_cifar_c(classes)} --data-root {root} --set model.classes={classes} --severity 3,5").rows()
    assert rows.error.tolist() == [0, 100 - 100 / classes] and set(rows.samples) == {10_000}
    shutil.rmtree("data")


def test_a_short_or_incomplete_cifar_c_is_refused(cli):
    command = f"{write_cifar_c(10, rows=1000)} --data-root data"
    cli(command).refused("10,000 rows", "(1000,)")
    Path("data/CIFAR-10-C/labels.npy").unlink()
    cli(command).refused("labels.npy is missing")


@given(st.lists(st.integers(0, 9), min_size=1, max_size=80), st.data())
def test_a_sample_keeps_each_classs_share(labels, data):
    count, labels = data.draw(st.integers(1, len(labels))), np.sort(labels)
    chosen = ImageArray(np.arange(len(labels)), labels, np.empty(0)).sample(count)
    assert len(set(chosen.keys)) == count and (labels[chosen.keys] == chosen.labels).all()
    shares = np.bincount(labels, minlength=10) * count / len(labels)
    assert (abs(np.bincount(chosen.labels, minlength=10) - shares) < 1).all()


@given(st.integers(8, 70), st.integers(8, 70), st.integers(16, 40))
def test_geometry_is_torchvisions(height, width, resize):
    pixels = np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)
    expected = transforms.CenterCrop(15)(transforms.Resize(resize)(Image.fromarray(pixels)))
    assert np.array_equal(Geometry(resize, 15)(pixels), expected)


def test_loading_stays_ahead_but_only_so_far():
    jobs = iter(range(1000))
    results = prefetched(str, jobs)
    assert next(results) == "0" and 2 <= next(jobs) <= 10
