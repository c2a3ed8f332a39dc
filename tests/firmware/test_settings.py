"""A whole bundle under the settings of real firmware. tests/compiler/test_settings.py does the same for each kernel."""

import re
import subprocess

import numpy as np
import pytest

from edgekit.common.resources import TEMPLATES
from edgekit.errors import CheckError
from edgekit.runners.emulator import EmulatorRunner
from edgekit.runners.toolchain import CORES, GCC, STRICT
from tests.compiler.settings import SETTINGS, writes_to_r9
from tests.firmware.building import CLANG, HOST, M4, M55, build, includes, run, selftest_main, source, symbols, tool
from tests.needs import require_emulator, require_programs

# The self-test, then every audio call, on samples that do not start at a word and with unaligned accesses trapped.
AUDIO_CALLS = """
#include "net.h"
static net_ctx ctx;
static net_stream stream;
static float real[2 * NET_BINS];
static struct { int32_t word; int16_t half, samples[NET_HOP]; } odd;
int main(void)
{
    *(volatile uint32_t *)0xE000ED14 |= 8; /* CCR.UNALIGN_TRP */
    return net_selftest(&ctx) || net_set_attenuation_limit(&ctx, 12) || net_process(&ctx, odd.samples, odd.samples) ||
           net_flush(&ctx, odd.samples) || net_process_float(&ctx, real, real) ||
           net_process_spectrum(&ctx, real, real) || net_stream_init(&stream, 24000, 201) ||
           net_stream_process(&stream, odd.samples, odd.samples) ||
           net_stream_process(&stream, odd.samples, odd.samples);
}
"""
STEP_AT_ODD_ADDRESSES = """
#include "small.h"
static small_ctx ctx;
static int8_t in[1 << 16] __attribute__((aligned(4))), out[1 << 16] __attribute__((aligned(4)));
int main(void)
{
    *(volatile uint32_t *)0xE000ED14 |= 8; /* CCR.UNALIGN_TRP */
    int failed = small_selftest(&ctx);
    for (int offset = 0; offset < 4; offset++) failed |= small_step(&ctx, in + offset, out + offset);
    return failed;
}
"""
# SysTick interrupts the self-test every few hundred instructions. Its handler has a low-overhead loop and no floats.
INTERRUPTED = r"""
#include "small.h"
#define SCS(offset) (*(volatile uint32_t *)(0xE000E000 + offset))
static small_ctx ctx;
static volatile int interrupts;
static void (*vectors[32])(void) __attribute__((aligned(1024)));
static void tick(void)
{
    __asm__ volatile("dls lr, %0\n 1: nop\n le lr, 1b" : : "r"(3) : "lr");
    interrupts++;
}
int main(void)
{
    for (int i = 0; i < 7; i++) vectors[i] = ((void (*volatile *)(void))SCS(0xD08))[i];
    vectors[15] = tick;
    SCS(0xD08) = (uint32_t)vectors;
    if (!STACKING) {
        SCS(0xF34) &= 0x3FFFFFFF; /* FPCCR.ASPEN and LSPEN */
        __asm__ volatile("msr control, %0\n isb" : : "r"(0) : "memory");
    }
    SCS(0x014) = 1009;
    SCS(0x010) = 7;
    return small_selftest(&ctx) || interrupts < 100;
}
"""
MINIMAL_STRING_H = """#include <stddef.h>
void *memcpy(void *, const void *, size_t), *memmove(void *, const void *, size_t), *memset(void *, int, size_t);
"""


@pytest.mark.parametrize("setting", SETTINGS, ids=str)
def test_the_audio_calls_run(net, tmp_path, setting):
    sources = [source(tmp_path, "main.c", AUDIO_CALLS), setting.firmware(tmp_path)]
    run(build([net], sources, tmp_path, setting.core, setting.flags, setting.compiler == CLANG), setting.core)
    if setting.reserves_r9:
        assert [write for file in net.c_sources.files for write in writes_to_r9(tmp_path / f"{file.stem}.o")] == []


@pytest.mark.parametrize("where", [M55, M4])
def test_a_step_takes_bytes_at_any_address(small, tmp_path, where):
    run(build([small("dense", "int8")], [source(tmp_path, "main.c", STEP_AT_ODD_ADDRESSES)], tmp_path, where), where)


@pytest.mark.parametrize(("core", "compiler"), [(M55, GCC), (M4, GCC), (M55, CLANG)])
def test_the_stack_at_o0_is_what_the_manual_says(net, core, compiler):
    require_emulator()
    require_programs(compiler)
    silence = np.zeros((1, net.c_sources.hop), np.int16)
    assert EmulatorRunner(net.c_sources, core, compiler, ["-O0"]).measure(silence).stack_bytes <= 2000


def test_interrupts_with_loops_need_only_the_stacking_of_fp_state(small, tmp_path):
    main = source(tmp_path, "main.c", INTERRUPTED)
    run(build([small()], [main], tmp_path, M55, ["-O2", "-DSTACKING=1"]), M55)
    without = build([small()], [main], tmp_path, M55, ["-O2", "-DSTACKING=0"])
    with pytest.raises(CheckError, match="status 99"):
        run(without, M55)


def diagnostics(core, *arguments):
    """gcc's status and messages."""
    require_programs(GCC)
    done = subprocess.run([GCC, *CORES[core].flags, *STRICT, *arguments], capture_output=True, text=True)
    return done.returncode, done.stderr


def test_zephyr_is_made_to_stack_fp_state(net):
    assert "\tselect FPU_SHARING if FPU\n" in net.read("zephyr/Kconfig").decode()
    zephyr = ["-D__ZEPHYR__", "-DCONFIG_MULTITHREADING", "-fsyntax-only", net.path / "src/net_selftest.c"]
    status, messages = diagnostics(M55, *zephyr)
    assert status != 0 and re.search("#error.*CONFIG_FPU_SHARING", messages)
    assert diagnostics(M55, *zephyr, "-DCONFIG_FPU_SHARING") == diagnostics(M4, *zephyr) == (0, "")


def minimal_libc(folder):
    """Flags for a C library of three functions, without <math.h>."""
    source(folder, "string.h", MINIMAL_STRING_H)
    own_headers = tool(GCC, "-print-file-name=include").decode().strip()
    return ["-ffreestanding", "-nostdinc", f"-isystem{own_headers}", f"-isystem{folder}"]


@pytest.mark.parametrize("where", [M55, M4])
def test_integer_bundles_need_no_libm(net, small, tmp_path, where):
    bundles, flags = [net, small()], ["-O0", *minimal_libc(tmp_path)]
    run(build(bundles, [selftest_main(tmp_path, "net", "small")], tmp_path, where, flags), where)
    assert not any(b"REQUIRES_FULL_LIBC" in bundle.read("zephyr/Kconfig") for bundle in bundles)


def test_zephyr_is_asked_for_libm_where_it_is_needed(wide, deepfilternet3):
    for bundle in (wide, deepfilternet3):
        assert b"\tselect REQUIRES_FULL_LIBC\n" in bundle.read("zephyr/Kconfig")


def test_a_bundle_defines_only_the_kernels_that_it_calls(net, wide, small):
    for bundle in (net, wide, small()):
        text = "".join(path.read_text() for path in bundle.path.glob("src/runtime/kernels/*.h"))
        defined = set(re.findall(r"^(?:EK_FUNCTION void |EK_\w+\()(ek_\w+)", text, re.MULTILINE))
        network = bundle.read(f"src/{bundle.manifest.name}_network.c").decode()
        assert len(defined) > 5 and defined <= set(re.findall(r"\w+", network))


def one_file(bundle, folder, *others):
    return source(folder, "all.c", "".join(f'#include "{file}"\n' for file in [*bundle.c_sources.files, *others]))


@pytest.mark.parametrize("where", [HOST, M55, M4])
def test_the_sources_build_as_one_file(net, small, tmp_path, where):
    for bundle in (net, small()):
        main = selftest_main(tmp_path, bundle.manifest.name)
        whole = one_file(bundle, tmp_path, bundle.path / "examples/benchmark.c", main)
        run(build([], [whole], tmp_path, where, ["-O1", *includes(bundle)]), where)


@pytest.mark.parametrize("core", [M55, M4])
def test_no_kernel_shares_a_name_with_an_audio_stage(net, deepfilternet3, tmp_path, core):
    for bundle in (net, deepfilternet3):
        own = {path.name for path in bundle.path.glob("src/runtime/kernels/*.h")}
        others = [path for path in TEMPLATES.glob("runtime/kernels/*.h") if path.name not in own]
        whole = one_file(bundle, tmp_path, *others)
        assert diagnostics(core, "-Wno-unused-function", "-fsyntax-only", whole) == (0, "")


def test_another_compiler_is_told_of_its_kernels_and_keeps_alignment_and_placement(net, tmp_path):
    """gcc stands in for IAR's compiler, with that one's macro in place of its own."""
    flags = ["-U__GNUC__", "-D__ICCARM__", "-Wno-unknown-pragmas", "-O0", "-fdata-sections", *minimal_libc(tmp_path)]
    flags += ['-DEK_PLACE_CODE=__attribute__((section(".fast")))', *includes(net)]
    whole = one_file(net, tmp_path, selftest_main(tmp_path, "net"))
    status, messages = diagnostics(M55, *flags, "-fsyntax-only", whole)
    assert status == 0 and "plain C kernels" in messages and "EK_PORTABLE" in messages
    assert diagnostics(M55, *flags, "-DEK_PORTABLE", "-fsyntax-only", whole) == (0, "")

    run(build([], [whole], tmp_path, M55, flags), M55)
    sections = tool("arm-none-eabi-objdump", "-h", tmp_path / "all.o").decode()
    assert set(re.findall(r"\.rodata\.(?:weights_\d+|ek_analysis_window) .* 2\*\*(\d+)", sections)) == {"4"}
    assert {name: section for name, _, section, _ in symbols(tmp_path / "all.o")}["ek_conv_tiles_s8"] == ".fast"
