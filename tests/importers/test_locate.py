"""Finding and downloading weights. Every release here points at a server on loopback that the test starts."""

import hashlib
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from edgekit.errors import InputError
from edgekit.importers import limits, locate, locate_weights, releases
from edgekit.importers.releases import RELEASES, Release, releases_of
from edgekit.models.fastenhancer.params import FASTENHANCER_PRESETS

CONTENT = bytes(range(256)) * 40
SHA256 = hashlib.sha256(CONTENT).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        fault = self.server.fault
        self.send_response(404 if fault == "absent" else 200)
        if fault != "endless":
            self.send_header("Content-Length", len(CONTENT))
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write({"broken": CONTENT[:3000], "stalled": b"", "wrong": CONTENT[::-1]}.get(fault, CONTENT))
            while fault == "endless" and not self.server.done.is_set():
                self.wfile.write(CONTENT)
        if fault == "stalled":
            self.server.done.wait()

    def log_message(self, *args):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.fault, server.requests, server.done, server.cache = None, 0, threading.Event(), tmp_path / "cache"
    server.url = f"http://127.0.0.1:{server.server_port}/w.onnx"
    first = Release("fastenhancer_t", "vd", server.url, SHA256, "Some terms.", tested=True)
    second = Release("fastenhancer_t", "dns", server.url, "1" * 64, "Other terms.", tested=False)
    monkeypatch.setattr(releases, "RELEASES", (first, second))
    monkeypatch.setattr(locate, "user_cache_path", lambda *args, **kwargs: server.cache)
    monkeypatch.delenv("EDGEKIT_WEIGHTS_DIR", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.done.set()
    server.shutdown()
    server.server_close()


def test_a_release_is_downloaded_once_with_one_line_on_its_terms(server, capfd):
    said = []
    located = locate_weights("fastenhancer_t", None, said.append)
    assert (located.path.read_bytes(), located.sha256, located.release.name) == (CONTENT, SHA256, "vd")
    assert said == [f"Weights: fastenhancer_t vd, downloading {server.url}. Some terms."]
    assert locate_weights("fastenhancer_t", "VD", said.append) == located
    assert server.requests == 1
    assert capfd.readouterr() == ("", "")


def test_a_damaged_cache_is_replaced(server):
    locate_weights("fastenhancer_t", None, print).path.write_bytes(CONTENT[:99])
    assert locate_weights("fastenhancer_t", None, print).path.read_bytes() == CONTENT


def test_the_weights_folder_is_searched_by_hash_not_by_name(server, tmp_path, monkeypatch):
    folder = tmp_path / "mes poids [é]"
    (folder / "stray").mkdir(parents=True)
    (folder / "empty").touch()
    (folder / "w.onnx").write_bytes(b"other weights")
    (folder / "renamed.bin").write_bytes(CONTENT)
    monkeypatch.setenv("EDGEKIT_WEIGHTS_DIR", str(folder))
    assert locate_weights("fastenhancer_t", None, print).path == folder / "renamed.bin"
    assert server.requests == 0


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("absent", "answered 404"),
        ("broken", "broke off"),
        ("stalled", "stalled"),
        ("slow", "stalled"),
        ("wrong", "another sha256"),
        ("endless", "more than a weight file may hold"),
    ],
)
def test_a_failed_download_leaves_nothing_and_says_what_to_do(server, monkeypatch, fault, cause):
    server.fault = fault
    monkeypatch.setattr(limits, "MAX_WEIGHT_BYTES", 1 << 20)
    if fault == "stalled":
        monkeypatch.setattr(locate, "STALL_SECONDS", 0.2)
    if fault == "slow":
        monkeypatch.setattr(locate, "DOWNLOAD_SECONDS", -1)
    with pytest.raises(InputError, match=cause) as caught:
        locate_weights("fastenhancer_t", None, print)
    for part in (server.url, SHA256, str(server.cache), "$EDGEKIT_WEIGHTS_DIR", "--weights starter"):
        assert part in str(caught.value)
    assert not list(server.cache.iterdir())


def test_a_cache_that_cannot_be_written_is_reported(server):
    server.cache.write_text("a file in the folder's place")
    with pytest.raises(InputError, match="the cache cannot be written"):
        locate_weights("fastenhancer_t", None, print)


def test_other_weights_are_never_substituted(server):
    locate_weights("fastenhancer_t", "vd", print)
    with pytest.raises(InputError, match="another sha256"):
        locate_weights("fastenhancer_t", "dns", print)


def test_a_file_is_the_users_own_unless_it_is_a_release(server, tmp_path):
    (tmp_path / "mine").write_bytes(b"mine")
    (tmp_path / "copy.onnx").write_bytes(CONTENT)
    said = []
    mine = locate_weights("fastenhancer_t", "mine", said.append)
    assert (mine.release, mine.sha256, said) == (None, hashlib.sha256(b"mine").hexdigest(), [])
    assert locate_weights("fastenhancer_t", tmp_path / "copy.onnx", said.append).release.name == "vd"
    assert "Some terms." in said[0]


def test_a_folder_is_hashed_by_its_graphs_and_settings(server, tmp_path, monkeypatch):
    (tmp_path / "export").mkdir()
    (tmp_path / "notes.txt").write_text("stray")
    with pytest.raises(InputError, match=r"no \.onnx file"):
        locate_weights("fastenhancer_t", tmp_path, print)
    (tmp_path / "export/enc.ONNX").write_text("graph")
    (tmp_path / "export/config.ini").write_text("settings")
    located = locate_weights("fastenhancer_t", tmp_path, print)
    assert (located.path, located.sha256) == (tmp_path, hashlib.sha256(b"settingsgraph").hexdigest())
    monkeypatch.setattr(limits, "MAX_FOLDER_ENTRIES", 3)
    with pytest.raises(InputError, match="more than 3 files"):
        locate_weights("fastenhancer_t", tmp_path, print)


@pytest.mark.parametrize(
    ("preset", "weights", "message"),
    [
        ("fastenhancer_t", "dnss", "Did you mean dns"),
        ("fastenhancer_t", "absent.onnx", "There is no weight file"),
        ("fastenhancer_tt", None, "Did you mean fastenhancer_t"),
    ],
)
def test_unknown_names_are_refused(server, preset, weights, message):
    with pytest.raises(InputError, match=message):
        locate_weights(preset, weights, print)


def test_the_table_is_the_published_list(data):
    rows = [line.split("\t") for line in (data / "weights/releases.tsv").read_text().splitlines()[1:]]
    published = {(url, sha256, checked == "on the file") for _, _, sha256, checked, url in rows}
    assert {(release.url, release.sha256, release.tested) for release in RELEASES if not release.shipped} == published


def test_every_preset_has_a_default():
    defaults = [next(iter(releases_of(preset))) for preset in [*FASTENHANCER_PRESETS, "deepfilternet3"]]
    assert defaults == ["vd"] * 5 + ["48khz"] * 5 + ["starter", "release"]


def test_the_table_imports_nothing_slow():
    script = "import sys, edgekit.importers.releases; print(*{'numpy', 'pydantic', 'pooch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def test_a_fault_of_tls_or_of_the_proxy_is_named(server, monkeypatch):
    """The server speaks no TLS, and as a proxy it refuses to connect anywhere."""
    secure = Release("fastenhancer_t", "vd", server.url.replace("http", "https"), SHA256, "Terms.", tested=True)
    monkeypatch.setattr(releases, "RELEASES", (secure,))
    with pytest.raises(InputError, match=r"certificate.*REQUESTS_CA_BUNDLE"):
        locate_weights("fastenhancer_t", "vd", print)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{server.server_port}")
    with pytest.raises(InputError, match="the proxy refused"):
        locate_weights("fastenhancer_t", "vd", print)
