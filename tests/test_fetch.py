"""`ttabench data fetch`, against a server of our own on loopback."""

import hashlib
import io
import random
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from ttabench.data import fetch

COMMAND = "data fetch cifar10c --data-root data"
CONTENT = random.Random(0).randbytes(3_000_000)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body, start = self.server.body, int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.starts.append(start)
        self.send_response(206 if start else 200)
        self.send_header("Content-Type", "application/octet-stream")
        self.send_header("Content-Length", str(len(body) - start))
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
        self.end_headers()
        self.wfile.write(body[start : self.server.cut])

    def log_message(self, *_):
        pass


@pytest.fixture
def serve(monkeypatch):
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.starts, server.cut, server.handle_error = [], None, lambda *_: None
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(fetch, "RECORDS", f"http://127.0.0.1:{server.server_port}")

    def offer(member="CIFAR-10-C/fog.npy"):
        with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
            info = tarfile.TarInfo(member)
            info.size = len(CONTENT)
            archive.addfile(info, io.BytesIO(CONTENT))
        body = server.body = packed.getvalue()
        listed = fetch.Archive(1, "set.tar", len(body), hashlib.md5(body).hexdigest(), ("fog.npy",))
        monkeypatch.setattr(fetch, "ARCHIVES", {"cifar10c": [listed]})
        return server

    yield offer
    server.shutdown()
    server.server_close()


def test_an_interrupted_download_resumes(serve, cli):
    server = serve()
    server.cut = 2_000_000
    cli(COMMAND).refused("will resume")
    assert not any(Path("data/CIFAR-10-C").iterdir())
    server.cut = None
    assert cli(COMMAND).code == 0 and server.starts[-1] > 0
    assert Path("data/CIFAR-10-C/fog.npy").read_bytes() == CONTENT
    requests = len(server.starts)
    assert cli(COMMAND).code == 0 and len(server.starts) == requests


def test_a_wrong_file_is_not_kept(serve, cli):
    serve().body += b"\0"
    cli(COMMAND).refused("MD5")
    assert not [path for path in Path("data").rglob("*") if path.is_file()]


def test_an_archive_cannot_write_outside_its_folder(serve, cli):
    serve("../../escaped")
    cli(COMMAND).refused("cannot be unpacked")
    assert not list(Path().rglob("escaped"))
