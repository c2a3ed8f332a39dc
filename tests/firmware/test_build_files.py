"""The build files that a bundle carries."""

import re
import shutil

import pytest
import yaml

from edgekit.runners.toolchain import BOARD, CORES, GCC, run_image
from tests.firmware.building import M4, M55, selftest_main, source, tool
from tests.needs import require_emulator

PARENT = """
cmake_minimum_required(VERSION 3.13)
project(firmware C)
{before}
add_subdirectory("{net}" net)
add_subdirectory("{small}" small)
add_executable(firmware main.c {sources})
target_link_libraries(firmware PRIVATE nsx::net small)
"""


def cmake(folder, built, *settings):
    tool("cmake", "-S", folder, "-B", built, *(f"-D{setting}" for setting in settings))
    tool("cmake", "--build", built)


def cross(flags):
    require_emulator()
    compiler = [f"CMAKE_C_COMPILER={GCC}", f"CMAKE_C_FLAGS={' '.join(flags)}"]
    return ["CMAKE_SYSTEM_NAME=Generic", "CMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY", *compiler]


def test_cmake_at_top_level_builds_the_example(net, tmp_path):
    cmake(shutil.copytree(net.path, tmp_path / "my bundle"), tmp_path / "build")
    assert tool(tmp_path / "build/net_example", data=bytes(1024)) == bytes(1536)


def test_cmake_at_top_level_cross_compiles_the_library(net, tmp_path):
    cmake(net.path, tmp_path, *cross(CORES[M55].flags))
    assert b"MVE Integer and FP" in tool("arm-none-eabi-readelf", "-A", tmp_path / "libnet.a")


@pytest.mark.parametrize("core", [None, M55, M4])
def test_cmake_as_a_subdirectory(net, small, tmp_path, core):
    """On the board, the core's flags come only from the target that NSX names."""
    selftest_main(tmp_path, "net", "small")
    before = ""
    if core:
        board, flags = CORES[core], " ".join(CORES[core].flags)
        before = f"""add_library(flags INTERFACE)
target_compile_options(flags INTERFACE {flags} -DBOARD_COUNTER={board.counter}u)
target_link_options(flags INTERFACE {flags} -nostartfiles -Wl,--defsym=BOARD_RAM={board.ram} "-T{BOARD}/board.ld")
set(NSX_BOARD_FLAGS_TARGET flags)"""
    sources = f'"{BOARD}/board.c"' if core else ""
    source(tmp_path, "CMakeLists.txt", PARENT.format(before=before, net=net.path, small=small().path, sources=sources))
    cmake(tmp_path, tmp_path / "build", *(cross(["-O2"]) if core else []))
    program = tmp_path / "build/firmware"
    assert (run_image(program, core) if core else tool(program)) == b""
    assert not list(tmp_path.rglob("*_example"))


@pytest.mark.parametrize("engine", ["native", "tflm"])
def test_the_module_files_name_what_is_there(variant, engine):
    bundle = variant("net", engine=engine)
    present = {f"src/{path.name}" for path in bundle.path.glob("src/*.c*")} | {"agent/net_agent.c"}
    for file in ("CMakeLists.txt", "module.mk", "zephyr/CMakeLists.txt", "edgekit.net.pdsc"):
        assert set(re.findall(r"(?:src|agent)/\w+\.cc?\b", bundle.read(file).decode())) == present

    nsx, zephyr = (yaml.safe_load(bundle.read(file)) for file in ("nsx-module.yaml", "zephyr/module.yml"))
    assert nsx["module"]["name"] == zephyr["name"] == "net"
    assert f"add_library({nsx['build']['cmake']['targets'][0]} ALIAS" in bundle.read("CMakeLists.txt").decode()
    assert sorted(nsx["integrations"]["zephyr"]) == ["kconfig", "module_yml", "path"]
    assert all((bundle.path / path).exists() for path in nsx["integrations"]["zephyr"].values())
    option = re.search(r"(?m)^config (\w+)", bundle.read(zephyr["build"]["kconfig"]).decode())[1]
    assert f"if(CONFIG_{option})" in bundle.read(f"{zephyr['build']['cmake']}/CMakeLists.txt").decode()
