import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import get_window

from edgekit.audio.offset import OffsetRemover, OffsetTuning
from edgekit.audio.samples import sample_audio
from edgekit.audio.stft import Framing
from tests.tools import decibels

FRAMING = Framing.with_one_window(16000, 256, get_window("hann", 512))
SPEECH = sample_audio(16000, 256)


def without_offset(samples):
    return FRAMING.synthesize(OffsetRemover(FRAMING, OffsetTuning()).remove(FRAMING.analyze(samples)))[256:]


@given(st.floats(0.01, 0.3), st.sampled_from([-1, 1]))
def test_an_offset_under_quiet_speech_is_gone_within_a_second(size, sign):
    found = without_offset(SPEECH / 30 + sign * size)[16000:]
    assert abs(found.mean()) < 1e-5
    assert decibels(SPEECH[16000:-256] / 30, found) > 20


def test_audio_without_an_offset_passes_untouched():
    noise = np.random.default_rng(0).normal(0, 0.1, 256 * 200)
    assert decibels(noise[:-256], without_offset(noise)) > 100
