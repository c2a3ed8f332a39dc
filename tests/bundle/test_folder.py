import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgekit.bundle.folder import Bundle, write_bundle
from edgekit.bundle.names import check_name, identifier
from edgekit.errors import InputError
from tests.firmware.building import renderer_of
from tests.tools import copy_of, refused, snapshot

EXPORT = ("export", "--preset", "fastenhancer_t", "--weights", "starter", "-o")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: "", "is damaged"),
        (lambda text: text[:500], "is damaged"),
        (lambda text: "[1, 2]", "not an edgekit manifest"),
        (lambda text: text.replace('"format_version": 2', '"format_version": 3'), "Upgrade edgekit"),
        (lambda text: text.replace('"int8"', '"int4"', 1), "precision"),
        (lambda text: text.replace('"README.md"', '"../README.md"'), "inside the bundle"),
        (lambda text: text.replace('"name": "fastenhancer_t"', '"name": "a(); b"'), "name"),
        (lambda text: text.replace('"hop": 256', '"hop": 128', 1), "do not agree"),
    ],
)
def test_a_bad_manifest_is_refused(bundle, tmp_path, change, message):
    file = copy_of(bundle, tmp_path).path / "manifest.json"
    file.write_text(change(file.read_text()))
    assert message in refused("verify", file.parent)


def test_a_folder_with_no_bundle_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "is not a bundle" in refused("verify", tmp_path)
    assert "Run `edgekit export` first" in refused("profile")


def test_a_bundle_checked_out_with_windows_line_ends_is_whole(bundle, tmp_path):
    copy = copy_of(bundle, tmp_path)
    for path, content in snapshot(copy.path).items():
        if path.suffix != ".tflite":
            (copy.path / path).write_bytes(content.replace(b"\n", b"\r\n"))
    assert Bundle.open(copy.path).changes() == []


def test_an_edited_bundle_is_neither_used_nor_replaced(bundle, tmp_path):
    copy = copy_of(bundle, tmp_path)
    with (copy.path / "src/fastenhancer_t.c").open("a") as file:
        file.write("/* mine */\n")
    before = snapshot(tmp_path)
    assert "would lose edits: src/fastenhancer_t.c" in refused(*EXPORT, copy.path)
    assert "is not as it was exported" in refused("enhance", "a.wav", "b.wav", "--bundle", copy.path)
    assert snapshot(tmp_path) == before


def test_a_folder_with_other_files_or_that_cannot_be_written_is_left_alone(bundle, tmp_path):
    copy = copy_of(bundle, tmp_path)
    (copy.path / "src/mine.c").write_text("int mine;")
    before = snapshot(tmp_path)
    assert "holds src/mine.c" in refused(*EXPORT, copy.path)
    assert "which export did not write" in refused(*EXPORT, tmp_path)
    assert "is a file" in refused(*EXPORT, copy.path / "README.md")
    assert "Cannot write" in refused(*EXPORT, copy.path / "README.md" / "below")
    assert snapshot(tmp_path) == before


def test_a_new_bundle_replaces_the_old_one_whole(bundle, tmp_path):
    copy = copy_of(bundle, tmp_path)
    write_bundle(copy.path, copy.manifest, {"README.md": b"new"})
    assert sorted(map(str, snapshot(tmp_path))) == ["bundle/README.md", "bundle/manifest.json"]


KILLED = """
import os, sys
from pathlib import Path
from edgekit.bundle.folder import Bundle, write_bundle
bundle, left = Bundle.open(sys.argv[1]), [int(sys.argv[2])]
def die(event, arguments):
    if event in ("os.rename", "shutil.rmtree") or (event == "open" and "w" in str(arguments[1])):
        left[0] -= 1
        if not left[0]:
            os._exit(9)
sys.addaudithook(die)
write_bundle(bundle.path, bundle.manifest, {"a": b"new", "b": b"new"})
"""


@pytest.mark.parametrize("writes", [2, 3, 4, 5])
def test_an_export_that_is_killed_while_writing_leaves_a_whole_bundle(bundle, tmp_path, writes):
    copy = copy_of(bundle, tmp_path)
    before = snapshot(copy.path)
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    assert subprocess.run([sys.executable, "-c", KILLED, copy.path, str(writes)], env=environment).returncode == 9
    assert not Bundle.open(copy.path).changes()
    assert (snapshot(copy.path) == before) == (writes < 5)
    assert Bundle.newest(tmp_path).path == copy.path


@pytest.mark.parametrize("name", ["9lives", "my-model", "a b", "", "int", "stdint", "ek_x", "é", "x" * 49, "a\n"])
def test_a_name_that_is_no_safe_identifier_is_refused(name, tmp_path):
    assert "cannot prefix C symbols" in refused(*EXPORT, tmp_path / "b", "--name", name)


@given(st.text())
def test_any_text_has_a_valid_name(text):
    assert check_name(identifier(text)).isidentifier()


def test_a_users_text_stays_text_in_every_file(bundle):
    hostile = '*/ #error x\n$(shell x) `x` <blink> "'
    target, weights = (
        part.model_copy(update={"name": hostile}) for part in (bundle.manifest.target, bundle.manifest.weights)
    )
    files = renderer_of(bundle, target=target, weights=weights).files()
    assert not [
        name for name, content in files.items() for word in (b"#error x", b"$(shell x", b"<blink>") if word in content
    ]


def test_a_bundle_that_cannot_fit_is_refused_and_a_slow_one_says_so_first(bundle):
    target = bundle.manifest.target
    with pytest.raises(InputError, match=r"does not fit apollo510.*KB of flash.*It fits --target apollo3,"):
        renderer_of(bundle, target=target.model_copy(update={"flash_bytes": 20000}))
    readme = renderer_of(bundle, target=target.model_copy(update={"clocks_mhz": (12,)})).files()["README.md"]
    assert readme.splitlines()[2].startswith(b"> **Unlikely to keep up")
