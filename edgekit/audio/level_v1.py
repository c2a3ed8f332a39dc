"""The level tracker in the C of format-1 bundles. Verify needs it for their float reference, so it never changes.

It remembers the peak frame level of speech. A louder sound turns the gain down at once, but is remembered only if it
rose and fell like a syllable, so a click or a steady tone is forgotten as soon as it ends. The remembered level falls
quickly while there is evidence of quieter speech, and hardly at all in a pause: a gain that crept up there would make
the network take the next words for noise.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from edgekit.audio.stft import Framing


@dataclass(frozen=True)
class Tuning:
    """Levels are the RMS of a frame in dBFS, rates dB a second, times seconds. The defaults suit FastEnhancer."""

    target: float = -15.5
    first_level: float = -15.5  # the speech level that is assumed at the start
    dead_band: float = 1.5
    min_gain: float = -15.0
    max_gain: float = 40.0
    silence: float = -100.0  # frames below this change nothing
    window: float = 1.0  # "recent" is the last one to two of these
    syllable_drop: float = 12.0  # a loud sound has ended when it is this far below its peak
    syllable_min: float = 0.05
    syllable_max: float = 1.5
    first_headroom: float = 36.0  # at the start, speech is guessed to be at most this far above any frame
    guess_time: float = 0.15  # for this long; neither this nor start_time passes during a loud sound
    max_headroom: float = 46.0  # speech further than this above the recent floor is not believed
    min_headroom: float = 14.0  # the remembered level never falls closer than this to the floor
    speech_range: float = 28.0  # recent levels that span this much are surely speech
    start_range: float = 8.0  # the same during start_time, while the level is still a guess
    start_time: float = 4.0
    gap: float = 4.0  # recent speech must be this much quieter to count as quieter
    fast_release: float = 15.0
    start_release: float = 8.0
    slow_release: float = 0.25
    version: Literal[1] = 1

    def start(self, framing: Framing) -> "LevelTracker":
        return LevelTracker(framing, self)


_NONE = -1000.0
_LOWEST_HZ = 60.0  # an offset or rumble below this says nothing of the speech


class LevelTracker:
    """The gain of each frame of one stream."""

    def __init__(self, framing: Framing, tuning: Tuning) -> None:
        self._tuning = tuning
        self.first_bin = max(2, round(_LOWEST_HZ * framing.n_fft / framing.sample_rate))
        self.power_scale = 2 / (framing.n_fft * float(np.sum(framing.window**2)))
        self.step = framing.hop / framing.sample_rate
        self.window_frames = max(1, int(tuning.window / self.step))
        self._level, self._burst, self._burst_time = tuning.first_level, _NONE, 0.0
        self._highs, self._lows = [_NONE, _NONE], [-_NONE, -_NONE]
        self._frames, self._age, self._gain = 0, 0.0, 0.0

    def gains(self, spectra: np.ndarray) -> np.ndarray:
        """Amplitude gains for complex (frames, bins) spectra."""
        power = np.sum(np.abs(spectra[:, self.first_bin : -1]) ** 2, axis=1) * self.power_scale
        levels = 10 * np.log10(power + 1e-20)
        return 10 ** (np.array([self._update(level) for level in levels.tolist()], np.float32) / 20)

    def _update(self, now: float) -> float:
        tuning = self._tuning
        if now <= tuning.silence:
            return self._gain
        if self._age < tuning.guess_time:
            self._level = min(self._level, now + tuning.first_headroom)
        self._follow_burst(now)
        if self._burst == _NONE:
            self._age = min(self._age + self.step, tuning.start_time)
        self._release(now)
        wanted = tuning.target - max(self._level, self._burst)
        wanted -= min(max(wanted, -tuning.dead_band), tuning.dead_band)
        self._gain = min(max(wanted, tuning.min_gain), tuning.max_gain)
        return self._gain

    def _follow_burst(self, now: float) -> None:
        tuning = self._tuning
        if self._burst > _NONE:
            self._burst_time += self.step
            self._burst -= tuning.slow_release * self.step
            if now < self._burst - tuning.syllable_drop:
                if tuning.syllable_min < self._burst_time < tuning.syllable_max:
                    self._level = max(self._level, self._burst)
                self._burst, self._burst_time = _NONE, 0.0
        if now > self._level:
            self._burst = max(self._burst, now)

    def _release(self, now: float) -> None:
        tuning = self._tuning
        self._highs[0], self._lows[0] = max(self._highs[0], now), min(self._lows[0], now)
        high, low = max(self._highs), min(self._lows)
        self._frames = (self._frames + 1) % self.window_frames
        if not self._frames:
            self._highs, self._lows = [_NONE, self._highs[0]], [-_NONE, self._lows[0]]

        evident = high - low > tuning.speech_range or self._level - low > tuning.max_headroom
        if evident and self._level > high + tuning.gap:
            rate = tuning.fast_release
        elif self._age < tuning.start_time and high - low > tuning.start_range:
            rate = tuning.start_release
        else:
            rate = tuning.slow_release
        self._level = min(self._level, max(self._level - rate * self.step, high, low + tuning.min_headroom))
