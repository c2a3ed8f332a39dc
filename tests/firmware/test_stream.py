"""The stream interface: any block, several rates and formats, and the band above the model's."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import butter, sosfiltfilt

from edgekit.audio.ends.levels import RelativeLevels
from edgekit.audio.files import to_pcm16
from edgekit.audio.pipeline import Pipeline
from edgekit.audio.rates import STREAM_RATES
from edgekit.audio.samples import sample_audio
from edgekit.audio.stft import StftRecord
from edgekit.enhance import Enhancer
from edgekit.material.speech import builtin_speech
from edgekit.runners.host import HostContext, HostRunner, HostStream
from tests.firmware.building import M4, build, renderer_of, run, source, symbols, write
from tests.firmware.streaming import PROGRAM, Request, answers, delayed
from tests.tools import decibels

SANITIZED = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
SPEECH = to_pcm16(sample_audio(16000))[8000:][:7680]
# Its hop is a whole number of samples at no rate but its own and 48 kHz, and it has rates on both sides of its own.
ODD = StftRecord(
    sample_rate=24000, hop=157, n_fft=512, window="asymmetric", window_size=512, span=512, synthesis_size=320
)


@pytest.fixture(scope="module")
def program(net, tmp_path_factory):
    return build([net], [PROGRAM], tmp_path_factory.mktemp("stream"), flags=SANITIZED)


@pytest.fixture(scope="module")
def odd(bundle, tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd")
    pipeline = Pipeline.of(ODD, RelativeLevels.of(ODD.framing()))
    written = write(renderer_of(bundle, name="net", pipeline=pipeline, params=None, preset=None), folder / "net")
    return build([written], [PROGRAM], folder, flags=["-O1"])


def tones(rate, highest_hz, seconds=0.25):
    time = np.arange(round(seconds * rate)) / rate
    return sum(np.sin(2 * np.pi * hz * time) for hz in np.linspace(330, highest_hz, 5)) * np.hanning(len(time)) / 6


def least_wait(hop, model_rate, rate, block):
    """By brute force: the most samples by which the end of a block can lie beyond the last whole hop."""
    ends = block * np.arange(1, hop * 12 + 1)
    hops = ends * model_rate // (hop * rate)
    return int(np.max(ends - -(-hops * hop * rate // model_rate)))


def above(hz, samples, rate):
    return sosfiltfilt(butter(10, hz, "highpass", fs=rate, output="sos"), samples)


@pytest.mark.parametrize("block", [1, 37, 120, 160, 256, 480, 512, 3000])
def test_any_block_gives_the_samples_of_process_after_the_least_delay(program, block):
    hops, blocks = answers(
        program, [Request(SPEECH, 16000, 256, "hops"), Request(SPEECH, 16000, block, in_place=block % 2 == 0)]
    )
    wait = 256 - math.gcd(256, block)
    assert blocks["delay"] == 256 + wait
    assert np.abs(hops["samples"]).max() > 1000
    np.testing.assert_array_equal(blocks["samples"], delayed(hops["samples"], wait)[: len(blocks["samples"])])


@given(st.sampled_from(STREAM_RATES), st.integers(1, 700), st.booleans())
def test_the_bypass_gives_the_input_after_the_stated_delay(program, odd, rate, block, is_odd):
    hop, model_rate, model_delay = (157, 24000, 163) if is_odd else (256, 16000, 256)
    samples = tones(rate, 0.49 * rate if rate >= model_rate else 0.4 * rate)
    request = Request(samples, rate, block, "float", in_place=True, bypass=True)
    (answer,) = answers(odd if is_odd else program, [request])
    expected = delayed(samples, answer["delay"])[: request.frames]
    assert decibels(expected, answer["samples"]) > (110 if rate >= model_rate else 50)
    filters = answer["delay"] - least_wait(hop, model_rate, rate, block) - model_delay * rate / model_rate
    assert filters == 0 if rate == model_rate else 0 < filters <= 24 * rate / min(rate, model_rate)


@given(st.sampled_from(STREAM_RATES), st.integers(1, 700))
def test_the_block_changes_only_the_delay(odd, rate, block):
    samples = np.random.default_rng(block).normal(0, 3000, rate // 10)
    single, blocks = answers(odd, [Request(samples, rate, 1), Request(samples, rate, block)])
    sooner = single["delay"] - blocks["delay"]
    assert sooner == least_wait(157, 24000, rate, 1) - least_wait(157, 24000, rate, block)
    size = min(len(blocks["samples"]), len(single["samples"]) - sooner)
    np.testing.assert_array_equal(blocks["samples"][:size], single["samples"][sooner:][:size])


@pytest.mark.parametrize("rate", [8000, 16000])
def test_every_format_gives_the_same_sound_and_saturates(program, rate):
    # At 8 kHz the filters alone take the top off a square wave, which makes it overshoot.
    pcm = to_pcm16(np.concatenate([SPEECH[:3000] / 32768, np.sign(np.sin(np.arange(2000) * 0.1))])).astype(np.int64)
    junk = np.random.default_rng(0).integers(-128, 128, len(pcm)) << 24
    inputs = {"float": pcm / 32768, "s16": pcm, "s24": (pcm << 8 & 0xFFFFFF) + junk, "s32": pcm << 16}
    requests = [Request(samples, rate, 100, call, bypass=rate == 8000) for call, samples in inputs.items()]
    real, *wholes = answers(program, requests)
    assert np.abs(real["samples"]).max() > (1 if rate == 8000 else 0.1)
    for answer, bits, steps in zip(wholes, (16, 24, 32), (0.8, 0.5, 127), strict=True):
        full_scale = 2.0 ** (bits - 1)
        expected = (real["samples"].astype(float) * full_scale).clip(-full_scale, full_scale - 1)
        assert np.abs(answer["samples"] - expected).max() <= steps + 0.01


@pytest.mark.parametrize("call", ["s16", "s24", "s32", "float"])
def test_a_stride_takes_one_channel_and_leaves_the_others(program, call):
    mono = SPEECH[:2220] / 32768 if call == "float" else SPEECH[:2220]
    channels = np.stack([mono, mono[::-1], mono * 0 + 1], axis=1)
    alone, in_place, packed = answers(
        program,
        [
            Request(mono, 24000, 37, call),
            Request(channels, 24000, 37, call, out_stride=3, in_place=True),
            Request(channels, 24000, 37, call, in_place=True),
        ],
    )
    assert alone["samples"].any()
    np.testing.assert_array_equal(in_place["samples"].reshape(-1, 3), np.c_[alone["samples"], channels[:, 1:]])
    np.testing.assert_array_equal(packed["samples"], alone["samples"])


def test_a_bad_float_reaches_neither_band(program):
    samples = tones(48000, 20000, 0.1)
    spoilt = [np.where(np.arange(len(samples)) == 2000, value, samples) for value in (0, np.nan, np.inf, 1e30)]
    zero, *others = answers(program, [Request(each, 48000, 480, "float") for each in spoilt])
    for other in others:
        np.testing.assert_array_equal(other["samples"], zero["samples"])


@pytest.mark.parametrize("rate", [24000, 32000, 44100, 48000])
def test_enhance_keeps_the_upper_band_of_speech_and_removes_that_of_noise(bundle, rate):
    enhancer = Enhancer(bundle)
    speech = np.pad(builtin_speech("verify", rate)[0], (rate // 2, 0))
    speech *= 0.05 / speech.std()
    noise = np.random.default_rng(0).normal(0, 0.01, rate).astype(np.float32)
    kept = above(8000, enhancer.enhance(speech, rate), rate)
    assert abs(20 * np.log10(kept.std() / above(8000, speech, rate).std())) < 3
    assert decibels(above(8000, speech, rate), kept) > 10
    assert above(8000, enhancer.enhance(noise, rate), rate)[rate // 2 :].std() < 0.1 * above(8000, noise, rate).std()


def test_a_model_at_48_khz_with_lookahead_serves_lower_rates(deepfilternet3):
    host, delay = HostRunner(deepfilternet3.c_sources), deepfilternet3.manifest.audio.delay
    samples, same = sample_audio(48000)[24000:28800], HostStream(host, 48000, 480)
    assert same.delay == delay
    np.testing.assert_array_equal(same.process(samples), HostContext(host).process(samples))
    for rate in (8000, 32000):
        samples, limited = tones(rate, 0.4 * rate), HostStream(host, rate, rate // 100)
        limited.set_attenuation_limit(0)
        assert decibels(delayed(samples, limited.delay), limited.process(samples)) > 50
        noise = np.random.default_rng(0).normal(0, 0.01, rate // 2)
        assert HostStream(host, rate, rate // 100).process(noise)[rate // 4 :].std() < 0.3 * noise.std()


REFUSALS = """
#include "net.h"
static net_stream stream;
static int16_t block[320];
int main(void)
{
    return net_stream_process(&stream, block, block) != NET_ERROR_BLOCK ||
           net_stream_init(&stream, 11025, 160) != NET_ERROR_RATE ||
           net_stream_init(&stream, 24000, 160) != NET_ERROR_RATE ||
           net_stream_init(&stream, 16000, 0) != NET_ERROR_BLOCK ||
           net_stream_process(&stream, block, block) != NET_ERROR_BLOCK ||
           net_stream_init(&stream, 16000, INT32_MAX) != 0 || net_stream_init(&stream, 8000, 160) != 0 ||
           net_stream_process_s16(&stream, block, 0, block + 160, 1) != NET_ERROR_STRIDE ||
           net_stream_process_s16(&stream, block, 1, block, 2) != NET_ERROR_STRIDE ||
           net_stream_process(&stream, block, block) != 0 || sizeof stream > sizeof(net_ctx) + 3000;
}
"""


def test_a_small_stream_refuses_what_it_cannot_do_and_links_only_its_format(net, tmp_path):
    image = build([net], [source(tmp_path, "main.c", REFUSALS)], tmp_path, M4, ["-Os", "-DNET_STREAM_MAX_RATE=16000"])
    assert run(image, M4) == b""
    linked = {name for name, *_ in symbols(image)}
    assert "ek_read_s16" in linked
    assert not linked & {"ek_read_s24", "ek_write_s32", "ek_read_float", "net_process", "net_speech_probability"}
