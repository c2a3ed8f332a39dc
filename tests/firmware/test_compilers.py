"""A bundle builds without a warning, and passes its self-test, however firmware compiles it."""

import re

import pytest

from edgekit.bundle.targets import builtin_targets
from edgekit.models.family import Settings
from edgekit.runners.host import HostRunner
from edgekit.runners.toolchain import CORES
from tests.firmware.building import HOST, M4, M55, build, renderer_of, run, selftest_main, write
from tests.tools import copy_of

FAST = "-O3 -ffast-math"


def test_the_code_is_the_same_for_every_target(bundle):
    """So one build for each core stands for every part."""
    targets = builtin_targets().values()
    assert {target.core for target in targets} == set(CORES)
    for target in targets:
        files = renderer_of(bundle, target=target).files()
        assert target.name in files.pop("README.md").decode()
        assert [path for path, content in files.items() if content != bundle.read(path)] == []


@pytest.mark.parametrize("clang", [False, True], ids=["gcc", "clang"])
@pytest.mark.parametrize(
    ("where", "flags"),
    [
        *((where, flags) for where in (HOST, M55, M4) for flags in ("-O0", "-O2", FAST)),
        (M55, "NSX"),
        (M55, "-Os -fno-omit-frame-pointer"),
        (M4, "-Os -fno-omit-frame-pointer"),
    ],
)
def test_the_selftest_passes(net, tmp_path, where, flags, clang):
    flags = flags.replace("NSX", f"{FAST} -mfpu={'fp-armv8-fullfp16-sp-d16' if clang else 'fpv5-sp-d16'}")
    run(build([net], [selftest_main(tmp_path, "net")], tmp_path, where, flags.split(), clang), where)


@pytest.mark.parametrize("where", [M55, M4])
def test_bundles_of_three_precisions_share_an_image(net, wide, small, tmp_path, where):
    main = selftest_main(tmp_path, "net", "wide", "small")
    run(build([net, wide, small()], [main], tmp_path, where, FAST.split()), where)


def test_deepfilternet3_passes_its_selftest_with_fast_math(deepfilternet3, tmp_path):
    main = selftest_main(tmp_path, "deepfilternet3")
    run(build([deepfilternet3], [main], tmp_path, M55, FAST.split()), M55)


def test_a_whole_graph_bundle_without_the_level_tracker_builds(bundle, small, tmp_path):
    """Its model header is that of another file than the one that its C was compiled from."""
    other = small("states", "int8").network
    renderer = renderer_of(bundle, other, name="net", precision="float32", settings=Settings(level_tracker=False))
    main = selftest_main(tmp_path, "net")
    main.write_text(f'#include "net_model.h"\nchar pairs[NET_MODEL_STATE_PAIRS == 12];\n{main.read_text()}')
    run(build([write(renderer, tmp_path / "net")], [main], tmp_path, M55), M55)


def selftest_after_damage(bundle, folder, file, array):
    """The first value of the first array that matches is changed."""
    copy = copy_of(bundle, folder)
    path = copy.path / "src" / file
    text, count = re.subn(
        rf"(static const {array}[^;]*?= {{\s*)([-+.\de]+)",
        lambda m: m[1] + ("0.5" if "." in m[2] else str(int(m[2]) ^ 32)),
        path.read_text(),
        count=1,
    )
    assert count == 1
    path.write_text(text)
    return HostRunner(copy.c_sources, cached=False).selftest()


def test_the_selftest_names_the_damaged_stage(net, wide, tmp_path):
    assert selftest_after_damage(net, tmp_path / "a", "net_network.c", r"int8_t \w*weights") & 6 == 2
    assert selftest_after_damage(wide, tmp_path / "b", "wide_network.c", r"float \w*weights") & 6 == 2
    assert selftest_after_damage(net, tmp_path / "c", "net.c", "float ek_analysis_window") & 6 == 4
    assert selftest_after_damage(net, tmp_path / "d", "net.c", "float ek_gains") == 8
