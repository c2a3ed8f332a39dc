"""The float calls survive any sample."""

import numpy as np
import pytest

from edgekit.audio.samples import sample_audio
from edgekit.runners.host import HostContext, HostRunner
from tests.firmware.building import HOST, M55, build, run, source
from tests.tools import decibels

BAD = [np.nan, np.inf, -np.inf, 1e30, 1e4]


@pytest.mark.parametrize("which", ["bundle", "released", "deepfilternet3"])
def test_the_stream_is_back_to_normal_within_a_second(request, which):
    bundle = request.getfixturevalue(which)
    host, rate, hop = HostRunner(bundle.c_sources), bundle.manifest.audio.sample_rate, bundle.manifest.audio.hop
    speech = sample_audio(rate)[: 4 * rate // hop * hop]
    normal = HostContext(host).process(speech)
    for value in BAD:
        found = HostContext(host).process(np.where(np.arange(len(speech)) == rate, value, speech))
        assert np.abs(found).max() < 1
        assert decibels(normal[2 * rate :], found[2 * rate :]) > 20


def test_a_bad_value_in_a_spectrum_counts_as_zero(bundle):
    host, spectra = HostRunner(bundle.c_sources), bundle.manifest.pipeline.framing.analyze(sample_audio(16000)[:8000])

    def enhanced(value):
        context, frames = HostContext(host), spectra.copy()
        frames.real[10, 20] = value
        for frame in frames:
            context.call("process_spectrum", frame, frame)
        return frames

    for value in BAD:
        np.testing.assert_array_equal(enhanced(value), enhanced(0))


GUARDED = """
#include <string.h>
#include "fastenhancer_t.h"
static fastenhancer_t_ctx ctx, before;
static float samples[FASTENHANCER_T_HOP];
int main(void)
{
    const volatile uint32_t nan_bits = 0x7FC00000u;
    uint32_t bits = nan_bits;
    memcpy(samples, &bits, sizeof bits);
    fastenhancer_t_init(&ctx);
    fastenhancer_t_set_attenuation_limit(&ctx, 6.0f);
    memcpy(&before, &ctx, sizeof ctx);
    if (fastenhancer_t_set_attenuation_limit(&ctx, samples[0]) != 1 || memcmp(&before, &ctx, sizeof ctx)) return 1;
    fastenhancer_t_process_float(&ctx, samples, samples);
    for (int i = 0; i < FASTENHANCER_T_HOP; i++) {
        memcpy(&bits, samples + i, sizeof bits);
        if (bits << 1) return 2;
    }
    return 0;
}
"""


@pytest.mark.parametrize(("where", "clang"), [(HOST, True), (M55, False)])
def test_a_nan_is_caught_even_under_fast_math(bundle, tmp_path, where, clang):
    program = build([bundle], [source(tmp_path, "main.c", GUARDED)], tmp_path, where, ["-O2", "-ffast-math"], clang)
    assert run(program, where) == b""
