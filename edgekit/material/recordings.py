"""Recorded speech, noise and rooms, read into memory and split into a part to train on and a part held back."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy.signal import butter, sosfilt

from edgekit.audio.files import find_audio
from edgekit.audio.reader import read_mono
from edgekit.errors import InputError
from edgekit.material.noise import rms
from edgekit.material.rooms import LONGEST_RESPONSE_SECONDS, trimmed_room

MAX_HOURS = 50.0
"""The most audio of one kind that is read. An hour takes 115 MB at 16 kHz."""
_PIECE_SECONDS = 10.0
_HELD_BACK_EVERY = 10
_RARE_SHARE = 0.03
_SILENT_RMS = 1e-6
_FRAME_SECONDS = 0.02
_LEAST_SPEECH_RANGE_DB = 36.0
"""Speech counts as clean when its loud frames lie this far above its quietest ones."""
_KEPT_PAUSE_FRAMES = 12


class Clips:
    """Audio clips in groups. Every group is drawn equally often, and a clip in proportion to its length."""

    def __init__(self, groups: Sequence[Sequence[np.ndarray]], rare: "Clips | None" = None) -> None:
        self.groups, self._rare = [group for group in groups if group], rare
        self._ends = [np.cumsum([len(clip) for clip in group]) for group in self.groups]

    def draw(self, rng: Generator, count: int = 1) -> list[np.ndarray]:
        """Clips that follow each other in one group, and so often come from one talker or one recording."""
        if self._rare and rng.random() < _RARE_SHARE:
            return self._rare.draw(rng, count)
        which = rng.integers(len(self.groups))
        group, ends = self.groups[which], self._ends[which]
        first = np.searchsorted(ends, rng.integers(ends[-1]), "right")
        return [group[(first + step) % len(group)] for step in range(count)]

    def beside(self, rare: "Clips") -> "Clips":
        """Adds the other clips, so that they are drawn only occasionally."""
        return Clips(self.groups, rare)

    def split(self) -> tuple["Clips", "Clips"]:
        """The clips to train on, and about a tenth of each group to hold back. No sample is in both."""
        kept, held_back = [], []
        for group in self.groups:
            if len(group) >= _HELD_BACK_EVERY:
                kept.append([clip for index, clip in enumerate(group, 1) if index % _HELD_BACK_EVERY])
                held_back.append(list(group[_HELD_BACK_EVERY - 1 :: _HELD_BACK_EVERY]))
            else:
                cuts = [len(clip) * 85 // 100 for clip in group]
                kept.append([clip[:cut] for clip, cut in zip(group, cuts, strict=True)])
                held_back.append([clip[cut:] for clip, cut in zip(group, cuts, strict=True)])
        return Clips(kept), Clips(held_back)


def read_speech(paths: Sequence[Path], sample_rate: int, say: Callable[[str], None]) -> Clips:
    """One group for each path. Long pauses are shortened, and recordings with audible noise are left out."""
    fault = f"silent, or less than {_LEAST_SPEECH_RANGE_DB:g} dB above their own noise"
    return _read(paths, sample_rate, clean_utterance, fault, "Give speech recorded in a quiet place.", say)


def read_noise(paths: Sequence[Path], sample_rate: int, say: Callable[[str], None]) -> Clips:
    """One group for each path. Digital silence is cut out."""
    return _read(paths, sample_rate, _audible_noise, "silent", "Give recordings of the noise alone.", say)


def read_rooms(paths: Sequence[Path], sample_rate: int) -> list[np.ndarray]:
    """Measured impulse responses."""
    responses = []
    for file in find_audio(paths):
        response = read_mono(file, sample_rate, 2 * LONGEST_RESPONSE_SECONDS)
        if not response.any():
            raise InputError(f"{file} is silent. Give an impulse response of a room, or take the file away.")
        responses.append(trimmed_room(response, sample_rate))
    return responses


def _read(
    paths: Sequence[Path],
    sample_rate: int,
    prepare: Callable[[np.ndarray, int], np.ndarray | None],
    fault: str,
    remedy: str,
    say: Callable[[str], None],
) -> Clips:
    groups: dict[Path, list[np.ndarray]] = {}
    seconds_left = 3600 * MAX_HOURS
    for path in dict.fromkeys(paths):
        clips, left_out = [], 0
        for file in find_audio([path]):
            samples = read_mono(file, sample_rate, seconds_left)
            seconds_left -= len(samples) / sample_rate
            if seconds_left < 1:
                raise InputError(f"{path} brings the audio past {MAX_HOURS:g} hours. Give fewer recordings.")
            for piece in _pieces(samples, sample_rate):
                clip = prepare(piece, sample_rate)
                if clip is None:
                    left_out += len(piece)
                else:
                    clips.append(clip.astype(np.float16))
        if not clips:
            raise InputError(f"The recordings in {path} are {fault}. {remedy}")
        minutes = sum(map(len, clips)) / sample_rate / 60
        note = f"; left out {left_out / sample_rate / 60:.1f} that are {fault}" if left_out else ""
        say(f"Read {minutes:.1f} minutes from {path}{note}")
        groups[path] = clips
    return Clips([groups[path] for path in paths])


def _pieces(samples: np.ndarray, sample_rate: int) -> Iterator[np.ndarray]:
    if len(samples) >= 2 * _FRAME_SECONDS * sample_rate:
        yield from np.array_split(samples, max(1, round(len(samples) / sample_rate / _PIECE_SECONDS)))


def _frames(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    size = int(_FRAME_SECONDS * sample_rate)
    return samples[: len(samples) // size * size].reshape(-1, size)


def _audible_noise(samples: np.ndarray, sample_rate: int) -> np.ndarray | None:
    frames = _frames(samples, sample_rate)
    audible = frames[frames.std(axis=1) > _SILENT_RMS].ravel()
    if not len(audible):
        return None
    audible = audible - audible.mean()
    return audible / rms(audible)


def clean_utterance(samples: np.ndarray, sample_rate: int) -> np.ndarray | None:
    """The speech without rumble and long pauses, with an RMS of 1. It is None if the recording is not clean."""
    high_pass = butter(4, 55, "highpass", fs=sample_rate, output="sos")
    frames = _frames(sosfilt(high_pass, samples - samples.mean()), sample_rate)
    levels_db = 10 * np.log10(np.mean(frames**2, axis=1) + 1e-20)
    floor_db, loud_db = np.percentile(levels_db, [5, 95])
    if loud_db < 20 * np.log10(_SILENT_RMS) or loud_db - floor_db < _LEAST_SPEECH_RANGE_DB:
        return None
    nearby = np.convolve(levels_db > loud_db - 25, np.ones(2 * _KEPT_PAUSE_FRAMES + 1))
    speech = frames[nearby[_KEPT_PAUSE_FRAMES:-_KEPT_PAUSE_FRAMES] > 0].ravel()
    return speech / rms(speech)
