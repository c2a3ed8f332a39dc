"""Takes a microphone's DC offset out of STFT frames. templates/runtime/offset.h is the same in C.

An offset shows in bin 0 as a value that keeps its sign, where sound changes it every few frames.
Nothing is removed until the sign has been steady, so audio without an offset passes untouched.
"""

from dataclasses import asdict, dataclass
from typing import Literal

import numpy as np
from pydantic import PositiveFloat

from edgekit.audio.stft import Framing

_NEGLIGIBLE = 1e-4
"""A bin is left alone when an offset reaches it with less than this share of what it puts into bin 0."""


@dataclass(frozen=True)
class OffsetTuning:
    """The running means' time constants, and the mean sign at which removal begins and at which it is complete."""

    mean_seconds: PositiveFloat = 0.05
    sign_seconds: PositiveFloat = 0.2
    least_sign: float = 0.65
    full_sign: float = 0.85
    version: Literal[1] = 1  # bundles store this record, so what a version computes never changes


class OffsetRemover:
    """One stream. The offset is a running mean of bin 0, and it is subtracted from every bin that it leaks into."""

    def __init__(self, framing: Framing, tuning: OffsetTuning) -> None:
        leakage = np.fft.rfft(framing.window) / framing.window.sum()
        self.leakage = leakage[: np.flatnonzero(np.abs(leakage) > _NEGLIGIBLE)[-1] + 1].astype(np.complex64)
        step_seconds = framing.hop / framing.sample_rate
        self._tuning = tuning
        self._mean = _RunningMean(step_seconds / tuning.mean_seconds)
        self._sign = _RunningMean(step_seconds / tuning.sign_seconds)

    def defines(self) -> dict[str, int | float]:
        """What offset.h needs."""
        signs = {name: value for name, value in asdict(self._tuning).items() if name.endswith("_sign")}
        values = signs | {"mean_rate": self._mean.rate, "sign_rate": self._sign.rate, "bins": len(self.leakage)}
        return {f"EK_OFFSET_{name.upper()}": value for name, value in values.items()}

    def remove(self, spectra: np.ndarray) -> np.ndarray:
        """Complex (frames, bins) spectra without the offset."""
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
