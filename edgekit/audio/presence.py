"""The constants of the speech probability. templates/runtime/speech.h computes it, and it never changes the audio.

It follows two amplitudes: that of the input, and that of what the enhancer keeps of it.
The odds of speech are the square of the kept amplitude over a threshold.
The threshold is a share of the kept amplitude's recent peak, or a share of the input if that is more.
The first share tells speech from its own echo and breath, and the second from what is left of noise in a long pause.
The constants were chosen on mixtures of the built-in calibration speech with generated noise and rooms.
"""

import math

from edgekit.audio.c_stage import CMember, CStage, CStruct
from edgekit.audio.stft import Framing

_BAND_HZ = (125, 7125)
_SMOOTHING_SECONDS = 0.012
_PEAK_FALL_DB_A_SECOND = 3.0
_BELOW_PEAK_DB = 21.0
_BELOW_INPUT_DB = 17.0
_SILENCE_DBFS = -100.0
"""It is added to the threshold, so that digital silence is not speech."""
_LEAST_LIMIT_DB = 1.0
"""With a lower attenuation limit, the output tells too little of what the enhancer would keep."""


def _amplitude(db: float) -> float:
    return 10 ** (db / 20)


def presence_in_c(framing: Framing, lookahead: int) -> CStage:
    """`lookahead` is the frames by which the back end delays the spectrum."""
    step_seconds = framing.hop / framing.sample_rate
    low, high = (min(round(hz * framing.n_fft / framing.sample_rate), framing.bins - 1) for hz in _BAND_HZ)
    # By Parseval's theorem, this is the amplitude of half the spectrum of a signal whose RMS is 1.
    full_scale = math.sqrt(framing.n_fft / 2 * float((framing.analysis_window**2).sum()))
    defines = {
        "EK_PRESENCE_FIRST_BIN": low,
        "EK_PRESENCE_BINS": max(high - low, 1),
        "EK_PRESENCE_RATE": 1 - math.exp(-step_seconds / _SMOOTHING_SECONDS),
        "EK_PRESENCE_PEAK_DECAY": _amplitude(-_PEAK_FALL_DB_A_SECOND * step_seconds),
        "EK_PRESENCE_PEAK_SHARE": _amplitude(-_BELOW_PEAK_DB),
        "EK_PRESENCE_INPUT_SHARE": _amplitude(-_BELOW_INPUT_DB),
        "EK_PRESENCE_SILENCE": full_scale * _amplitude(_SILENCE_DBFS),
        "EK_PRESENCE_MOST_DRY": _amplitude(-_LEAST_LIMIT_DB),
    }
    state = (
        CMember("recent", "the input's amplitude in the last frames, newest first", (lookahead + 1,)),
        CMember("input", "the input's smoothed amplitude"),
        CMember("kept", "the smoothed amplitude of what the enhancer keeps"),
        CMember("peak", "the recent peak of that"),
    )
    return CStage("runtime/speech.h", CStruct("speech_state", state), defines)
