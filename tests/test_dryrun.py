from pathlib import Path

import miniatures
import pytest

DEMO = "run --samples 10 --domains fog --methods tent"


@pytest.fixture(autouse=True)
def no_downloads(monkeypatch):
    """As on a new machine that is online: the dry run itself must keep away from the network."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", "hub")
    for name in ("getaddrinfo", "socket.connect"):
        monkeypatch.setattr(f"socket.{name}", lambda *_, **__: pytest.fail("A dry run used the network."))


def lines(outcome):
    assert outcome.code == 0, outcome.err
    return [" ".join(line.split()) for line in outcome.out.splitlines()]


def test_it_tells_stored_runs_from_the_others_and_writes_nothing(cli):
    assert "2 runs: 2 to run." in lines(cli(f"{DEMO} --dry-run")) and not Path("results").exists()
    cli(f"{DEMO} --set tent.lr=1e-3")
    before = sorted(Path("results").rglob("*"))
    assert lines(cli(f"{DEMO} --set tent.lr=0.001,0.01 --dry-run"))[1:] == [
        "stored digits fog digits_cnn continual 5 50 0 source",
        "stored digits fog digits_cnn continual 5 50 0 tent tent.lr=0.001",
        "to run digits fog digits_cnn continual 5 50 0 tent tent.lr=0.01",
        "",
        "3 runs: 2 stored, 1 to run.",
        "No data or weights are missing.",
    ]
    assert sorted(Path("results").rglob("*")) == before


def test_all_that_is_missing_is_named_at_once(cli):
    shown = " ".join(lines(cli("run --suite cifar10c --model wrn28,vit_b16_dino --methods eata --dry-run")))
    for words in ("4 blocked", "data fetch cifar10c", "wrn28.pt", "vit_base_patch16_224.dino", "Clean source images"):
        assert shown.count(words) == 1


def test_only_the_runs_that_lack_something_are_blocked(cli):
    miniatures.build("cifar10c", Path("data"), source=False)
    Path("mine.yaml").write_text("include: cifar10c\nmethods: [tent, eata, foa]\nmodel: [digits_cnn, wrn28]")
    shown = lines(cli("run --suite mine.yaml --data-root data --dry-run"))
    assert [line.split(" cifar10c")[0] for line in shown[1:9]] == ["to run"] * 2 + ["blocked"] * 6
    assert "data fetch cifar10c" not in " ".join(shown)


@pytest.mark.parametrize("suite", ["imagenette", "aws/table3", "membn/tableS5", "membn/tableS10"])
def test_a_suite_is_listed_with_nothing_on_disk(suite, cli):
    assert "Missing:" in lines(cli(f"run --suite {suite} --dry-run"))
    assert not Path("cache/weights").exists() and not Path("data").exists()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--domains fgo", ["Did you mean 'fog'"]),
        ("--suite cifar10c --model wrn82", ["Did you mean 'wrn28'"]),
        ("--suite cifar10c --set tent.lrr=1", ["Did you mean 'lr'"]),
        ("--suite cifar10c --set setting.rounds=2", ["rounds"]),
        ("--suite cifar10c --set model.sise=2", ["Did you mean 'size'"]),
        ("--methods vida --samples 10", ["cannot run on"]),
    ],
)
def test_bad_input_is_still_refused(flags, words, cli):
    cli(f"run --dry-run {flags}").refused(*words)
