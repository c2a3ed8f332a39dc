"""The bypass, changes of the attenuation limit, and the speech probability."""

import numpy as np
import pytest

from edgekit.audio.samples import sample_audio
from edgekit.material.speech import builtin_speech
from edgekit.runners.host import HostContext, HostRunner
from tests.firmware.streaming import delayed
from tests.tools import decibels

HOP = 256
SPEECH = sample_audio(16000, HOP)[: 100 * HOP]


@pytest.fixture(scope="module")
def host(bundle):
    return HostRunner(bundle.c_sources)


def probabilities(context, samples):
    found = []
    for hop in samples.reshape(-1, HOP):
        context.process(hop)
        found.append(context.speech_probability())
    return np.array(found)


def network_states(host, context):
    results = np.zeros(host.output_frame.itemsize, np.uint8)
    host.library.call(
        "harness_network", context.memory.copy(), np.zeros(host.input_frame.itemsize, np.uint8), results, 1
    )
    return results


def test_the_bypass_gives_the_input_and_leaves_the_network_alone(host):
    context = HostContext(host)
    context.process(SPEECH[: 20 * HOP])
    context.set_bypass(True)
    context.process(SPEECH[20 * HOP : 25 * HOP])
    states = network_states(host, context)
    assert decibels(delayed(SPEECH, HOP)[25 * HOP :], context.process(SPEECH[25 * HOP :])) > 110
    np.testing.assert_array_equal(network_states(host, context), states)
    assert context.speech_probability() == 1

    context.set_bypass(False)
    resumed, never_bypassed = context.process(SPEECH), HostContext(host).process(np.tile(SPEECH, 2))[len(SPEECH) :]
    assert (network_states(host, context) != states).any()
    assert decibels(never_bypassed[20 * HOP :], resumed[20 * HOP :]) > 20


@pytest.mark.parametrize(("control", "on", "off"), [("set_bypass", True, False), ("set_attenuation_limit", 0, 200)])
def test_a_change_fades_without_a_click(host, control, on, off):
    """The network removes a steady tone, so the output's envelope is the share that is mixed in."""
    tone = 0.1 * np.sin(np.arange(140 * HOP) * 2 * np.pi / 16)
    context, parts = HostContext(host), []
    for value, samples in zip((off, on, off), np.split(tone, [100 * HOP, 120 * HOP]), strict=True):
        getattr(context, control)(value)
        parts.append(context.process(samples))
    output = np.concatenate(parts)[90 * HOP :]
    envelope = np.abs(output).reshape(-1, 16).max(axis=1) / 0.1
    assert envelope[:160].max() < 0.1 and envelope[-160:].max() < 0.1
    np.testing.assert_allclose(envelope[160 + 80 : 480], 1, atol=1e-4)
    # A change in one step, which only the windows would smooth, moves by up to 0.19 in one of these milliseconds.
    assert np.abs(np.diff(envelope)).max() < 0.08
    power = np.abs(np.fft.rfft(output * np.hanning(len(output)))) ** 2
    assert power[np.fft.rfftfreq(len(output), 1 / 16000) > 2000].sum() < 1e-7 * power.sum()


@pytest.mark.parametrize(("gain", "limit_db"), [(1, 200), (0.03, 200), (1, 6)])
def test_the_probability_tells_speech_from_noise_at_any_level_and_limit(host, gain, limit_db):
    clean = np.concatenate([np.pad(each / each.std(), (12000, 0)) for each in builtin_speech("verify", 16000)[:2]])
    clean = 0.05 * gain * clean[: len(clean) // HOP * HOP]
    noisy = clean + np.random.default_rng(0).normal(0, 0.01 * gain, len(clean))
    context = HostContext(host)
    context.set_attenuation_limit(limit_db)
    found = probabilities(context, noisy)
    energies = np.square(delayed(clean, HOP)).reshape(-1, HOP).sum(axis=1)
    assert ((found >= 0) & (found <= 1)).all()
    assert np.mean(found[energies > np.percentile(energies, 95) / 30] > 0.5) > 0.95
    assert np.mean(found[energies == 0] < 0.5) > 0.95


def test_digital_silence_is_not_speech(host):
    assert probabilities(HostContext(host), np.zeros(10 * HOP)).max() < 0.01
