"""The TFLite Micro engine.

That library's sources are in no package registry, so most of these skip, even in CI, without a copy built elsewhere:
EDGEKIT_TFLM_LIBRARY is its archive, EDGEKIT_TFLM_FLAGS its include folders, definitions and sanitizers, and
EDGEKIT_TFLM_CORE its core unless it is for the host.
"""

import os
import shlex

import numpy as np
import pytest

from edgekit.audio.files import to_pcm16
from edgekit.audio.samples import sample_audio
from edgekit.bundle.tflm import plan_micro
from edgekit.graph.reader import read_graph
from edgekit.runners.host import HostContext, HostRunner
from edgekit.runners.micro import MicroRunner
from edgekit.runners.toolchain import BOARD, CORES, STRICT
from tests.compiler.harness import random_values
from tests.firmware.building import HOST, M55, build, run, selftest_main, source, tool
from tests.needs import require_module

LIBRARY, WHERE = os.environ.get("EDGEKIT_TFLM_LIBRARY"), os.environ.get("EDGEKIT_TFLM_CORE", HOST)
FLAGS = shlex.split(os.environ.get("EDGEKIT_TFLM_FLAGS", ""))
needs_library = pytest.mark.skipif(not LIBRARY, reason="needs EDGEKIT_TFLM_LIBRARY, a built TFLite Micro")

PROGRAM = """
#include <stdio.h>
#include <string.h>
#include "NAME_engine.h"
#ifdef BOARD_COUNTER
#include "board.h"
#else
#define board_read(to, bytes) (fread(to, 1, bytes, stdin) == bytes)
#define board_write(from, bytes) fwrite(from, 1, bytes, stdout)
#endif
static NAME_ctx ctx;
"""
STREAM = """
static const NAME_span inputs[] = UPPER_INPUT_SPANS, outputs[] = UPPER_OUTPUT_SPANS, states[] = UPPER_STATE_SPANS;
int main(void)
{
    for (int status = NAME_init(&ctx); ; status = UPPER_ENGINE_INVOKE(&ctx)) {
        if (status) return status;
        for (const NAME_span *s = outputs; s->bytes; s++) board_write(UPPER_AT(ctx.scratch.arena, *s), s->bytes);
        for (const NAME_span *s = states; s->bytes; s++) board_write(UPPER_AT(ctx.state, *s), s->bytes);
        for (const NAME_span *s = inputs; s->bytes; s++) {
            if (!board_read(UPPER_AT(ctx.scratch.arena, *s), s->bytes)) return 0;
        }
    }
}
"""
# For every size: init's status, whether it wrote past that size, and after a failure the status of a step.
SWEEP = """
int main(void)
{
    for (uint32_t size = 0; size <= sizeof ctx.tflm_arena; size += 16) {
        const uint8_t guard[16] = "beyond the size", *const end = ctx.tflm_arena + size;
        const size_t guarded = size < sizeof ctx.tflm_arena ? sizeof guard : 0;
        memcpy(ctx.tflm_arena + size, guard, guarded);
        uint8_t row[3] = {(uint8_t)NAME_tflm_init(&ctx, size)};
        row[1] = memcmp(end, guard, guarded) != 0;
        row[2] = (uint8_t)(row[0] ? UPPER_ENGINE_INVOKE(&ctx) : 0);
        board_write(row, sizeof row);
    }
    return 0;
}
"""


def linked(bundle, folder, text, flags=FLAGS):
    """A C program around the bundle and the library."""
    name, cross = bundle.manifest.name, WHERE != HOST
    main = source(folder, "main.c", (PROGRAM + text).replace("NAME", name).replace("UPPER", name.upper()))
    prefix, common, link = "arm-none-eabi-" * cross, ["-O2", *flags, f"-I{bundle.path}/src"], []
    if cross:
        common += [*CORES[WHERE].flags, f"-DBOARD_COUNTER={CORES[WHERE].counter}u", f"-I{BOARD}"]
        link = [
            "-nostartfiles",
            "--specs=nosys.specs",
            f"-Wl,--defsym=BOARD_RAM={CORES[WHERE].ram},-T,{BOARD}/board.ld",
        ]
    engine, cpp = folder / "engine.o", ["-std=c++17", "-fno-exceptions", *STRICT[1:]]
    tool(f"{prefix}g++", *common, *cpp, "-c", bundle.path / f"src/{name}_tflm.cc", "-o", engine)
    files = [main, *bundle.c_sources.files, *[BOARD / "board.c"] * cross, engine, LIBRARY, "-lstdc++", "-lm"]
    tool(f"{prefix}gcc", *common, *files, *link, "-Wl,--gc-sections", "-o", folder / "program")
    return folder / "program"


@pytest.fixture(params=["int8", "float32", "matmul-int16", "states-int8", "binary-int8", "dense-int8"])
def subject(request, variant, small):
    if "-" in request.param:
        return small(*request.param.split("-"), "tflm")
    return variant("net", engine="tflm", precision=request.param)


@needs_library
def test_both_engines_give_the_same_network_bytes(subject, tmp_path):
    native, rng = HostRunner(subject.c_sources), np.random.default_rng(0)
    if audio := subject.manifest.audio:
        inputs = HostContext(native).trace(to_pcm16(sample_audio(audio.sample_rate, audio.hop)))[1]
    else:
        specs = {name: native.inputs[name] for name in native.signal_inputs}
        inputs = {name: random_values(rng, (200, *spec.shape), spec.dtype) for name, spec in specs.items()}
    output = run(linked(subject, tmp_path, STREAM), WHERE, native.pack(inputs).tobytes())
    frames = np.frombuffer(output, native.output_frame)[1:]
    for name, expected in native.run(inputs).items():
        np.testing.assert_allclose(frames[name], expected, rtol=0, atol=1e-3, err_msg=name)


@needs_library
def test_the_stated_arena_suffices_and_a_short_one_is_an_error(subject, tmp_path):
    """The library may log its failures to standard error."""
    quiet = 'freopen("/dev/null", "w", stderr);' if WHERE == HOST else ""
    output = run(linked(subject, tmp_path, SWEEP.replace("    for", f"{quiet} for", 1)), WHERE)
    status, overrun, step = np.frombuffer(output, np.uint8).reshape(-1, 3).T
    assert (status[0], status[-1]) == (1, 0) and set(status) == {0, 1}
    assert not overrun.any()
    np.testing.assert_array_equal(step, 2 * status)


@needs_library
def test_the_selftest_passes_on_the_library(subject, tmp_path):
    run(linked(subject, tmp_path, "int main(void) { return NAME_selftest(&ctx); }"), WHERE)


@needs_library
def test_a_library_with_another_tensor_layout_is_an_error(small, tmp_path):
    macro = "-DTF_LITE_STATIC_MEMORY"
    flags = [flag for flag in FLAGS if flag != macro] + [macro] * (macro not in FLAGS)
    text = "int main(void) { return NAME_init(&ctx) != UPPER_ERROR_LIBRARY; }"
    run(linked(small("enhancer", "int8", "tflm"), tmp_path, text, flags), WHERE)


def test_without_the_library_the_bundles_own_kernels_run(variant, tmp_path):
    bundle, main = variant("net", engine="tflm"), selftest_main(tmp_path, "net")
    run(build([bundle], [main], tmp_path, M55, ["-O2", "-DNET_USE_TFLM=0"]), M55)
    tool("g++", *STRICT[1:], "-DNET_USE_TFLM=0", "-fsyntax-only", bundle.path / "src/net_tflm.cc")


def test_the_resolver_has_the_graphs_operators_and_no_others(variant):
    bundle = variant("net", engine="tflm")
    added = bundle.read("src/net_tflm.cc").decode().split("resolver->Add")[1:]
    names = {op.name for op in read_graph(bundle.network).operators}
    assert sorted(text.split("(")[0].upper() for text in added) == sorted(name.replace("_", "") for name in names)


@pytest.mark.parametrize("file", ["model.tflite", "reference.tflite"])
def test_the_wheel_loads_the_model_in_the_stated_arena(bundle, file):
    require_module("tflite_micro")
    model = bundle.read(file)
    assert MicroRunner(model, plan_micro(read_graph(model)).arena_bytes).signal_outputs == ["mask_out"]
