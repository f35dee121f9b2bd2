import colorsys
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from conftest import write_images
from PIL import Image
from scipy import ndimage
from sklearn.datasets import load_sample_image

from ttabench.data.corruptions import CORRUPTIONS, HELD_OUT, SEVERITIES, corrupt
from ttabench.seeding import generator

PHOTO = Image.fromarray(load_sample_image("china.jpg"))
CLEAN = {"imagenet": np.asarray(PHOTO.resize((224, 224))), "cifar": np.asarray(PHOTO.resize((32, 32)))}
DETERMINISTIC = {"defocus_blur", "zoom_blur", "brightness", "contrast", "pixelate", "jpeg_compression"}
DETERMINISTIC |= {"gaussian_blur", "saturate"}
TEN = {str(label): 20 * label for label in range(10)}


def assert_within_a_level(pixels, expected):
    assert abs(pixels - (expected.clip(0, 1) * 255).astype(int)).max() <= 1


@pytest.mark.parametrize("family", CLEAN)
@pytest.mark.parametrize("name", CORRUPTIONS + HELD_OUT)
def test_each_corruption_is_seeded_and_grows_with_severity(name, family):
    clean = CLEAN[family]
    versions = [[corrupt(clean, name, severity, family, key) for key in range(3)] for severity in SEVERITIES]
    assert all(each.shape == clean.shape and each.dtype == np.uint8 for level in versions for each in level)
    assert np.array_equal(corrupt(clean, name, 5, family, 0), versions[-1][0])
    assert np.array_equal(*versions[-1][:2]) == (name in DETERMINISTIC)
    damage = abs(np.array(versions, dtype=float) - clean).mean((1, 2, 3, 4))
    assert damage.min() > 0 and (damage[-1] > damage[0] or name == "elastic_transform")  # whose first level warps most


def test_noise_has_its_stated_strength():
    grey = np.full((224, 224, 3), 128, np.uint8)
    gaussian, shot, impulse = (corrupt(grey, name, 1, "imagenet", 0) / 255 for name in CORRUPTIONS[:3])
    assert (gaussian.std(), shot.std()) == pytest.approx((0.08, (0.5 / 60) ** 0.5), rel=0.02)
    assert ((impulse == 0).mean(), (impulse == 1).mean()) == pytest.approx((0.015, 0.015), rel=0.1)


def test_defocus_is_a_convolution_with_a_disc():
    disc = (np.hypot(*np.ogrid[-8:9, -8:9]) <= 1.5) / 9
    expected = ndimage.convolve(CLEAN["cifar"] / 255, disc[..., None], mode="mirror")
    assert_within_a_level(corrupt(CLEAN["cifar"], "defocus_blur", 5, "cifar", 0), expected)


def test_zoom_is_the_mean_of_scipys_zooms():
    layers = [x := CLEAN["imagenet"] / 255]
    for factor in np.arange(1, 1.31, 0.03):
        part = int(np.ceil(224 / factor))
        inner = slice((224 - part) // 2, (224 - part) // 2 + part)
        large = ndimage.zoom(x[inner, inner], (factor, factor, 1), order=1, mode="nearest")
        layers.append(large[(len(large) - 224) // 2 :, (len(large) - 224) // 2 :][:224, :224])
    assert_within_a_level(corrupt(CLEAN["imagenet"], "zoom_blur", 5, "imagenet", 0), np.mean(layers, 0))


def test_glass_overwrites_pixels_one_by_one():
    x = CLEAN["cifar"].copy()  # at this severity the blur is too narrow to change a pixel
    down, right = generator(0, "glass_blur", 1).integers(-1, 1, (2, 30, 30))
    for row in range(31, 1, -1):
        for column in range(31, 1, -1):
            x[row, column] = x[row + down[row - 2, column - 2], column + right[row - 2, column - 2]]
    assert np.array_equal(corrupt(CLEAN["cifar"], "glass_blur", 1, "cifar", 0), x)


def test_brightness_raises_the_hsv_value():
    x = CLEAN["cifar"].copy()
    x[0, 0] = 0
    hsv = [colorsys.rgb_to_hsv(*pixel) for pixel in x.reshape(-1, 3) / 255]
    expected = np.reshape([colorsys.hsv_to_rgb(h, s, min(v + 0.3, 1)) for h, s, v in hsv], x.shape)
    assert_within_a_level(corrupt(x, "brightness", 5, "cifar", 0), expected)


def test_saturate_changes_the_hsv_saturation():
    x = CLEAN["cifar"].copy()
    x[0, :2] = [[0], [90]]
    hsv = [colorsys.rgb_to_hsv(*pixel) for pixel in x.reshape(-1, 3) / 255]
    expected = np.reshape([colorsys.hsv_to_rgb(h, min(2.5 * s + 0.2, 1), v) for h, s, v in hsv], x.shape)
    assert_within_a_level(corrupt(x, "saturate", 5, "cifar", 0), expected)


def test_spatter_has_the_means_of_the_official_generator_with_these_random_numbers():
    grey = np.full((224, 224, 3), 100, np.uint8)
    means = [corrupt(grey, "spatter", severity, "imagenet", 0).mean() for severity in SEVERITIES]
    assert means == pytest.approx([101.12, 105.573, 107.867, 93.694, 90.314], abs=0.002)


def test_held_out_corruptions_are_made_and_run_only_when_named(cli):
    write_images("clean", TEN, count=1)
    make = "data corrupt clean data --like cifar10c"
    run = "run --suite cifar10c --data-root data --model models.py:oracle --set model.classes=10 --methods source"
    assert cli(make).code == 0
    cli(f"{run} --domains spatter").refused(f"--domains {','.join(HELD_OUT)}")
    assert cli(f"{make} --domains gaussian_blur").code == 0
    assert cli(f"{run} --domains gaussian_blur --out named").rows("named").error.tolist() == [0]
    assert tuple(cli(run).rows().domain) == CORRUPTIONS
    assert cli("run --domains spatter --methods source --samples 10 --out demo").rows("demo").samples[0] == 10


def test_like_imagenet_c_from_an_archive(cli):
    write_images("clean", {"n01440764": 0, "n01491361": 60}, 2, (60, 90))
    with tarfile.open("clean.tar.gz", "w:gz") as archive:
        archive.add("clean")
    assert cli("data corrupt clean.tar.gz data --like imagenetc --domains pixelate").code == 0
    files = sorted(Path("data/ImageNet-C/pixelate").glob("[1-5]/n*/*.JPEG"))
    assert len(files) == 5 * 4 and {(image.format, image.size) for image in map(Image.open, files)} == {
        ("JPEG", (224, 224))
    }
    run = "run --suite imagenetc --data-root data --model models.py:oracle --set model.classes=1000 --methods source"
    cli(run).refused("no finished gaussian_noise", "--domains pixelate")
    outcome = cli(f"{run} --domains pixelate --out first")
    assert (outcome.rows("first").error[0], outcome.rows("first").origin[0]) == (0, "generated")
    assert "generated" in outcome.out
    files[-1].unlink()
    cli(f"{run} --domains pixelate").refused("3 images, but 4 were generated")


def test_like_cifar_c_in_parts_equals_all_at_once(cli):
    write_images("clean", TEN, count=4, size=(32, 32))
    command = "data corrupt clean {} --like cifar10c --samples 20 --domains {}"
    for arguments in [
        ("parts", "frost"),
        ("parts", "pixelate,frost"),
        ("whole", "pixelate,frost"),
        ("other", "frost --seed 1"),
    ]:
        assert cli(command.format(*arguments)).code == 0
    parts, whole, other = (np.load(f"{root}/CIFAR-10-C/frost.npy") for root in ("parts", "whole", "other"))
    assert parts.shape == (100, 32, 32, 3) and np.array_equal(parts, whole) and not np.array_equal(parts, other)
    cli(command.format("parts", "fog --seed 1")).refused("Choose another DATA_ROOT")
    run = "run --suite cifar10c --data-root parts --model models.py:oracle --set model.classes=10 --methods source"
    rows = cli(f"{run} --domains pixelate --severity 1,5").rows()
    assert rows.error.tolist() == [0, 0] and set(rows.samples) == {20}


def test_frost_from_photos(cli):
    write_images("clean", dict.fromkeys(TEN, 0), count=1)
    Path("photos").mkdir()
    Image.new("RGB", (300, 300), (200, 0, 0)).save("photos/red.png")
    assert cli("data corrupt clean data --like cifar10c --domains frost --frost-photos photos").code == 0
    assert np.load("data/CIFAR-10-C/frost.npy")[::10, 0, 0, 0].tolist() == [40, 60, 80, 80, 90]


def test_refusals(cli):
    write_images("clean", TEN, count=1)
    command = "data corrupt clean data --like cifar10c"
    cli(f"{command} --domains fgo").refused("Did you mean 'fog'")
    cli(f"{command} --samples 11").refused("only 10")
    cli(f"{command} --severity 5").refused("all five")
    cli(command.replace("clean", "absent")).refused("absent does not exist")
    shutil.move("clean/9", "clean/truck")
    cli(command.replace("cifar10c", "cifar100c")).refused("10 classes", "100 are needed")
    cli(command.replace("cifar10c", "imagenetc")).refused("WordNet")
    assert not Path("data").exists()
    Path("data/CIFAR-10-C").mkdir(parents=True)
    Path("data/CIFAR-10-C/fog.npy").write_text("the official one")
    cli(command).refused("did not generate")
    assert Path("data/CIFAR-10-C/fog.npy").read_text() == "the official one"
