"""Ways to print a wrong number that no other test meets through the command line. docs/reliability.md lists all."""

from pathlib import Path

import pytest
import timm
import torch
from conftest import stored, write_images
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torchvision.transforms.functional import pil_to_tensor

import ttabench
from ttabench import InputError, options
from ttabench.cli.flags import read_assignments
from ttabench.compose import Composition
from ttabench.options import Count, Fraction
from ttabench.registry import METHODS

OWN = "run --data own --model models.py:cnn"
LEAKY = """
import tally

calls = 0

class Leaky:
    seen = []
    def __init__(self, model):
        self.model = model
    def __call__(self, images):
        global calls
        calls += 1
        self.seen.append(len(images))
        tally.STEPS["all"][0] += 1
        Leaky.last = getattr(Leaky, "last", 0) + 1
        return self.model(images) / (calls + len(self.seen) + tally.STEPS["all"][0] + Leaky.last)
"""
PLUGINS = """
import torch
from torch import nn
from ttabench.models import Normalised

def sized():
    return Normalised(nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 1000)), [0.5] * 3, [1] * 3, 224)

class Backwards:
    def __init__(self, model):
        self.model = model
    def __call__(self, images):
        return -self.model(images)

class Recorder(Backwards):
    def __call__(self, images):
        torch.save(images, "seen.pt")
        return self.model(images)

class Meddler(Backwards):
    def __call__(self, images):
        torch.set_grad_enabled(False)
        torch.set_num_threads(torch.get_num_threads() + 1)
        torch.set_default_dtype(torch.double)
        raise RuntimeError

class Witness(Backwards):
    def __call__(self, images):
        print("settings", torch.is_grad_enabled(), torch.get_num_threads(), torch.get_default_dtype())
        return self.model(images)
"""


def test_a_last_batch_of_one_does_not_spoil_the_next_domain(cli):
    rows = cli("run --samples 101 --batch-size 50 --domains pixelate,fog --methods roid,cmf").rows()
    errors = rows[rows.domain == "fog"].set_index("method").error
    assert set(rows.status) == {"ok"} and errors[["roid", "cmf"]].max() < errors["source"]


def test_a_method_that_needs_source_data_is_marked_and_never_runs_without(cli, own_set):
    listed = [line.split()[0] for line in cli("list methods").out.splitlines() if "needs source data" in line]
    assert listed == [name for name in METHODS.entries() if Composition.parse(name, host="tent").uses_source]
    cli(f"{OWN} --methods eata").refused("eata needs clean source data", "--source DIR")
    assert "eata *" in cli(f"{OWN} --methods eata --source own/day").out


def test_a_method_that_is_worse_than_source_is_marked(cli, own_set):
    Path("p.py").write_text(PLUGINS)
    table = cli("run --data own --model models.py:oracle --methods p.py:Backwards").out
    assert "p.py:Backwards !" in table and "! Worse than source" in table


def test_a_reset_clears_a_plugins_globals_and_class_attributes(cli):
    Path("tally.py").write_text("import torch\nSTEPS = {'all': [torch.zeros(())]}")
    Path("leaky.py").write_text(LEAKY)
    for out, domains in [("both", "fog,snow"), ("alone", "snow")]:
        outcome = cli(f"run --methods leaky.py:Leaky --setting single --samples 100 --domains {domains} --out {out}")
        assert "Warning" not in outcome.err
    assert stored("both").ece.iloc[-1] == stored("alone").ece.iloc[-1] != stored("alone").ece.iloc[0]


def test_a_programs_own_variables_are_left_alone_but_reported(capsys):
    class Logging:
        log = []

        def __init__(self, model):
            self.model = model

        def __call__(self, images):
            self.log.append(len(images))
            return self.model(images)

    ttabench.run(methods=[Logging], setting="single", samples=10, domains="fog,snow")
    assert Logging.log == [10, 10] and "Logging has changed a global" in capsys.readouterr().err


def test_what_one_run_sets_for_the_process_does_not_reach_the_next(cli, own_set):
    Path("p.py").write_text(PLUGINS)
    expected = f"settings True {torch.get_num_threads()} torch.float32"
    assert expected in cli(f"{OWN} --methods p.py:Meddler,p.py:Witness").err


@pytest.mark.parametrize(
    ("flags", "field"),
    [("--setting single", "setting"), ("--samples 6", "samples"), ("--set images.resize=8", "image size")],
)
def test_other_protocols_are_not_pooled_as_seeds(flags, field, cli, own_set):
    assert cli(f"{OWN} --methods source").code == cli(f"{OWN} --methods source --seeds 1 {flags}").code == 0
    report = " ".join(cli("report results").out.split())
    assert report.count("Error (%)") == 2 and field in report.partition("differ in")[2] and "seeds" not in report


def test_a_model_fed_raw_pixels_is_another_protocol(cli, own_set):
    torch.save(timm.create_model("test_resnet", num_classes=3).state_dict(), "weights.pt")
    command = "run --data own --model timm:test_resnet --checkpoint weights.pt --methods source --samples 3"
    assert cli(command).code == cli(f"{command} --seeds 1 --set model.normalize=false").code == 0
    report = " ".join(cli("report results").out.split())
    assert report.count("Error (%)") == 2 and "normalisation" in report.partition("differ in")[2]


def test_images_that_have_the_models_size_reach_it_untouched(cli):
    write_images("clean", {"n01440764": 0}, count=1, size=(224, 224))
    assert cli("data corrupt clean data --like imagenetc --domains gaussian_noise").code == 0
    Path("p.py").write_text(PLUGINS)
    flags = "--data-root data --model p.py:sized --methods p.py:Recorder --domains gaussian_noise"
    assert cli(f"run --suite imagenetc {flags}").code == 0
    (file,) = Path("data").glob("**/gaussian_noise/5/*/*")
    assert torch.equal((255 * torch.load("seen.pt")).round().byte()[0], pil_to_tensor(Image.open(file)))


def test_an_old_version_of_a_run_is_not_another_seed(cli, own_set):
    for seed, source in enumerate([PLUGINS, PLUGINS.replace("-self", "self")]):
        Path("p.py").write_text(source)
        assert cli(f"run --data own --model models.py:oracle --methods p.py:Backwards --seeds {seed}").code == 0
    means = [line.split(",") for line in cli("report results --format csv").out.splitlines() if "Backwards" in line]
    assert means and all(float(cells[1]) in (0, 100) for cells in means)


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text("0123456789.e-+_, naifper", max_size=9)


@given(SCALARS | st.lists(SCALARS, max_size=2), st.sampled_from([int, float, bool, Count, Fraction, int | None]))
def test_an_option_gets_its_own_type_and_value_or_a_clear_error(value, hint):
    try:
        (chosen,) = options.check({"x": options.Option(hint, None)}, {"x": value}, "owner").values()
    except InputError as error:
        assert str(error).startswith("owner.x: expected")
    else:
        assert type(chosen) in {float: [float], Fraction: [float], bool: [bool]}.get(hint, [int, type(None)])
        assert chosen == options.convert(str(chosen), hint)
        assert not isinstance(value, int) or hint in (float, Fraction) or chosen == value


@given(st.lists(st.text("ab.=, ", max_size=6), max_size=3))
def test_no_assignment_is_dropped(assignments):
    try:
        assert len(read_assignments(assignments)) == len(assignments)
    except InputError as error:
        assert "--set" in str(error)


PARTS = st.sampled_from(["tent", "eata", "sar", "membn", "tbn", "iabn", "pbrs", "cotta", "lame", "", "tnet"])


@given(st.lists(PARTS, min_size=1, max_size=4), st.sampled_from([str, str.upper, " {} ".format]))
def test_a_composition_has_the_parts_that_were_named_or_is_refused(names, spell):
    try:
        composition = Composition.parse("+".join(map(spell, names)))
    except InputError:
        assert names not in (["tent"], ["tent", "membn"], ["sar", "iabn", "pbrs"])
    else:
        assert [part.name for part in composition.parts] == names and composition.name == "+".join(names)
        assert len({part.role for part in composition.parts}) == len(names)
