"""The level tracker: a gain that brings speech to the level that a network was trained on.

It remembers the peak level of speech, and the gain follows from that.
A louder sound turns the gain down at once, but is remembered only if it rose and fell like a syllable.
So a click or a steady tone is forgotten as soon as it ends.
One syllable far below the remembered level resets it, so a quiet talker is heard after a loud one or after a bang.
In a pause the level hardly falls, since a network takes the next words for noise after it has heard loud noise.
templates/runtime/level.h is the same in C, with these constants.
"""

from dataclasses import asdict, dataclass
from typing import Literal

import numpy as np

from edgekit.audio.c_stage import CMember, CStage, CStruct
from edgekit.audio.stft import Framing


@dataclass(frozen=True)
class Tuning:
    """Levels are the RMS of a frame in dBFS, rates dB a second, times seconds. The defaults suit FastEnhancer."""

    target: float = -15.5  # where the peaks of speech are brought to
    first_level: float = -15.5  # the speech level that is assumed at the start
    dead_band: float = 1.5  # a gain this small is left out
    min_gain: float = -15.0
    max_gain: float = 40.0
    lowest_hz: float = 60.0  # rumble below this says nothing of the speech
    silence: float = -100.0  # frames below this change nothing
    window: float = 1.0  # "recent" is the last one to two of these
    syllable_drop: float = 12.0  # a loud sound has ended when it is this far below its peak
    syllable_min: float = 0.05
    syllable_max: float = 1.5
    first_headroom: float = 36.0  # at the start, speech is guessed to be at most this far above any frame
    guess_time: float = 0.15  # for this long; neither this nor start_time passes during a loud sound
    max_headroom: float = 42.0  # speech further than this above the recent floor is not believed
    min_headroom: float = 14.0  # the remembered level never falls closer than this to the floor
    speech_range: float = 28.0  # recent levels that span this much are surely speech
    start_range: float = 8.0  # the same during start_time, while the level is still a guess
    start_time: float = 4.0
    gap: float = 4.0  # recent speech must be this much quieter to count as quieter
    fast_release: float = 40.0
    start_release: float = 8.0
    slow_release: float = 0.25
    quiet_window: float = 0.3  # a quiet syllable's peak is that of the last one to two of these
    quiet_after: float = 2.0  # it counts only this long after the start, where the level has rules of its own
    quiet_gap: float = 16.0  # it lies at least this far below the remembered level
    quiet_rise: float = 17.0  # and at least this far above the recent floor
    quiet_drop: float = 6.0  # it has ended when it is this far below its crest
    crest_release: float = 31.0  # how fast that crest is forgotten
    quiet_headroom: float = 8.0  # the remembered level then becomes this much more than its peak
    version: Literal[1] = 1  # bundles store this record, so what a version computes never changes


_NONE = -1000.0
"""A level below any real one, which stands for "no value yet"."""
_RECENT_PEAK_IN_C = CStruct(
    "recent_peak",
    (
        CMember("this_window", "largest value of the current window"),
        CMember("last_window", "largest value of the window before it"),
        CMember("frames", "frames so far in the current window"),
    ),
)
_STATE_IN_C = CStruct(
    "level_state",
    (
        CMember("level", "remembered peak level of speech, in dBFS"),
        CMember("burst", "peak of the current sound above that level, in dBFS"),
        CMember("burst_time", "seconds that this sound has lasted"),
        CMember("crest", "peak level with a fast release, in dBFS"),
        CMember("age", "seconds since the start of the stream, up to a limit"),
        CMember("gain", "in dB"),
        CMember("high", "highest recent level", struct=_RECENT_PEAK_IN_C),
        CMember("negated_floor", "lowest recent level, negated", struct=_RECENT_PEAK_IN_C),
        CMember("quiet_peak", "highest level of the last syllable", struct=_RECENT_PEAK_IN_C),
    ),
)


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

    def replace(self, value: float) -> None:
        self._this = self._last = value


class LevelTracker:
    """Computes the gain for each frame of one stream."""

    def __init__(self, framing: Framing, tuning: Tuning) -> None:
        self._tuning = tuning
        self._first_bin = max(2, round(tuning.lowest_hz * framing.n_fft / framing.sample_rate))
        self._power_scale = 2 / (framing.n_fft * float(np.sum(framing.analysis_window**2)))
        self._step = framing.hop / framing.sample_rate
        # The floor is the lowest recent level, which is the peak of the negated levels.
        self._high, self._negated_floor, self._quiet_peak = (
            _RecentPeak(max(1, int(seconds / self._step)))
            for seconds in (tuning.window, tuning.window, tuning.quiet_window)
        )
        self._level = tuning.first_level
        self._burst = _NONE
        self._burst_time = 0.0
        self._crest = _NONE
        self._age = 0.0
        self._gain = 0.0

    def in_c(self) -> CStage:
        not_in_c = ("window", "quiet_window", "lowest_hz", "version")
        values = {name: value for name, value in asdict(self._tuning).items() if name not in not_in_c}
        values |= {"first_bin": self._first_bin, "power_scale": self._power_scale, "step": self._step}
        values |= {"window_frames": self._high.window_frames, "quiet_frames": self._quiet_peak.window_frames}
        defines = {f"EK_LEVEL_{name.upper()}": value for name, value in values.items()}
        return CStage("runtime/level.h", _STATE_IN_C, defines)

    def gains(self, spectra: np.ndarray) -> np.ndarray:
        """Amplitude gains for complex (frames, bins) spectra."""
        power = np.sum(np.abs(spectra[:, self._first_bin : -1]) ** 2, axis=1) * self._power_scale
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
            self._age = min(self._age + self._step, tuning.start_time)
        floor = -self._negated_floor.follow(-now)
        self._follow_quiet_syllable(now, floor)
        self._release(self._high.follow(now), floor)
        wanted = tuning.target - max(self._level, self._burst)
        wanted -= min(max(wanted, -tuning.dead_band), tuning.dead_band)
        self._gain = min(max(wanted, tuning.min_gain), tuning.max_gain)
        return self._gain

    def _follow_burst(self, now: float) -> None:
        """A burst is a sound above the remembered level."""
        tuning = self._tuning
        if self._burst > _NONE:
            self._burst_time += self._step
            self._burst -= tuning.slow_release * self._step
            if now < self._burst - tuning.syllable_drop:
                if tuning.syllable_min < self._burst_time < tuning.syllable_max:
                    self._level = max(self._level, self._burst)
                self._burst, self._burst_time = _NONE, 0.0
        if now > self._level:
            self._burst = max(self._burst, now)

    def _follow_quiet_syllable(self, now: float, floor: float) -> None:
        """Noise that steps up also stands out from the floor, but it does not fall again as a syllable does."""
        tuning, peak = self._tuning, self._quiet_peak.follow(now)
        has_ended = min(peak, self._crest) > floor + tuning.quiet_rise and now < self._crest - tuning.quiet_drop
        if has_ended and self._age >= tuning.quiet_after and self._level > peak + tuning.quiet_gap:
            self._level = peak + tuning.quiet_headroom
            self._high.replace(peak)
        self._crest = max(now, self._crest - tuning.crest_release * self._step)

    def _release(self, high: float, floor: float) -> None:
        tuning = self._tuning
        evident = high - floor > tuning.speech_range or self._level - floor > tuning.max_headroom
        if evident and self._level > high + tuning.gap:
            rate = tuning.fast_release
        elif self._age < tuning.start_time and high - floor > tuning.start_range:
            rate = tuning.start_release
        else:
            rate = tuning.slow_release
        self._level = min(self._level, max(self._level - rate * self._step, high, floor + tuning.min_headroom))
