import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from edgekit import __version__
from edgekit.bundle.notices import with_notices
from edgekit.models.family import Settings
from edgekit.runners import HostRunner
from edgekit.verify import structure
from tests.firmware.building import renderer_of, write
from tests.needs import require_programs
from tests.tools import refused


def test_a_bundle_has_its_licence_and_every_source_names_it(bundle):
    licence = bundle.read("LICENSE").decode()
    assert (Path(__file__).parents[2] / "LICENSE").read_text() in licence
    assert bundle.manifest.weights.terms in licence
    for name in bundle.manifest.files.keys() - {"LICENSE", "README.md", "model.tflite", "reference.tflite"}:
        first, second = bundle.read(name).decode().splitlines()[:2]
        identifiers = first.partition("SPDX-License-Identifier: ")[2].split(" AND ")
        assert all(identifier and identifier in licence for identifier in identifiers), name
        assert f"edgekit {__version__}" in second


def test_the_model_id_follows_the_model_and_not_its_name(bundle):
    def model_id(**changes):
        header = renderer_of(bundle, name="net", **changes).files()["include/net.h"]
        return re.search(rb'#define NET_MODEL_ID ("\w+")', header)[1]

    assert model_id() in bundle.read("include/fastenhancer_t.h")
    assert model_id(settings=Settings()) not in bundle.read("include/fastenhancer_t.h")


def test_the_users_header_is_in_every_source_of_a_bundle_that_still_passes(bundle, tmp_path):
    header = "/*\r\n * Copyright © Example Ltd.\r\n * #include <../notice> is a dependency\r\n */\r\n"
    other = write(renderer_of(bundle, header=header), tmp_path / "b")
    assert " * Copyright © Example Ltd.\n" in other.read("src/runtime/fft.h").decode()
    assert "# Copyright © Example Ltd.\n" in other.read("CMakeLists.txt").decode()
    assert (structure.files(other)[0], HostRunner(other.c_sources).selftest()) == ("pass", 0)
    (tmp_path / "latin.txt").write_bytes(b"\xa9")
    assert "Save it as UTF-8" in refused("export", "--preset", "fastenhancer_t", "--header", tmp_path / "latin.txt")


@given(st.lists(st.sampled_from([*"*/\\?\n\r\0\u2028\u202e\uffff x#-<>&", "[[", "$("])).map("".join))
@example("*/ #error ??/\n*\\\n/ x\\")
@example("a ---> <b/> <!-- &c; -")
def test_any_header_stays_a_comment(header):
    require_programs("gcc", "make")
    texts = with_notices({"a.c": "kept\n", "a.yaml": "kept: 1\n", "a.mk": "kept:;@echo kept\n"}, "net", header)
    commands = {"a.c": ["gcc", "-std=c99", "-Wall", "-Werror", "-E", "-P", "-"], "a.mk": ["make", "-s", "-f", "-"]}
    for name, command in commands.items():
        assert subprocess.run(command, input=texts[name].encode(), capture_output=True, check=True).stdout == b"kept\n"
    assert yaml.safe_load(texts["a.yaml"]) == {"kept": 1}
    description = ElementTree.fromstring(with_notices({"a.pdsc": "<kept/>\n"}, "net", header)["a.pdsc"].encode())
    assert ElementTree.tostring(description) == b"<kept />"
