"""The generated C, audio in to audio out, against the same path in NumPy around LiteRT."""

import numpy as np
import pytest
from safetensors.numpy import save_file

from edgekit.audio.files import from_pcm16, to_pcm16
from edgekit.audio.samples import sample_audio
from edgekit.models import resolve_fastenhancer
from edgekit.models.fastenhancer.loading import read_fastenhancer
from edgekit.models.stream import start_stream
from edgekit.runners import HostRunner, LiteRTStreamRunner
from edgekit.runners.host import HostContext
from tests.tools import decibels

SPEECH = sample_audio(16000, 256)


@pytest.fixture(scope="module")
def host(bundle):
    return HostRunner(bundle.c_sources)


@pytest.mark.parametrize("which", ["bundle", "released"])
def test_the_front_end_with_all_of_its_stages_is_pythons(request, which):
    bundle = request.getfixturevalue(which)
    host = HostRunner(bundle.c_sources)
    click, square = np.pad([1.0] * 9, (500, 515)), np.sign(np.sin(np.arange(256 * 130) * 0.2))
    hum = 0.02 * np.sin(np.arange(len(SPEECH)) * 2 * np.pi * 60 / 16000)
    pcm = to_pcm16(
        np.concatenate([SPEECH / 20 + hum, np.zeros(256 * 20), click, SPEECH / 20 + 0.03, square, SPEECH * 2])
    )
    _, found = HostContext(host).trace(pcm)
    expected = bundle.manifest.pipeline.features(from_pcm16(pcm))["features_in"]
    steps = found["features_in"].astype(int) - host.quantize("features_in", expected)
    assert np.abs(steps).max() <= 1
    assert np.mean(steps != 0) < 0.002


@pytest.mark.parametrize(
    "overrides",
    [{"hop_size": 160}, {"hop_size": 100, "win_size": 400}, {"sample_rate": 48000}],
    ids=str,
)
def test_float_c_streams_any_framing_as_python_does(exported, overrides):
    key = "-".join(map(str, overrides.values()))
    said = []
    bundle = exported(f"framing-{key}", precision="float32", overrides=overrides, say=said.append)
    assert any("trained for another framing" in line for line in said)
    assert bundle.manifest.audio.latency == overrides.get("win_size", 512)
    samples = SPEECH[: 200 * bundle.manifest.audio.hop]
    runner = LiteRTStreamRunner(bundle.network)
    expected = start_stream(bundle.manifest.pipeline, runner).process(samples)
    host, delay = HostRunner(bundle.c_sources), bundle.manifest.audio.delay
    assert decibels(expected, HostContext(host).process(samples)) > 80
    bypassed = HostContext(host)
    bypassed.call("set_attenuation_limit", 0)
    assert decibels(samples[:-delay], bypassed.process(samples)[delay:]) > 100


def test_float_c_has_upstreams_ends_at_any_compression(exported, data, tmp_path):
    weights, overrides = data / "weights/fastenhancer_t.spec.onnx", {"input_compression": 0.5}
    tensors = read_fastenhancer(resolve_fastenhancer("fastenhancer_t").params, weights)[1]
    save_file({name: np.ascontiguousarray(value) for name, value in tensors.items()}, tmp_path / "w.safetensors")
    bundle = exported("compression", weights=tmp_path / "w.safetensors", precision="float32", overrides=overrides)
    expected = start_stream(bundle.manifest.pipeline, LiteRTStreamRunner(bundle.network)).process(SPEECH[:51200])
    assert decibels(expected, HostContext(HostRunner(bundle.c_sources)).process(SPEECH[:51200])) > 80


def test_an_impulse_comes_out_after_the_delay_that_the_header_states(bundle, host):
    header = bundle.read("include/fastenhancer_t.h").decode()
    assert "#define FASTENHANCER_T_DELAY 256 " in header
    assert "#define FASTENHANCER_T_LATENCY 512 " in header
    impulse = np.pad([0.5], (700, 1347))
    assert np.argmax(np.abs(HostContext(host).process(impulse))) == 700 + 256


@pytest.mark.parametrize("db", [0, 12])
def test_the_attenuation_limit_mixes_the_delayed_input_in(host, db):
    limited = HostContext(host)
    assert limited.call("set_attenuation_limit", db) == 0
    assert limited.call("set_attenuation_limit", -1) == 1
    dry = 10 ** (-db / 20)
    expected = (1 - dry) * HostContext(host).process(SPEECH) + dry * np.pad(SPEECH, (256, 0))[:-256]
    assert decibels(expected, limited.process(SPEECH)) > 90


def test_the_output_keeps_the_level_of_a_quiet_input(host):
    normal, quiet = (HostContext(host).process(np.tile(SPEECH, 2) * gain)[len(SPEECH) :] for gain in (1, 0.03))
    assert quiet.std() / normal.std() == pytest.approx(0.03, rel=0.1)


def test_silence_stays_silent(host):
    assert not HostContext(host).process(np.zeros(256 * 50)).any()
