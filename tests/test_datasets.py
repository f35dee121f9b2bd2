"""Every standard dataset through the command line. The oracle makes no error unless a label is wrong."""

import os
import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import miniatures
import numpy as np
import pytest
from miniatures import FOLDERS, OUTPUTS, STREETS, build, colour, save, save_mask
from PIL import Image

from ttabench.data import catalog, cifar, imagenet, streets, styles
from ttabench.data.classes import imagenet_classes, imagenet_subset
from ttabench.data.folders import clean_images
from ttabench.data.official import lines_md5
from ttabench.errors import InputError

FLAGS = {
    "imagenetc": "--domains fog,spatter",
    "cifar10c": "--domains fog,spatter",
    "cifar100c": "--domains fog --severity 1",
    "imagenette": "--domains clean,pixelate --samples 8",
    "pacs": "--domains art_painting,cartoon,photo,sketch",
    "officehome": "--domains art,real_world --samples 8",
    "domainnet126": "--samples 8",
    "mapillary": "--set data.height=32",
    "acdc": "--set data.height=32",
}
# The folders to rename, to get from the layout of the official archives to those of other tools.
LAYOUTS = [
    ("imagenetc", {"ImageNet-C/fog": "ImageNet-C/weather/fog", "ImageNet-C": "imagenet_c"}),
    ("cifar10", {"cifar-10-batches-py": "cifar10/cifar-10-batches-py"}),
    ("imagenet", {"imagenet": "imagenet2012"}),
    ("imagenet", {"imagenet": "ILSVRC/Data/CLS-LOC"}),
    ("imagenet_v2", {FOLDERS["imagenet_v2"]: f"imagenet-v2/{FOLDERS['imagenet_v2']}"}),
    ("imagenet_sketch", {"sketch": "ImageNet-Sketch/sketch"}),
    ("pacs", {"kfold/art_painting": "kfold/art", "kfold": "PACS"}),
    ("pacs", {"kfold": "PACS/kfold"}),
    ("pacs", {"kfold": "pacs/images"}),
    ("officehome", {FOLDERS["officehome"]: "office_home", "office_home/Real World": "office_home/RealWorld"}),
    ("domainnet126", {"DomainNet-126": "domain_net"}),
    ("cityscapes", {f"cityscapes/{x}": f"cityscapes/{x}_trainvaltest/{x}" for x in ("leftImg8bit", "gtFine")}),
    ("bdd100k", {"bdd100k/images/10k": "bdd100k/seg/images", "bdd100k/labels/sem_seg/masks": "bdd100k/seg/labels"}),
    ("bdd100k", {"bdd100k/images/10k": "bdd-100k/images", "bdd100k/labels/sem_seg/masks": "bdd-100k/labels"}),
    ("mapillary", {"mapillary/validation/labels": "mapillary/validation/v1.2/labels"}),
    ("gta5", {"GTA5": "GTAV"} | {f"GTAV/{name}": f"GTAV/{name}/valid/folder" for name in ("images", "labels")}),
    ("synthia", {"RAND_CITYSCAPES": "synthia"} | {f"synthia/{x}": f"synthia/{x}/val" for x in ("RGB", "GT/LABELS")}),
    ("acdc", {"acdc/rgb_anon": "acdc/rgb_anon_trainvaltest/rgb_anon", "acdc/gt": "acdc/gt_trainval/gt"}),
]


def run(cli, dataset, more="", root="data"):
    model = f"{miniatures.__file__}:{'scene_oracle' if dataset in STREETS else 'oracle'}"
    return cli(
        f"run --suite {dataset} --data-root {root} --methods source --head linear --model {model} "
        f"--set model.classes={OUTPUTS[dataset]} {more or FLAGS.get(dataset, '')}"
    )


def assert_perfect(rows, samples=8):
    assert set(rows.error) == {0} and (rows.samples >= samples).all()
    assert rows.dataset[0] not in STREETS or set(rows.miou) == {100}


def mini(dataset, **more):
    return build(dataset, "data", **{"source": False} | more)


def move(old, new):
    Path(old).rename("moving")
    Path(new).parent.mkdir(parents=True, exist_ok=True)
    Path("moving").rename(new)


def shown_labels(images):
    """What each image shows, as the oracle reads it."""
    means = np.array([images.read(index).mean((0, 1)) for index in range(len(images))])
    return abs(means[:, None] - colour(range(1000))).sum(-1).argmin(1)


@pytest.mark.parametrize(("dataset", "moves"), [(name, {}) for name in FOLDERS] + LAYOUTS)
def test_the_oracle_makes_no_error_in_any_layout(dataset, moves, cli):
    copy = mini(dataset)
    if dataset == "bdd100k" and moves:  # the 2018 release
        for mask in list(copy.rglob("*.png")):
            mask.rename(mask.with_name(f"{mask.stem}_train_id.png"))
    for old, new in moves.items():
        move(f"data/{old}", f"data/{new}")
    if dataset == "bdd100k" and Path("data/bdd-100k").exists():
        shutil.move("data/bdd100k/ttabench-partial", "data/bdd-100k")
        shutil.rmtree("data/bdd100k")
    rows = run(cli, dataset).rows()
    assert_perfect(rows)
    assert set(rows.origin) == {"partial"}


def test_one_root_holds_every_set_and_each_may_be_a_root(cli):
    copies = {name: build(name, "data", images=2) for name in FOLDERS}
    listed = {line.split()[0]: line for line in cli("list datasets --data-root data").out.splitlines()}
    for name, copy in copies.items():
        assert listed[name].endswith(f"[on disk, partial: {copy}]")
        assert cli(f"list datasets --data-root {copy}").out.count("[on disk") == 1, name
    shutil.move(copies["domainnet126"], "anywhere")
    assert cli("list datasets --data-root anywhere").out.count("[on disk") == 1
    shutil.copytree(copies["pacs"], "data/PACS")
    run(cli, "pacs").refused("two copies")
    run(cli, "imagenet_a", root=copies["imagenet_r"]).refused("data fetch imagenet_a")


def test_imagenet_v2_with_wordnet_folders_is_the_same_set():
    folders, before = (
        list(mini("imagenet_v2").glob("*/")),
        catalog.imagenet_v2(Path("data")).load("", None).fingerprint(),
    )
    for folder in folders:
        folder.rename(folder.with_name(imagenet_classes().names[int(folder.name)]))
    assert catalog.imagenet_v2(Path("data")).load("", None).fingerprint() == before


def test_the_masks_of_imagenet_r_and_a():
    r, a = imagenet_subset("imagenet_r"), imagenet_subset("imagenet_a")
    assert (r.count, r.mask[:6], a.count, a.mask[:6]) == (200, (1, 2, 4, 6, 8, 9), 200, (6, 11, 13, 15, 17, 22))


@pytest.mark.parametrize("dataset", [name for name in FOLDERS if name != "imagenetc"])
def test_a_miniature_does_not_pass_for_the_official_set(dataset, cli):
    (mini(dataset) / "ttabench-partial").unlink()
    run(cli, dataset).refused("is incomplete", "ttabench-partial")


def test_an_official_copy_must_be_whole(cli, monkeypatch):
    monkeypatch.setitem(imagenet.IMAGES, "imagenet_r", 200)
    (copy := mini("imagenet_r", images=200)).joinpath("ttabench-partial").unlink()
    rows = run(cli, "imagenet_r", "--samples 8 --out whole").rows("whole")
    assert (rows.origin[0], rows.error[0]) == ("official", 0)
    shutil.rmtree(copy / "n01484850")
    run(cli, "imagenet_r").refused("has 199 images, and should have 200", "n01484850 has 0")
    (damaged := next(copy.glob("n01443537/*"))).write_bytes(damaged.read_bytes()[:700])
    outcome = cli("data verify imagenet_r --data-root data")
    assert outcome.code == 2 and "n01484850 has 0" in outcome.out and str(damaged) in outcome.out


def test_verify_takes_in_what_is_on_disk(cli):
    copy = mini("imagenetc", images=1)
    for folder in [*copy.glob("*/[1-3]"), copy / "spatter"]:
        shutil.rmtree(folder)
    outcome = cli("data verify imagenetc --data-root data")
    assert outcome.code == 0 and outcome.out.count("all readable") == 18 * 2
    assert cli("data verify imagenetc --data-root data --severity 3").code == 2
    shutil.rmtree(copy / "fog/5")
    next(copy.glob("saturate/4/*/*")).write_text("")
    outcome = cli("data verify imagenetc --data-root data")
    assert outcome.code == 2 and "faults in fog/5, saturate/4." in outcome.err


def test_domainnet_follows_its_lists(cli, monkeypatch):
    copy, flags = mini("domainnet126"), "--domains sketch --samples 8"
    (copy / "ttabench-partial").unlink()
    text = (listing := copy / "sketch_list.txt").read_text()
    monkeypatch.setitem(styles.DOMAINNET_MD5, "sketch", lines_md5(text.split()))
    listing.write_bytes(text.replace("\n", "\r\n").encode())
    assert_perfect(run(cli, "domainnet126", f"{flags} --out whole").rows("whole"))
    (copy / text.split()[0]).unlink()
    run(cli, "domainnet126", flags).refused("lacks", Path(text.split()[0]).name)
    listing.unlink()
    run(cli, "domainnet126", flags).refused("sketch_list.txt is missing", "data fetch domainnet126")


def test_classes_txt_gives_a_checkpoints_own_order():
    (mini("pacs") / "classes.txt").write_text("\n".join(reversed(styles.PACS_CLASSES.split())))
    images = catalog.pacs(Path("data")).load("photo", None)
    assert (images.labels == 6 - shown_labels(images)).all()


@pytest.mark.parametrize(
    ("dataset", "options", "count"),
    [
        ("imagenet_a", {}, 200),
        ("imagenette", {}, 10),
        ("cifar10c", {}, 10),
        ("cifar100c", {}, 100),
        ("pacs", {"held_out": "photo"}, 3 * 8),
        ("officehome", {"trained_on": "art"}, 65),
        ("domainnet126", {}, 126),
    ],
)
def test_source_data_is_found_in_the_data_root(dataset, options, count):
    build(dataset, "data")
    opened = getattr(catalog, dataset)(Path("data"), **options)
    source = opened.find_source()
    assert len(source) == count and len(set(source.labels)) == opened.classes.count
    assert (shown_labels(source) == np.array(opened.classes.mask or range(1000))[source.labels]).all()
    assert not any(str(key).startswith(opened.domains) for key in source.keys)


def test_a_source_folder_keeps_only_the_masks_classes():
    classes, random = imagenet_subset("imagenet_r"), np.random.default_rng(0)
    for label in (0, 1, 4, 999):
        for folder in (f"ids/{imagenet_classes().names[label]}", f"numbers/{label}"):
            save(Path(folder, "a.png"), miniatures.picture(label, random))
    for folder in ("ids", "numbers"):
        images = clean_images(Path(folder), classes)[0]
        assert (images.labels.tolist(), shown_labels(images).tolist()) == ([0, 2], [1, 4])


def test_prototypes_come_from_clean_cifar_with_no_flag(cli):
    mini("cifar10c")
    line = "run --suite cifar10c --data-root data --domains fog --methods source --model models.py:cnn --head prototype"
    cli(line).refused("data fetch cifar10")
    mini("cifar10")
    assert cli(line).rows()["head"][0].startswith("prototype")
    with pytest.raises(InputError, match="other classes"):
        cifar.clean_cifar(Path("data"), 10, "train", names=tuple("abcdefghij"))


def test_a_cifar_file_cannot_run_code(cli):
    class Trap:
        def __reduce__(self):
            return os.mkdir, ("sprung",)

    (mini("cifar10") / "test_batch").write_bytes(pickle.dumps({"data": Trap()}))
    run(cli, "cifar10").refused("test_batch is missing or damaged", "mkdir")
    assert not Path("sprung").exists()


def test_unsorted_imagenet_is_told_apart(cli):
    save(Path("data/imagenet/val/ILSVRC2012_val_00000001.JPEG"), np.zeros((8, 8, 3), np.uint8))
    run(cli, "imagenet").refused("not yet in class folders")
    Path("data/imagenet/train").mkdir()
    Path("data/imagenet/train/n01440764.tar").touch()
    with pytest.raises(InputError, match="not yet unpacked"):
        catalog.imagenet(Path("data")).find_source()


@pytest.mark.parametrize("dataset", STREETS)
def test_scenes_have_one_size_and_all_19_classes(dataset):
    mini(dataset, images=19)
    opened = getattr(catalog, dataset)(Path("data"), height=32)
    scenes, seen = opened.load(opened.domains[0], None), set()
    for index in range(len(scenes)):
        pixels, mask = scenes.read(index), scenes.read_mask(index)
        assert {pixels.shape[:2], mask.shape} == scenes.shapes()
        assert abs(pixels - colour(mask))[mask != 255].max() < 10
        seen |= set(mask.flat)
    assert seen == {*range(19), 255}


def test_cityscapes_ids_are_torchvisions():
    from torchvision.datasets import Cityscapes

    scored = [each for each in Cityscapes.classes if 0 <= each.train_id < 19]
    assert streets.LAYOUTS["cityscapes"].ids == tuple((each.id,) for each in scored)


def test_mapillary_is_cropped_or_padded_with_unscored_pixels():
    mini("mapillary")
    scenes = catalog.mapillary(Path("data"), height=96).load("mapillary", None)
    wide, tall = (scenes.read_mask(index)[0] != 255 for index in (0, 1))
    assert wide.shape == tall.shape == (96,) and wide[[0, -1]].all()
    assert np.flatnonzero(tall)[[0, -1]].tolist() == [16, 79] and not scenes.read(1)[:, :16].any()


def test_masks_of_another_size_are_skipped_and_counted(cli):
    save_mask("gta5", mini("gta5") / "labels/00002.png", np.zeros((10, 10), np.uint8))
    outcome = run(cli, "gta5")
    assert outcome.rows().samples[0] == 7 and "Skipping 1 of 8 images" in outcome.err and "00002.png" in outcome.err


def test_a_missing_damaged_or_changed_mask(cli, monkeypatch):
    monkeypatch.setitem(streets.LAYOUTS, "bdd100k", replace(streets.LAYOUTS["bdd100k"], count=8))
    (copy := mini("bdd100k")).joinpath("ttabench-partial").unlink()
    first, second, *_ = sorted(copy.rglob("*.png"))
    scenes = catalog.bdd100k(Path("data")).load("bdd100k", None)
    before = scenes.fingerprint()
    Image.open(first).convert("RGB").save(first)
    assert scenes.fingerprint() != before
    second.unlink()
    run(cli, "bdd100k").refused(f"masks/val lacks {second.stem}")
    assert f"{first} cannot be read: a mask must hold class numbers" in cli("data verify bdd100k --data-root data").out


def test_a_flattened_acdc_is_one_domain(cli):
    copy = mini("acdc")
    for sequence in list(copy.glob("*/*/train/*")):
        move(sequence, sequence.parents[2] / "train" / sequence.name)
    for condition in list(copy.glob("*/[fnrs]*")):
        shutil.rmtree(condition)
    rows = run(cli, "acdc").rows()
    assert_perfect(rows, samples=32)
    assert rows.domain.tolist() == ["acdc"]
