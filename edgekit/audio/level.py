"""The level tracker: a gain that brings speech to the level that a network was trained on.

It follows the peak level of speech. A louder sound turns the gain down at once.
When a quieter sound stands out from the background, the gain comes up to it within a syllable.
So a quiet talker after a loud one is heard, and a bang is forgotten as soon as speech goes on.
In a pause the gain hardly moves, since a network takes the next words for noise after it has heard loud noise.
templates/runtime/level.h is the same in C, with these constants.
"""

from dataclasses import asdict, dataclass
from typing import Literal

import numpy as np

from edgekit.audio.stft import Framing


@dataclass(frozen=True)
class Tuning:
    """Levels are the RMS of a frame in dBFS, rates dB a second, and times seconds. The defaults suit FastEnhancer."""

    target: float = -17.5  # where the peaks of speech are brought to
    dead_band: float = 1.5  # a gain this small is left out
    min_gain: float = -15.0
    max_gain: float = 40.0
    silence: float = -100.0  # frames below this change nothing
    peak_window: float = 0.3  # the recent peak is that of the last one to two of these
    floor_window: float = 0.8  # and the floor is the lowest level of the last one to two of these
    onset: float = 14.0  # a frame this far above the floor stands out from the background
    gap: float = 10.0  # while sound stands out, the level is at most this far above the recent peak
    min_headroom: float = 16.0  # the level never falls closer than this to the floor
    max_headroom: float = 40.0  # and is never believed to be further than this above it
    first_headroom: float = 25.0  # at the start, speech is guessed to be this far above the first frame
    active_release: float = 4.0  # how fast the level falls while sound stands out
    pause_release: float = 0.5  # and how fast otherwise
    version: Literal[2] = 2  # bundles store this record, so what a version computes never changes

    def start(self, framing: Framing) -> "LevelTracker":
        return LevelTracker(framing, self)


STATE_FLOATS = 8
"""The size of level.h's state."""
_NONE = -1000.0
_LOWEST_HZ = 150.0
"""Mains hum and rumble lie below this, and say nothing of the speech."""


class _RecentPeak:
    """The largest value of the last one to two windows."""

    def __init__(self, window_frames: int) -> None:
        self.window_frames = window_frames
        self._this, self._last, self._frames = _NONE, _NONE, 0

    def follow(self, value: float) -> float:
        self._this = max(self._this, value)
        peak = max(self._this, self._last)
        self._frames += 1
        if self._frames >= self.window_frames:
            self._this, self._last, self._frames = _NONE, self._this, 0
        return peak


class LevelTracker:
    """The gain of each frame of one stream."""

    def __init__(self, framing: Framing, tuning: Tuning) -> None:
        self._tuning = tuning
        self._first_bin = max(2, round(_LOWEST_HZ * framing.n_fft / framing.sample_rate))
        self._power_scale = 2 / (framing.n_fft * float(np.sum(framing.window**2)))
        self._step = framing.hop / framing.sample_rate
        self._peak = _RecentPeak(max(1, int(tuning.peak_window / self._step)))
        # The lowest level is the peak of the negated levels.
        self._floor = _RecentPeak(max(1, int(tuning.floor_window / self._step)))
        self._level, self._gain = _NONE, 0.0

    def defines(self) -> dict[str, int | float]:
        """What level.h needs."""
        values = {
            name: value for name, value in asdict(self._tuning).items() if not name.endswith(("window", "version"))
        }
        values |= {"first_bin": self._first_bin, "power_scale": self._power_scale, "step": self._step}
        values |= {"peak_frames": self._peak.window_frames, "floor_frames": self._floor.window_frames}
        return {f"EK_LEVEL_{name.upper()}": value for name, value in values.items()}

    def gains(self, spectra: np.ndarray) -> np.ndarray:
        """Amplitude gains for complex (frames, bins) spectra."""
        power = np.sum(np.abs(spectra[:, self._first_bin : -1]) ** 2, axis=1) * self._power_scale
        levels = 10 * np.log10(power + 1e-20)
        return 10 ** (np.array([self._update(level) for level in levels.tolist()], np.float32) / 20)

    def _update(self, now: float) -> float:
        tuning = self._tuning
        if now <= tuning.silence:
            return self._gain
        if self._level == _NONE:
            self._level = min(now + tuning.first_headroom, tuning.target)
        peak, floor = self._peak.follow(now), -self._floor.follow(-now)
        if now > floor + tuning.onset:
            fallen = min(self._level - tuning.active_release * self._step, peak + tuning.gap)
        else:
            fallen = min(self._level - tuning.pause_release * self._step, floor + tuning.max_headroom)
        self._level = max(min(self._level, max(fallen, peak, floor + tuning.min_headroom)), now)
        wanted = tuning.target - self._level
        wanted -= min(max(wanted, -tuning.dead_band), tuning.dead_band)
        self._gain = min(max(wanted, tuning.min_gain), tuning.max_gain)
        return self._gain
