import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import get_window

from edgekit.audio.level import LevelTracker, Tuning
from edgekit.audio.samples import sample_audio
from edgekit.audio.stft import Framing

FRAMING = Framing.with_one_window(16000, 256, get_window("hann", 512))
SPEECH = sample_audio(16000, 256)
FRAMES = len(SPEECH) // 256


def gains_db(*pieces):
    return 20 * np.log10(LevelTracker(FRAMING, Tuning()).gains(FRAMING.analyze(np.concatenate(pieces))))


@given(st.floats(-35, -10))
def test_quiet_speech_is_brought_to_the_same_level_as_normal_speech(db):
    normal, quiet = (gains_db(np.tile(SPEECH, 2) * 10 ** (level / 20))[FRAMES:] for level in (0, db))
    assert abs(np.mean(quiet + db - normal)) < 2 * Tuning.dead_band + 1


@pytest.mark.parametrize(
    "disturbance",
    [np.zeros(256 * 2000), np.pad([1.0] * 16, (1000, 1032)), np.sign(np.sin(np.arange(256 * 300) * 0.17))],
    ids=["silence", "click", "square wave"],
)
def test_a_disturbance_is_forgotten_when_it_ends(disturbance):
    quiet = SPEECH / 10
    undisturbed, after = gains_db(quiet, quiet)[-FRAMES:], gains_db(quiet, disturbance, quiet)[-FRAMES:]
    assert np.abs(after - undisturbed)[10:].max() < 3


def test_the_gain_holds_through_a_pause():
    pause = np.random.default_rng(0).normal(0, 0.004, 16000 * 8)
    gains = gains_db(SPEECH, pause)
    assert gains[-1] - gains[FRAMES - 1] < 3


def test_an_offset_does_not_hold_the_gain_down():
    assert abs(gains_db(np.tile(SPEECH, 2) / 30 + 0.05)[-1] - gains_db(np.tile(SPEECH, 2) / 30)[-1]) < 1


@pytest.mark.parametrize(
    "before",
    [SPEECH, np.random.default_rng(0).uniform(-1, 1, 5120) * np.geomspace(1, 0.003, 5120)],
    ids=["talker", "bang"],
)
def test_quiet_speech_after_a_loud_talker_or_a_bang_has_most_of_its_gain_within_a_second(before):
    """It starts with a clip that stands clear of its noise. A talker who is buried in noise is followed later."""
    quiet = np.roll(SPEECH, 32000) / 10
    undisturbed, after = gains_db(quiet, quiet)[-FRAMES:], gains_db(quiet, before, quiet)[-FRAMES:]
    assert (undisturbed - after)[62:].max() < 10
