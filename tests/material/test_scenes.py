import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from edgekit.errors import InputError
from edgekit.material.recordings import Clips, read_noise, read_speech
from edgekit.material.scenes import Mixer, Sources
from edgekit.material.speech import builtin_clips, builtin_speech
from tests.tools import decibels

SOURCES = Sources(16000, builtin_clips("verify", 16000))


def mixer(seed):
    return Mixer(SOURCES, 2, np.random.default_rng(seed))


@given(st.integers(0, 1 << 32))
def test_any_scene_is_what_a_converter_could_give_and_follows_from_its_seed(seed):
    scene = mixer(seed).scene()
    assert scene.noisy.shape == scene.clean.shape == scene.level.shape
    assert np.abs(scene.noisy).max() <= 1
    assert scene.level.min() > 0
    np.testing.assert_array_equal(scene.noisy, mixer(seed).scene().noisy)


@given(st.integers(0, 1 << 32), st.floats(-5, 30))
def test_speech_in_noise_has_the_snr_that_was_asked_for(seed, snr_db):
    scene = mixer(seed).speech_in_noise(snr_db)
    assert decibels(scene.clean, scene.noisy) == pytest.approx(snr_db, abs=0.01)


@given(st.lists(st.integers(10, 99), min_size=1, max_size=30))
def test_every_sample_is_either_trained_on_or_held_back(lengths):
    clips = np.split(np.arange(sum(lengths)), np.cumsum(lengths)[:-1])
    seen, held_back = (np.concatenate(part.groups[0]) for part in Clips([clips]).split())
    assert len(seen) and len(held_back)
    assert sorted([*seen, *held_back]) == list(range(sum(lengths)))


def test_noisy_speech_and_silent_noise_are_refused(tmp_path):
    speech = builtin_speech("verify", 16000)[0]
    soundfile.write(tmp_path / "noisy.wav", speech + np.random.default_rng(0).normal(0, 0.03, len(speech)), 16000)
    soundfile.write(tmp_path / "silent.wav", speech * 0, 16000)
    with pytest.raises(InputError, match="recorded in a quiet place"):
        read_speech([tmp_path / "noisy.wav"], 16000, print)
    with pytest.raises(InputError, match="are silent"):
        read_noise([tmp_path / "silent.wav"], 16000, print)
