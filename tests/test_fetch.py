"""`ttabench data fetch`, against a server of our own on loopback."""

import hashlib
import io
import random
import shutil
import tarfile
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import miniatures
import pytest
from miniatures import FOLDERS, build

from ttabench.data.corruptions import CORRUPTIONS
from ttabench.data.homes import HOMES
from ttabench.data.offers import OFFERS

PADDING = random.Random(0).randbytes(2_000_000)  # so that a download has a middle
# The folder that each set's archives have at their top, where that is not the miniature's own.
TOPS = dict.fromkeys(["imagenetc", "domainnet126", "cityscapes", "gta5", "acdc"], "")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body, start = self.server.files[self.path[1:]], int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.requests.append((self.path[1:], start))
        self.send_response(206 if start else 200)
        self.send_header("Content-Type", "application/octet-stream")
        self.send_header("Content-Length", str(len(body) - start))
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
        self.end_headers()
        self.wfile.write(body[start : self.server.cut])

    def log_message(self, *_):
        pass


def pack(name, files):
    packed = io.BytesIO()
    if name.endswith(".zip"):
        with zipfile.ZipFile(packed, "w") as archive:
            for path, content in files.items():
                archive.writestr(path, content)
        return packed.getvalue()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:  # as ImageNet-C's ".tar" files are
        for path, content in files.items():
            (info := tarfile.TarInfo(path)).size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return packed.getvalue()


@pytest.fixture
def serve(monkeypatch):
    """Offers a dataset's miniature in the archives of the real one."""
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.files, server.requests, server.cut, server.handle_error = {}, [], None, lambda *_: None
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    # Whatever arrives counts as whole: the official counts are tested with the loaders.
    monkeypatch.setattr("ttabench.data.copies.Copy.origin", "partial")

    def offer(dataset, more=None):
        copy, top = build(dataset, "original", images=2, source=False), TOPS.get(dataset, FOLDERS[dataset])
        files = {path.relative_to(copy).as_posix(): path.read_bytes() for path in copy.rglob("*.*")}
        files |= {path.name: path.read_bytes() for path in copy.glob("*") if path.is_file() and not path.suffix}
        downloads = []
        for each in OFFERS[dataset].downloads:
            held = {Path(top, path).as_posix(): files[path] for path in files if path.startswith(each.holds)}
            body = server.files[each.name] = held.popitem()[1] if each.is_list else pack(each.name, held | (more or {}))
            url = each.url and f"http://127.0.0.1:{server.server_port}/{each.name}"
            digest = each.digest and (hashlib.md5 if len(each.digest) == 32 else hashlib.sha256)(body).hexdigest()
            downloads.append(replace(each, url=url, digest=digest, megabytes=1))
        monkeypatch.setitem(OFFERS, dataset, replace(OFFERS[dataset], downloads=tuple(downloads)))
        return server

    yield offer
    server.shutdown()
    server.server_close()


def fetch(cli, dataset, more=""):
    return cli(f"data fetch {dataset} --data-root data {more}")


def files_in(folder):
    return [path for path in Path(folder).rglob("*") if path.is_file() and path.suffix != ".lock"]


@pytest.mark.parametrize("dataset", [name for name in HOMES if not OFFERS[name].by_hand and name != "imagenetc"])
def test_each_set_arrives_whole_and_only_once(dataset, serve, cli):
    server = serve(dataset)
    if closed := [each.name for each in OFFERS[dataset].downloads if not each.url]:
        fetch(cli, dataset).refused("needs an account", OFFERS[dataset].page, *closed, "into data")
        for name in closed:
            Path("data", name).write_bytes(server.files[name])
    outcome = fetch(cli, dataset)
    assert outcome.code == 0 and not outcome.out, outcome.err
    assert closed or ("MB to download" in outcome.err and OFFERS[dataset].terms in outcome.err)
    assert not files_in("data/.downloads") and all(Path("data", name).exists() for name in closed)
    fetched, original = (cli(f"data verify {dataset} --data-root {root}") for root in ("data", "original"))
    assert fetched.code == 0 and fetched.out == original.out
    server.requests.clear()
    assert fetch(cli, dataset).code == 0 and not server.requests


def test_imagenet_c_comes_in_the_parts_that_are_asked_for(serve, cli):
    server, copy = serve("imagenetc"), Path("data/ImageNet-C")
    assert fetch(cli, "imagenetc", "--severity 5").code == 0
    assert sorted(copy.glob("*/*")) == sorted(copy / name / "5" for name in CORRUPTIONS)
    (copy / "weather").mkdir()
    shutil.move(copy / "fog", copy / "weather")
    server.requests.clear()
    assert fetch(cli, "imagenetc", "--severity 5 --domains fog,spatter").code == 0
    assert {name for name, _ in server.requests} == {"extra.tar"} and (copy / "spatter/5").is_dir()
    assert fetch(cli, "imagenetc", "--domains snow").code == 0 and len(list(copy.glob("snow/*"))) == 5
    fetch(cli, "imagenetc", "--domains fgo --data-root new").refused("Did you mean 'fog'")
    fetch(cli, "pacs", "--severity 5").refused("as a whole")


def test_sets_that_are_got_by_hand(serve, cli):
    fetch(cli, "imagenet").refused("image-net.org", "ILSVRC2012_img_val.tar", "data/imagenet", "ImageNet('.', 'val')")
    fetch(cli, "mapillary").refused("mapillary.com", "data/mapillary/validation/images")
    serve("synthia")
    fetch(cli, "synthia").refused("SYNTHIA_RAND_CITYSCAPES.rar", "data/RAND_CITYSCAPES/RGB")
    for name in ("RGB", "GT"):
        shutil.move(f"original/RAND_CITYSCAPES/{name}", "data/RAND_CITYSCAPES")
    assert fetch(cli, "synthia").code == 0


def test_another_tools_copy_gets_only_its_list(serve, cli):
    server = serve("gta5")
    for kind in ("images", "labels"):
        shutil.copytree(f"original/GTA5/{kind}", f"data/GTAV/{kind}/valid/folder")
    assert fetch(cli, "gta5").code == 0 and {name for name, _ in server.requests} == {"gtav_split_val.txt"}


def test_imagenette_runs_in_one_command(serve, cli, monkeypatch):
    server = serve("imagenette")
    cli("run --suite imagenette").refused("data fetch imagenette")  # while offline
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    cli("data verify imagenette --data-root data").refused("data fetch imagenette")
    assert not server.requests
    run = f"run --suite imagenette --model {miniatures.__file__}:oracle --methods source --samples 2 --domains pixelate"
    assert cli(run).rows().error.tolist() == [0] and Path("data/imagenette2-320/val").is_dir()


def test_an_interrupted_download_resumes(serve, cli):
    server = serve("imagenet_r", {"imagenet-r/padding": PADDING})
    server.cut = 1_500_000
    fetch(cli, "imagenet_r").refused("will resume")
    assert not Path("data/imagenet-r").exists()
    server.cut = None
    assert fetch(cli, "imagenet_r").code == 0 and server.requests[-1][1] > 0
    assert Path("data/imagenet-r/padding").read_bytes() == PADDING


def test_an_interrupted_unpacking_leaves_no_copy(serve, cli, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    server = serve("imagenet_r")
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfileobj", interrupt)
        assert fetch(cli, "imagenet_r").code == 130
    assert "on disk:" not in cli("list datasets --data-root data").out.replace(", partial", "")
    Path("data/.downloads/.unpacking-imagenet_r/imagenet-r/n00000000").mkdir(parents=True)  # as after kill -9
    server.cut = 0  # the archive is still there
    assert fetch(cli, "imagenet_r").code == 0 and not list(Path("data").rglob("n00000000"))


def test_a_wrong_file_is_not_kept(serve, cli):
    serve("imagenet_v2").files["imagenetv2-matched-frequency.tar.gz"] += b"\0"
    fetch(cli, "imagenet_v2").refused("SHA256", "--ignore-hash")
    assert not files_in("data")
    assert fetch(cli, "imagenet_v2", "--ignore-hash").code == 0
    serve("pacs").files["PACS.zip"] = b"<html>Too many users have downloaded this file.</html>"
    fetch(cli, "pacs").refused("cannot be unpacked")
    assert not files_in("data/.downloads")


def test_nothing_is_replaced(serve, cli):
    serve("cifar10c")
    Path("data/CIFAR-10-C").mkdir(parents=True)
    Path("data/CIFAR-10-C/fog.npy").write_text("mine")
    fetch(cli, "cifar10c").refused("fog.npy is damaged", "delete it first")
    assert Path("data/CIFAR-10-C/fog.npy").read_text() == "mine" and Path("data/CIFAR-10-C/snow.npy").exists()


def test_a_download_that_cannot_fit_is_not_begun(serve, cli, monkeypatch):
    server = serve("imagenet_a")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1_500_000))
    fetch(cli, "imagenet_a").refused("needs about 2 MB", "1.5 MB free")
    assert not server.requests
