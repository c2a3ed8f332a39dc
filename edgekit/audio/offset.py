"""Takes a microphone's DC offset out of STFT frames. templates/runtime/offset.h is the same in C.

An offset shows in bin 0 as a value that keeps its sign, where sound changes it every few frames.
Nothing is removed until the sign has been steady, so audio without an offset passes untouched.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import PositiveFloat

from edgekit.audio.c_stage import CMember, CStage, CStruct
from edgekit.audio.stft import Framing

_NEGLIGIBLE = 1e-4
"""A bin is left alone when an offset's leakage into it is less than this share of the offset's value in bin 0."""


@dataclass(frozen=True)
class OffsetTuning:
    """The running means' time constants, and the mean sign at which removal begins and at which it is complete."""

    mean_seconds: PositiveFloat = 0.05
    sign_seconds: PositiveFloat = 0.2
    least_sign: float = 0.65
    full_sign: float = 0.85
    version: Literal[1] = 1  # bundles store this record, so what a version computes never changes


class OffsetRemover:
    """Estimates one stream's offset as a running mean of bin 0, and subtracts it from every bin that it leaks into."""

    def __init__(self, framing: Framing, tuning: OffsetTuning) -> None:
        leakage = np.fft.rfft(framing.analysis_window) / framing.analysis_window.sum()
        self.leakage = leakage[: np.flatnonzero(np.abs(leakage) > _NEGLIGIBLE)[-1] + 1].astype(np.complex64)
        step_seconds = framing.hop / framing.sample_rate
        self._tuning = tuning
        self._mean = _RunningMean(step_seconds / tuning.mean_seconds)
        self._sign = _RunningMean(step_seconds / tuning.sign_seconds)

    def in_c(self, lookahead: int) -> CStage:
        """`lookahead` is the frames by which the back end delays the spectrum."""
        state = (
            CMember("mean", "running mean of bin 0"),
            CMember("sign", "running mean of the sign of bin 0"),
            CMember("removed", "the offsets that were subtracted, newest frame first", (lookahead + 1,)),
        )
        defines = {
            "EK_OFFSET_LEAST_SIGN": self._tuning.least_sign,
            "EK_OFFSET_FULL_SIGN": self._tuning.full_sign,
            "EK_OFFSET_MEAN_RATE": self._mean.rate,
            "EK_OFFSET_SIGN_RATE": self._sign.rate,
            "EK_OFFSET_BINS": len(self.leakage),
        }
        tables = {"ek_offset_leakage": self.leakage.view(np.float32)}
        return CStage("runtime/offset.h", CStruct("offset_state", state), defines, tables)

    def remove(self, spectra: np.ndarray) -> np.ndarray:
        """Gives the complex (frames, bins) spectra without the offset."""
        if not len(spectra):
            return spectra
        values, tuning = spectra[:, 0].real, self._tuning
        steadiness = np.abs(self._sign.follow(np.sign(values)))
        offsets = self._mean.follow(values) * np.interp(steadiness, (tuning.least_sign, tuning.full_sign), (0, 1))
        result = spectra.copy()
        result[:, : len(self.leakage)] -= offsets[:, None] * self.leakage
        return result


class _RunningMean:
    def __init__(self, time_constants_a_step: float) -> None:
        self.rate = float(1 - np.exp(-time_constants_a_step))
        self._state = np.zeros(1)

    def follow(self, values: np.ndarray) -> np.ndarray:
        # scipy.signal takes most of a second to import, which `edgekit enhance` should not pay.
        from scipy.signal import lfilter

        means, self._state = lfilter([self.rate], [1, self.rate - 1], values, zi=self._state)
        return means
