import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import get_window

from edgekit.audio.hum import HumRemover, HumTuning
from edgekit.audio.stft import Framing
from tests.tools import decibels

NOISE = np.random.default_rng(0).normal(0, 0.001, 40960)


def without_hum(samples, hop=256):
    framing = Framing.with_one_window(16000, hop, get_window("hann", 512))
    return framing.synthesize(HumRemover(framing, HumTuning()).remove(framing.analyze(samples)))[framing.delay :]


@given(st.sampled_from([50, 60]), st.floats(-0.2, 0.2), st.floats(0, 7), st.sampled_from([160, 256]))
def test_hum_near_either_mains_frequency_is_35_db_down_within_a_second(hz, drift, phase, hop):
    hum = 0.1 * np.sin(2 * np.pi * (hz + drift) / 16000 * np.arange(len(NOISE)) + phase)
    found = without_hum(NOISE + hum, hop)[16000:32000]
    assert (found - NOISE[16000:32000]).std() < hum.std() * 10 ** (-35 / 20)


def test_audio_without_hum_passes_untouched():
    assert decibels(NOISE[:-256], without_hum(NOISE)) > 100
