"""The audio calls agree with each other, and the examples do what they say."""

import re

import numpy as np
import pytest
from scipy.signal import lfilter

from edgekit.audio.files import to_pcm16
from edgekit.audio.samples import sample_audio
from edgekit.runners.host import HostContext, HostRunner
from tests.firmware.building import M55, build, run, source

HOP, HOPS = 256, 120


@pytest.fixture(scope="module")
def speech():
    return to_pcm16(sample_audio(16000))[8000:][: HOPS * HOP].reshape(HOPS, HOP)


@pytest.fixture(scope="module")
def runner(net):
    return HostRunner(net.c_sources)


def stream(context, function, frames):
    result = np.zeros_like(frames)
    for frame, out in zip(frames, result, strict=True):
        assert context.call(function, frame, out) == 0
    return result


@pytest.fixture(scope="module")
def enhanced(runner, speech):
    result = stream(HostContext(runner), "process", speech)
    assert np.abs(result).max() > 1000 and np.abs(result[1:] - speech[:-1]).max() > 300
    return result


def test_contexts_run_at_once(runner, speech, enhanced):
    other = np.ascontiguousarray(speech[::-1])
    a, b = HostContext(runner), HostContext(runner)
    turns = [(stream(a, "process", speech[[t]]), stream(b, "process", other[[t]])) for t in range(HOPS)]
    first, second = map(np.concatenate, zip(*turns, strict=True))
    np.testing.assert_array_equal(first, enhanced)
    np.testing.assert_array_equal(second, stream(HostContext(runner), "process", other))


@pytest.mark.parametrize("restart", ["init", "selftest"])
def test_a_used_context_starts_anew(runner, speech, enhanced, restart):
    context = HostContext(runner)
    context.call("set_attenuation_limit", 6.0)
    stream(context, "process", speech)
    assert context.call(restart) == 0
    np.testing.assert_array_equal(stream(context, "process", speech), enhanced)


@pytest.mark.parametrize("function", ["process", "process_float", "process_spectrum"])
def test_in_may_equal_out(runner, speech, function):
    floats = (speech / 32768).astype(np.float32)
    spectra = np.fft.rfft(floats, 2 * HOP).astype(np.complex64)
    frames = {"process": speech, "process_float": floats, "process_spectrum": spectra}[function]
    given, in_place, context = frames.copy(), frames.copy(), HostContext(runner)
    for frame in in_place:
        context.call(function, frame, frame)
    np.testing.assert_array_equal(in_place, stream(HostContext(runner), function, given))
    np.testing.assert_array_equal(given, frames)


def test_float_samples_agree(runner, speech, enhanced):
    result = stream(HostContext(runner), "process_float", (speech / 32768).astype(np.float32))
    # Undoing the rounding's feedback must leave errors of at most half a step.
    errors = lfilter([1], [1, 0.6], (enhanced - result.astype(float) * 32768).ravel())
    assert np.abs(errors).max() <= 0.51


def test_an_stft_of_the_users_own_agrees(wide, speech):
    """At float32, where another FFT's rounding cannot flip a step of the network's input."""
    runner, window = HostRunner(wide.c_sources), np.hanning(2 * HOP + 1)[:-1]
    frames = np.hstack([np.vstack([np.zeros(HOP), speech[:-1]]), speech]) / 32768
    spectra = stream(HostContext(runner), "process_spectrum", np.fft.rfft(frames * window).astype(np.complex64))
    halves = np.fft.irfft(spectra) * window / (window**2 + np.roll(window, HOP) ** 2)
    result = halves[:, :HOP] + np.vstack([np.zeros(HOP), halves[:-1, HOP:]])
    np.testing.assert_allclose(result * 32768, stream(HostContext(runner), "process", speech), atol=1)


def test_flush_brings_out_the_delayed_end(net, runner, speech):
    """With no attenuation allowed, the output is the input after exactly the header's delay."""
    macros = dict(re.findall(r"#define NET_(\w+) (\d+)", net.read("include/net.h").decode()))
    delay, context = int(macros["DELAY"]), HostContext(runner)
    assert int(macros["LATENCY"]) == delay + HOP
    assert (context.call("set_attenuation_limit", 0.0), context.call("set_attenuation_limit", -1.0)) == (0, 1)
    body, tail = stream(context, "process", speech), np.ones((int(macros["FLUSH_HOPS"]), HOP), np.int16)
    assert [context.call("flush", hop) for hop in tail] == [0] * len(tail)
    np.testing.assert_allclose(np.vstack([body, tail]).ravel()[delay:][: speech.size], speech.ravel(), atol=1)


def test_the_example_enhances_and_flushes(net, runner, speech, tmp_path):
    samples = speech.ravel()[:-100]
    expected = stream(HostContext(runner), "process", np.pad(samples, (0, 100 + HOP)).reshape(-1, HOP))
    program = build([net], [net.path / "examples/main.c"], tmp_path, flags=["-O2", "-ffp-contract=off"])
    assert run(program, data=samples.tobytes()) == expected.tobytes()


BENCHMARK = """
#include <stdio.h>
#include "board.h"
static char line[200];
#define EK_PRINTF(...) board_write(line, (size_t)snprintf(line, sizeof line, __VA_ARGS__))
#include "%s/examples/benchmark.c"
int main(void) { return %s_benchmark() > 10000000; }
"""


def benchmark(bundle, folder, *flags):
    main = source(folder, "main.c", BENCHMARK % (bundle.path, bundle.manifest.name))
    return run(build([bundle], [main], folder, M55, ["-O2", *flags]), M55).decode()


def test_the_benchmark_prints_the_counter(net, small, tmp_path):
    """QEMU has no DWT counter, so the board's own stands in."""
    cycles, _, khz = map(int, re.findall(r"\d+", benchmark(net, tmp_path, "-DEK_CYCLES=BOARD_TICKS()")))
    assert cycles > 100_000 and khz == cycles * 16000 // HOP // 1000
    assert re.match(r"small: [1-9]\d+ cycles", benchmark(small(), tmp_path, "-DEK_CYCLES=BOARD_TICKS()"))
