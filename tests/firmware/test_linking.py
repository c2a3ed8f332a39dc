"""What a bundle's headers and objects bring into a firmware image."""

import re

import pytest

from edgekit.runners.toolchain import STRICT
from tests.firmware.building import (
    M4,
    M55,
    build,
    cross_compile,
    includes,
    run,
    selftest_main,
    source,
    symbols,
    tool,
)

USER = """
#include "net.h"
#include "net_model.h"
#include "wide.h"
#include "wide_model.h"
#include "net.h"
#include "net_model.h"
#ifdef __cplusplus
extern "C"
#endif
int FUNCTION(void)
{
    static net_ctx a;
    static wide_ctx b;
    const int models = net_model[4] == 'T' && wide_model[4] == 'T' && sizeof net_model == NET_MODEL_BYTES;
    return net_selftest(&a) || wide_selftest(&b) || !models;
}
"""
PLACES = {"CONSTANTS": ".shared", "CONTEXT": ".sram_bss", "CODE": ".itcm_text"}
PLACED = [f'-DEK_PLACE_{what}=__attribute__((section("{section}")))' for what, section in PLACES.items()]


@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
def test_headers_serve_c_and_cpp_in_several_files(net, wide, tmp_path, compiler):
    files = [source(tmp_path, f"{name}.c", USER.replace("FUNCTION", name)) for name in ("one", "two")]
    cpp = source(tmp_path, "three.cc", USER.replace("FUNCTION", "three"))
    tool(compiler, *STRICT[1:], "-std=c++11", *includes(net, wide), "-c", cpp, "-o", tmp_path / "three.o")
    main = "int one(void), two(void), three(void);\nint main(void) { return one() | two() | three(); }\n"
    run(build([net, wide], [*files, tmp_path / "three.o", source(tmp_path, "main.c", main)], tmp_path, flags=["-O1"]))


def test_the_model_header_holds_the_file(net, tmp_path):
    text = '#include <stdio.h>\n#include "net_model.h"\n'
    text += "int main(void) { fwrite(net_model, 1, sizeof net_model, stdout); }\n"
    assert run(build([], [source(tmp_path, "main.c", text)], tmp_path, flags=includes(net))) == net.network


@pytest.mark.parametrize("core", [M55, M4])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_objects_have_prefixed_exports_no_mutable_data_and_no_heap(net, wide, small, tmp_path, core, level):
    for bundle in (net, wide, small()):
        found = [s for file in bundle.c_sources.files for s in symbols(cross_compile(file, tmp_path, core, level))]
        exported = {name for name, letter, *_ in found if letter.isupper() and letter != "U"}
        assert f"{bundle.manifest.name}_init" in exported
        assert all(name.startswith(f"{bundle.manifest.name}_") for name in exported)
        assert {letter.upper() for _, letter, *_ in found} <= set("TRU")
        needed = {name for name, letter, *_ in found if letter == "U"} - exported
        allowed = r"mem(cpy|move|set)|__aeabi_\w+|(sqrt|exp|fabs|round|lrint|fmin|fmax|tanh)f"
        assert [name for name in needed if not re.fullmatch(allowed, name)] == []


def test_the_model_and_the_context_are_aligned(variant, tmp_path):
    bundle = variant("net", engine="tflm")
    text = """#include "net.h"
#include "net_model.h"
net_ctx context;
const uint8_t *const model = net_model;
"""
    for engine in (0, 1):
        flags = ["-Os", "-fdata-sections", f"-DNET_USE_TFLM={engine}", *includes(bundle)]
        built = cross_compile(source(tmp_path, "user.c", text), tmp_path, M4, *flags)
        table = tool("arm-none-eabi-objdump", "-h", built).decode()
        for section in (".bss.context", ".rodata.net_model"):
            assert int(re.search(rf"{section} .* 2\*\*(\d+)", table)[1]) >= 4


@pytest.mark.parametrize("clang", [False, True], ids=["gcc", "clang"])
@pytest.mark.parametrize("core", [M55, M4])
def test_placement_macros_choose_the_sections(net, tmp_path, core, clang):
    image = build([net], [selftest_main(tmp_path, "net")], tmp_path, core, ["-O2", *PLACED], clang)
    run(image, core)
    assert {name: section for name, _, section, _ in symbols(image)}["net_context"] == PLACES["CONTEXT"]
    network = {section for name, letter, section, _ in symbols(tmp_path / "net_network.o") if letter != "U"}
    cold = {".text.net_network_reset", ".text.net_network_damaged", ".rodata.net_checked"}
    assert network == {PLACES["CONSTANTS"], PLACES["CODE"], *cold}
    audio = {name: section for name, _, section, _ in symbols(tmp_path / "net.o")}
    assert audio["ek_analysis_window"] == audio["ek_roots"] == PLACES["CONSTANTS"]
    assert audio["net_front"] == audio["net_back"] == audio["ek_fft"] == PLACES["CODE"]
    assert audio["net_process"] == audio["net_process_float"] == audio["net_process_spectrum"] == PLACES["CODE"]
