"""The synthetic speech that ships with edgekit. tools/make_speech.py makes it."""

from typing import Literal

import numpy as np
import soundfile
import soxr

from edgekit.common.resources import DATA
from edgekit.material.noise import rms
from edgekit.material.recordings import Clips

_VOICE_BAND_HZ = 9000
"""Every utterance has sound up to this frequency, even those whose pitch was lowered."""
_DB_PER_COPY = -6


def builtin_speech(part: Literal["calibration", "verify"], sample_rate: int) -> list[np.ndarray]:
    """Float32 utterances of three voices: about 80 s for calibration, and 40 s of other sentences for verify."""
    utterances = []
    for path in sorted((DATA / "speech" / part).iterdir()):
        samples, rate = soundfile.read(path, dtype="float32")
        utterances.append(_fill_band(soxr.resample(samples, rate, sample_rate), sample_rate))
    return utterances


def builtin_clips(part: Literal["calibration", "verify"], sample_rate: int) -> Clips:
    """The same utterances for scenes, each with an RMS of 1."""
    return Clips([[utterance / np.float32(rms(utterance)) for utterance in builtin_speech(part, sample_rate)]])


def _fill_band(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """Repeat the voices' top octave, ever weaker, up to Nyquist. A shift in frequency keeps its timing."""
    if sample_rate <= 2 * _VOICE_BAND_HZ:
        return samples
    size = 1 << len(samples).bit_length()
    spectrum = np.fft.rfft(samples, size)
    octave = size * _VOICE_BAND_HZ // sample_rate // 2
    copy, offset = np.divmod(np.arange(len(spectrum) - 2 * octave), octave)
    spectrum[2 * octave :] = spectrum[octave + offset] * 10 ** ((copy + 1) * _DB_PER_COPY / 20)
    return np.fft.irfft(spectrum)[: len(samples)].astype(np.float32)
