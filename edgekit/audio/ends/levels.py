"""Relative levels go in, and a gain comes out, for edgekit's own weights. templates/runtime/ends/levels.h is the C.

The network sees no absolute level, so it needs no level tracker and treats a quiet talker as it does a loud one.
Each bin has a background level, which follows the bin's level in decibels: quickly down, and slowly up.
A bin's two features are its level above the mean background of the speech band, and above its own background.
The network gives one value from 0 to 1 for each bin, whose square is the bin's gain.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from edgekit.audio.c_stage import CMember, CStage, CStruct
from edgekit.audio.ends import Port
from edgekit.audio.stft import Framing

_RISE_SECONDS, _FALL_SECONDS = 1.3, 0.32
_SPEECH_BAND_HZ = (125, 3500)


@dataclass(frozen=True)
class RelativeLevels:
    """The constants that the weights were trained with. Levels are in decibels.

    A rate is the share of the way to the current level that the background moves in one frame.
    """

    rise_rate: float
    fall_rate: float
    first_speech_bin: int
    speech_bins: int
    power_floor: float = 1e-9
    """It is added to each bin's power, and lies 12 dB below the rounding noise of 16-bit samples."""
    silent_power: float = 1e-7
    """A frame with less power in all is digital silence, and leaves the background as it is."""
    typical_db: float = 5.0
    """Steady noise lies about this far above its background, so its features come out near zero."""
    lowest_db: float = -40.0
    highest_db: float = 70.0
    db_per_unit: float = 16.0
    version: Literal["levels-1"] = "levels-1"
    lookahead: ClassVar[int] = 0

    @classmethod
    def of(cls, framing: Framing) -> "RelativeLevels":
        step_seconds = framing.hop / framing.sample_rate
        low, high = (min(round(hz * framing.n_fft / framing.sample_rate), framing.bins - 1) for hz in _SPEECH_BAND_HZ)
        return cls(min(step_seconds / _RISE_SECONDS, 1), min(step_seconds / _FALL_SECONDS, 1), low, max(high - low, 1))

    def inputs(self, bins: int) -> list[Port]:
        return [Port("features_in", 2 * (bins - 1), "features")]

    def outputs(self, bins: int) -> list[Port]:
        return [Port("mask_out", bins - 1, "mask")]

    def start(self, bins: int) -> "_Stream":
        return _Stream(self, bins)

    def in_c(self, bins: int) -> CStage:
        state = (
            CMember("background", "level of each bin below Nyquist, in dB", (bins - 1,)),
            CMember("frames_heard", "frames so far that were not digital silence, up to a limit"),
        )
        defines = {f"EK_{name.upper()}": value for name, value in asdict(self).items() if name != "version"}
        return CStage("runtime/ends/levels.h", CStruct("ends_state", state), defines)

    def followed(self, ops: Any, background: Any, levels: Any, frames_heard: Any) -> Any:
        """The background after one more frame. At the start of a stream it is the mean of the frames so far.

        `ops` is NumPy, or keras.ops for the whole graph.
        """
        difference = levels - background
        rise, fall = (ops.maximum(rate, 1 / frames_heard) for rate in (self.rise_rate, self.fall_rate))
        return background + ops.minimum(difference * rise, difference * fall)

    def features(self, ops: Any, levels: Any, before: Any, after: Any) -> Any:
        """(frames, bins, 2) from the levels and the backgrounds before and after them, each (frames, bins)."""
        speech_band = before[:, self.first_speech_bin : self.first_speech_bin + self.speech_bins]
        references = (ops.mean(speech_band, axis=1, keepdims=True), after)
        above = [ops.clip(levels - self.typical_db - each, self.lowest_db, self.highest_db) for each in references]
        return ops.stack(above, axis=-1) * (1 / self.db_per_unit)


class _Stream:
    def __init__(self, constants: RelativeLevels, bins: int) -> None:
        self._constants = constants
        self._background, self._frames_heard = np.zeros(bins - 1, np.float32), 0

    def front(self, spectra: np.ndarray) -> dict[str, np.ndarray]:
        constants = self._constants
        power = np.square(np.abs(spectra[:, :-1]), dtype=np.float32)
        levels = 10 * np.log10(power + constants.power_floor)
        backgrounds = [self._background]
        for frame, is_heard in enumerate(power.sum(axis=1) > constants.silent_power):
            if is_heard:
                self._frames_heard += 1
                self._background = constants.followed(_Float32, self._background, levels[frame], self._frames_heard)
            backgrounds.append(self._background)
        history = np.array(backgrounds)
        return {"features_in": constants.features(np, levels, history[:-1], history[1:])[:, None]}

    def back(self, spectra: np.ndarray, outputs: Mapping[str, np.ndarray]) -> np.ndarray:
        return spectra * np.pad(outputs["mask_out"][:, 0, :, 0] ** 2, ((0, 0), (0, 1)))


class _Float32:
    """NumPy for `followed`. The rates stay Python's numbers, which keeps the levels in float32 and the loop fast."""

    maximum, minimum = staticmethod(max), staticmethod(np.minimum)
