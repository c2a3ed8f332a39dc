"""DeepFilterNet3 against a recording of upstream's own runtime."""

import numpy as np
import pytest

from edgekit.audio.blocks import aligned
from edgekit.audio.files import from_pcm16
from edgekit.enhance import Enhancer
from edgekit.models.deepfilternet3.family import DeepFilterNet3
from edgekit.models.deepfilternet3.params import DeepFilterNet3Params
from edgekit.models.family import Settings
from edgekit.models.stream import features_of, start_stream
from edgekit.profile import profile
from edgekit.runners import EmulatorRunner, HostRunner, LiteRTStreamRunner, MicroRunner
from edgekit.runners.host import HostContext
from tests.needs import require_emulator, require_module
from tests.tools import decibels

FAMILY = DeepFilterNet3(DeepFilterNet3Params())
PIPELINE = FAMILY.pipeline(Settings())


@pytest.fixture(scope="module")
def reference(data):
    arrays = dict(np.load(data / "audio/dfn3_reference.npz"))
    return arrays | {"samples": from_pcm16(arrays["pcm16"])}


@pytest.fixture(scope="module")
def host(deepfilternet3):
    return HostRunner(deepfilternet3.c_sources)


def test_unity_gains_and_an_identity_filter_give_the_input_back():
    samples = np.random.default_rng(0).normal(0, 0.1, 480 * 20)
    spectra, taps = PIPELINE.framing.analyze(samples), np.zeros((20, 1, 96, 5, 2))
    taps[..., 2, 0] = 1
    enhanced = PIPELINE.ends.start(481).back(spectra, {"gains_out": np.ones((20, 1, 32)), "coefficients_out": taps})
    assert PIPELINE.delay == 1440
    assert decibels(samples[:-1440], PIPELINE.framing.synthesize(enhanced)[1440:]) > 120


def test_features_gains_and_coefficients_are_upstreams(deepfilternet3, reference):
    assert FAMILY.params.erb_widths == reference["erb_widths"].tolist()
    inputs = features_of(FAMILY, Settings(), reference["samples"])
    found = inputs | LiteRTStreamRunner(deepfilternet3.read("reference.tflite")).run(inputs)
    names = {
        "erb_features_in": "feat_erb",
        "features_in": "feat_spec",
        "gains_out": "gains",
        "coefficients_out": "coefs",
    }
    for ours, theirs in names.items():
        expected = reference[theirs]
        expected = np.stack([expected.real, expected.imag], -1) if expected.dtype.kind == "c" else expected
        np.testing.assert_allclose(found[ours][100:130].ravel(), expected.ravel(), atol=1e-4)


def test_float_in_small_chunks_matches_the_streaming_and_the_offline_reference(deepfilternet3, reference):
    stream = start_stream(deepfilternet3.manifest.pipeline, LiteRTStreamRunner(deepfilternet3.read("reference.tflite")))
    found = np.concatenate(list(aligned(stream.process, np.array_split(reference["samples"], 333), 480, 1440)))
    assert decibels(reference["streaming"][1440:], found[:-1440]) > 80
    assert decibels(reference["offline"][:-1440], found[:-1440]) > 45


def test_the_c_matches_the_reference_and_passes_its_input_at_a_limit_of_zero(deepfilternet3, host, reference):
    assert deepfilternet3.manifest.precision == "int16x8"
    assert decibels(reference["streaming"], HostContext(host).process(reference["samples"])) > 35
    assert decibels(reference["samples"], Enhancer(deepfilternet3, 0).enhance(reference["samples"], 48000)) > 100


def test_quiet_speech_is_not_muted(host, reference):
    found = HostContext(host).process(np.tile(reference["samples"], 2) / 100)[len(reference["samples"]) :]
    assert decibels(reference["streaming"][48000:], found[48000:] * 100) > 12


def test_speech_after_ten_minutes_of_digital_silence_is_normal(host, reference):
    context, ends = HostContext(host), PIPELINE.ends.start(481)
    assert not context.process(np.zeros(48000 * 600)).any()
    found = context.process(np.tile(reference["samples"], 2))
    assert np.isfinite(found).all()
    assert found[: len(found) // 2].std() == pytest.approx(reference["streaming"].std(), rel=0.2)
    assert decibels(reference["streaming"][48000:], found[len(found) // 2 + 48000 :]) > 15
    assert all(np.isfinite(part).all() for part in ends.front(np.zeros((80000, 481), np.complex64)).values())


def test_bytes_are_tflite_micros_on_the_host_and_the_m55_within_the_budgets(deepfilternet3, host, reference):
    require_module("tflite_micro")
    require_emulator()
    frames = features_of(FAMILY, Settings(), reference["samples"][48000:96000])
    expected, emulator = MicroRunner(deepfilternet3.network).run(frames), EmulatorRunner(host.sources, "cortex-m55")
    host.reset()
    for found in (host.run(frames), emulator.run(frames)):
        assert all(np.array_equal(found[name], values) for name, values in expected.items())
    assert emulator.selftest() == 0
    result = profile(deepfilternet3, samples=reference["samples"][48000:52800], per_layer=False)
    assert result.instructions <= 1_500_000
    assert result.ram_bytes <= 96_000
    assert result.flash_bytes <= 2_500_000
