import numpy as np
import pytest
from scipy.signal import welch

from edgekit.common.resources import DATA
from edgekit.material.speech import builtin_speech


@pytest.mark.parametrize(("part", "seconds"), [("calibration", 80), ("verify", 40)])
def test_each_part_has_its_length_at_any_rate(part, seconds):
    for rate in (8000, 16000, 44100):
        speech = builtin_speech(part, rate)
        assert seconds <= sum(map(len, speech)) / rate < seconds + 6
        assert all(x.dtype == np.float32 and x.ndim == 1 and 0.1 < np.abs(x).max() <= 1 for x in speech)


def test_the_parts_share_no_file_and_fit_in_a_megabyte():
    files = [path.read_bytes() for path in (DATA / "speech").glob("*/*")]
    assert len(set(files)) == len(files) > 30
    assert sum(map(len, files)) <= 1_000_000


def test_speech_fills_the_band_at_48_khz():
    hertz, power = welch(np.concatenate(builtin_speech("verify", 48000)), 48000, nperseg=96)
    middle = power[(hertz > 4000) & (hertz < 8000)].mean()
    assert np.all(power[hertz > 11000] > middle * 1e-4)
    assert np.all(power[hertz > 11000] < middle)
