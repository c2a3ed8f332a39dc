import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import welch

from edgekit.material.mixing import mixtures
from edgekit.material.noise import NOISE_KINDS, generate_noise
from edgekit.material.speech import builtin_speech


@pytest.fixture(scope="module")
def speech():
    return builtin_speech("verify", 16000)


def decibels(samples):
    return 10 * np.log10(np.mean(np.square(samples, dtype=float)))


def test_snr_and_level_are_spread_evenly_and_apart_from_each_other(speech):
    mixed = mixtures(speech, 16000, 20, 1, seed=3, snr_db=(0, 20), level_dbfs=(-50, -30))
    snrs = [decibels(mixture.clean) - decibels(mixture.noisy - mixture.clean) for mixture in mixed]
    levels = [decibels(mixture.noisy) for mixture in mixed]
    np.testing.assert_allclose(np.sort(snrs), np.arange(20) + 0.5, atol=0.01)
    np.testing.assert_allclose(np.sort(levels), np.arange(20) - 49.5, atol=0.01)
    assert abs(np.corrcoef(snrs, levels)[0, 1]) < 0.3


def test_the_seed_decides_everything(speech):
    first, again, other = ([m.noisy for m in mixtures(speech, 16000, 5, 0.5, seed)] for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


@given(st.sampled_from([1000, 16000, 48000]), st.floats(0.01, 1.5), st.integers(0, 2**32), st.floats(-70, 0))
def test_mixtures_have_their_length_and_never_clip(speech, rate, seconds, seed, level):
    for mixture in mixtures(speech, rate, 5, seconds, seed, level_dbfs=(level, level)):
        for samples in (mixture.clean, mixture.noisy):
            assert (samples.dtype, samples.shape) == (np.float32, (round(seconds * rate),))
            assert np.abs(samples).max() <= 1


def test_a_long_mixture_has_speech_throughout_and_pauses(speech):
    (mixture,) = mixtures(speech, 16000, 1, 90, seed=0)
    assert 0.05 < np.mean(mixture.clean == 0) < 0.3
    assert np.ptp([decibels(part) for part in np.split(mixture.clean, 9)]) < 3


@pytest.mark.parametrize("kind", NOISE_KINDS)
def test_every_kind_of_noise_fills_the_band(speech, kind):
    noise = generate_noise(kind, speech, 48000, 48000, np.random.default_rng(0))
    assert decibels(noise) == pytest.approx(0, abs=1e-3)
    assert welch(noise, nperseg=64)[1].min() > 1e-8
