"""Every build gives the same audio, in the compilers' default dialects, where they fuse products and sums.

test_dma_example.py does the same for gcc on both cores.
"""

import numpy as np
import pytest

from edgekit.audio.files import from_pcm16, to_pcm16
from edgekit.audio.samples import sample_audio
from edgekit.common.resources import TEMPLATES
from edgekit.runners.emulator import EmulatorRunner
from edgekit.runners.host import HostContext, HostRunner, HostStream
from edgekit.runners.toolchain import build_host
from edgekit.verify.exactness import same_audio
from tests.firmware.building import CLANG, HOST, M4, M55, build, run, source
from tests.firmware.streaming import PROGRAM, Request, answers
from tests.needs import require_emulator, require_programs

DEFAULT_DIALECT = "-std=gnu17"


def speech(rate, hop, hops):
    """With an offset and hum, so that their removal takes part."""
    samples = sample_audio(rate)[rate // 2 :][: hop * hops]
    return to_pcm16(samples + 0.02 + 0.05 * np.sin(np.arange(len(samples)) * 2 * np.pi * 50 / rate))


@pytest.mark.parametrize(
    ("where", "clang", "flags"),
    [(M55, True, "-Os"), (M4, True, "-O0"), (HOST, False, "-O2 -march=native")],
)
def test_hops_and_blocks_are_those_of_the_sandbox(net, tmp_path, where, clang, flags):
    host, pcm = HostRunner(net.c_sources), speech(16000, 256, 30)
    requests = [Request(pcm, 16000, 256, "hops"), *(Request(pcm[:3700], rate, 37) for rate in (8000, 24000, 48000))]
    program = build([net], [PROGRAM], tmp_path, where, [DEFAULT_DIALECT, *flags.split()], clang)
    hops, *streams, words = answers(program, [*requests, Request(pcm[:3700] * 256.0, 48000, 37, "s24")], where)
    context = HostContext(host)
    np.testing.assert_array_equal(from_pcm16(hops["samples"]), context.process_pcm(from_pcm16(pcm)))
    assert hops["probability"] == context.speech_probability()
    for request, answer in zip(requests[1:], streams, strict=True):
        expected = HostStream(host, request.rate, 37).process_pcm(from_pcm16(request.samples))
        np.testing.assert_array_equal(from_pcm16(answer["samples"]), expected)
    real = HostStream(host, 48000, 37).process(from_pcm16(pcm[:3700]))
    np.testing.assert_array_equal(words["samples"], np.rint(real * 2.0**23))


def test_the_level_tracker_and_the_complex_mask_give_the_same_samples(released):
    require_emulator()
    require_programs(CLANG)
    pcm = speech(16000, 256, 80)
    found = EmulatorRunner(released.c_sources, M55, CLANG, [DEFAULT_DIALECT, "-O2"]).process(pcm)
    np.testing.assert_array_equal(
        from_pcm16(found), HostContext(HostRunner(released.c_sources)).process_pcm(pcm / 32768)
    )


def test_verify_notices_audio_that_the_selftest_lets_pass(net):
    require_emulator()
    runner = EmulatorRunner(net.c_sources, M4, flags=["-O1", "-ffast-math"])
    assert runner.selftest() == 0
    status, detail = same_audio(runner, HostRunner(net.c_sources), sample_audio(16000)[: 60 * 256], is_float=False)
    assert status == "fail" and "its audio differs" in detail


ROUNDING = """
#include <math.h>
#include <stdio.h>
#include "runtime/rounding.h"
int main(void)
{
    for (float x[3]; fread(x, sizeof x, 1, stdin);) {
        const float fused[2] = {ek_fused(x[0], x[1], x[2]), fmaf(x[0], x[1], x[2])};
        const float whole[2] = {(float)ek_nearest(x[2]), rintf(x[2])};
        fwrite(fused, sizeof fused, 1, stdout);
        fwrite(whole, sizeof whole, 1, stdout);
    }
    return 0;
}
"""


def test_a_host_without_the_instructions_rounds_as_the_c_library_does(tmp_path):
    rng, count = np.random.default_rng(0), 20000
    # These products lie a hair from half a step of the addend, where rounding to a double first would mislead.
    hair = 2.0 ** -rng.integers(16, 24, count)
    close = np.c_[(1 + hair) * rng.choice([-0.5, 0.5], count), 1 - hair, rng.integers(1 << 23, 1 << 24, count)]
    halves = np.c_[rng.normal(size=(count, 2)), rng.integers(-99, 99, count) / 2 + rng.choice([0, 3e-8, -3e-8], count)]
    cases = np.concatenate([close, -close, halves]).astype(np.float32)
    require_programs("gcc")
    program = build_host([source(tmp_path, "main.c", ROUNDING)], tmp_path / "main", ["-O2", f"-I{TEMPLATES}"], ["gcc"])
    fused, exact, nearest, whole = np.frombuffer(run(program, data=cases.tobytes()), np.float32).reshape(-1, 4).T
    assert (exact != (cases[:, 0].astype(float) * cases[:, 1] + cases[:, 2]).astype(np.float32)).sum() > count / 4
    np.testing.assert_array_equal(fused, exact)
    np.testing.assert_array_equal(nearest, whole)
