"""How often the user's recordings are decoded."""

import numpy as np
import pytest
import soundfile

from edgekit.audio import reader
from edgekit.verify import conditions


@pytest.fixture
def recordings(tmp_path):
    rng = np.random.default_rng(0)
    for name in "abc":
        soundfile.write(tmp_path / f"{name}.wav", rng.uniform(-0.1, 0.1, 16000), 16000)
    return tmp_path


def played(condition):
    return np.concatenate([segment.noisy for stream in condition.streams() for segment in stream])


def test_short_recordings_are_decoded_once_for_all_conditions(recordings, monkeypatch):
    opened, open_audio = [], reader.open_audio
    monkeypatch.setattr(reader, "open_audio", lambda path: opened.append(path.name) or open_audio(path))
    found = conditions.own_conditions([recordings], [], 16000)
    assert [len(played(condition)) for condition in found] == [48000] * 4
    assert opened == ["a.wav", "b.wav", "c.wav"]


def test_recordings_beyond_what_is_kept_in_memory_play_the_same(recordings, monkeypatch):
    kept = conditions.own_conditions([recordings], [recordings], 16000)[0]
    monkeypatch.setattr(conditions, "_STREAM_SECONDS", 1.5)
    read_again = conditions.own_conditions([recordings], [recordings], 16000)[0]
    assert read_again.seconds == pytest.approx(kept.seconds)
    np.testing.assert_array_equal(played(read_again), played(kept))
