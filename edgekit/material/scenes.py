"""Everyday scenes, mixed afresh from speech, noise and rooms. The same seed gives the same scenes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import soxr
from numpy.random import Generator

from edgekit.material import noise as generated
from edgekit.material.noise import rms
from edgekit.material.recordings import Clips
from edgekit.material.rooms import colouring, filtered, generate_room
from edgekit.material.sounds import SOUNDS, knock

_LEVEL_DBFS = (-52, -14)
_SNR_DB = (-6, 6, 28)
"""The lowest, the likeliest and the highest."""
_CLEAN_CHANCE, _CLEAN_SNR_DB = 0.16, (26, 60)
_ROOM_CHANCE = 0.35
_TURN_DB = 24
"""A second talker is up to this much quieter than the first."""
_KEPT_TRACKS = 96
_TRACK_USES = 3
"""Making a track of noise is most of a scene's work, so each is used this often on average, always shifted."""


@dataclass(frozen=True, eq=False)
class Sources:
    """What scenes are made of. Generated noise and generated rooms are always used as well."""

    sample_rate: int
    speech: Clips
    noise: Clips | None = None
    rooms: Sequence[np.ndarray] = ()


@dataclass(frozen=True, eq=False)
class Scene:
    """Float32 samples. `clean` is the speech as it reaches the microphone, with its room.

    `level` is, for each sample, the RMS of the talker whose turn it is, in pauses too.
    """

    clean: np.ndarray
    noisy: np.ndarray
    level: np.ndarray


class Mixer:
    """Makes scenes of one length. It is not safe to share between threads.

    `as_recorded` is the share of scenes whose noise is the sources' own alone, as it was recorded.
    """

    def __init__(self, sources: Sources, seconds: float, rng: Generator, as_recorded: float = 0.0) -> None:
        self._sources, self._rng, self._as_recorded = sources, rng, as_recorded
        self._rate = sources.sample_rate
        self._size = generated.fast_size(round(seconds * sources.sample_rate))
        self._tracks: list[np.ndarray] = []

    def scene(self) -> Scene:
        """Any scene: mostly speech in noise, and sometimes clean speech, noise alone, hum, a bang or a dropout."""
        rng = self._rng
        takes_turns = rng.random() < 0.2
        clean, level = self.talk(takes_turns)
        snr_db = rng.triangular(*_SNR_DB)
        noise_level = np.sqrt(level.min() * level.max()) if rng.random() < 0.4 else level.min()
        kind = rng.random()
        is_clean = kind < _CLEAN_CHANCE
        if is_clean:
            snr_db = rng.uniform(*_CLEAN_SNR_DB)
        elif kind < _CLEAN_CHANCE + 0.03:
            clean = np.zeros_like(clean)
        noise = self.noise() * np.float32(noise_level * 10 ** (-snr_db / 20))
        if is_clean:
            # A recording that people call clean still has a faint background, and taking it away only does harm.
            clean, noise = clean + noise, np.zeros_like(noise)
        if rng.random() < 0.1:
            noise += self._mains_hum() * np.float32(10 ** (rng.uniform(-15, 22) / 20))
        gain = np.float32(10 ** (rng.uniform(*_LEVEL_DBFS) / 20) / rms(clean + noise + 0.1 * level))
        for _ in range(rng.choice(3, p=[0.75, 0.1, 0.15])):
            noise += self.bang() * np.float32(min(10 ** (rng.uniform(20, 55) / 20), 1 / float(gain)))
        return self._recorded(Scene(clean * gain, (clean + noise) * gain, level * gain))

    def speech_in_noise(self, snr_db: float, level_dbfs: float = -26.0, room_chance: float = _ROOM_CHANCE) -> Scene:
        """An ordinary scene: one talker in noise, with the mixture at this RMS unless it would clip."""
        clean, level = self.talk(False, room_chance)
        noisy = clean + self.noise() * np.float32(rms(clean) * 10 ** (-snr_db / 20))
        gain = np.float32(min(10 ** (level_dbfs / 20) / rms(noisy), 0.99 / np.abs(noisy).max()))
        return Scene(clean * gain, noisy * gain, level * gain)

    def talk(self, takes_turns: bool, room_chance: float = _ROOM_CHANCE) -> tuple[np.ndarray, np.ndarray]:
        """Speech with pauses, and its level. With turns, a second talker at another level joins in."""
        rng = self._rng
        speech, level = np.zeros(self._size, np.float32), np.ones(self._size, np.float32)
        other_gain = 10 ** (-rng.uniform(8, _TURN_DB) / 20)
        start, turn = int(rng.choice([0, rng.uniform(0, 1)]) * self._rate), int(rng.integers(2))
        while start < self._size:
            speed = np.exp(rng.normal(0, 0.08)) if rng.random() < 0.8 else 1.0
            for clip in self._sources.speech.draw(rng, 1 if takes_turns else 3):
                longest = min(self._size - start, self._size // 2 if takes_turns else self._size)
                if longest <= 0:
                    break
                utterance = self._stretch(clip, speed, longest)
                gain = (other_gain if takes_turns and turn % 2 else 1) * 10 ** (rng.normal(0, 1.5) / 20)
                speech[start : start + len(utterance)] = gain * utterance
                level[start:] = gain
                pause_seconds = rng.uniform(0.5, 2.5) if rng.random() < 0.12 else rng.uniform(0, 0.25)
                start += len(utterance) + int(pause_seconds * self._rate)
            turn += 1
        heard = filtered(speech, colouring(self._rate, 3, rng), self._room(room_chance))
        return heard * np.float32(rms(speech) / rms(heard)), level

    def noise(self) -> np.ndarray:
        """One to three layers of noise, with an RMS of 1."""
        rng = self._rng
        if self._as_recorded and self._sources.noise and rng.random() < self._as_recorded:
            noise = self._recorded_noise(self._sources.noise, is_varied=False)
            return noise / np.float32(rms(noise))
        noise = self._track()
        for _ in range(rng.choice(3, p=[0.45, 0.4, 0.15])):
            noise += self._track() * np.float32(10 ** (rng.uniform(-22, 0) / 20))
        return noise / np.float32(rms(noise))

    def bang(self) -> np.ndarray:
        """Silence but for one door slam or click, with a peak of 1."""
        bang = knock(self._rate, self._rng, longest_seconds=1.0)[: self._size]
        return np.roll(np.pad(bang, (0, self._size - len(bang))), self._rng.integers(self._size - len(bang) + 1))

    def _recorded(self, scene: Scene) -> Scene:
        """The scene as an ADC records it: clipped, often rounded to 16 bits, rarely with an offset or muted."""
        rng = self._rng
        clean, noisy = scene.clean, scene.noisy
        if rng.random() < 0.05:
            noisy = noisy + np.float32(rng.normal(0, 0.02))
        if rng.random() < 0.03:
            start = rng.integers(self._size)
            muted = slice(start, start + int(rng.uniform(0.2, 2) * self._rate))
            clean[muted] = noisy[muted] = 0
        if rng.random() < 0.7:
            noisy = np.rint(noisy * 32768) / 32768
        return Scene(clean.clip(-1, 1), noisy.clip(-1, 1), scene.level)

    def _stretch(self, clip: np.ndarray, speed: float, longest: int) -> np.ndarray:
        """Up to `longest` samples from anywhere in a clip, played at this speed."""
        needed = int(longest * speed) + 1
        start = self._rng.integers(max(0, len(clip) - needed) + 1)
        piece = clip[start : start + needed].astype(np.float32)
        return (piece if speed == 1 else soxr.resample(piece, speed, 1, "MQ"))[:longest]

    def _room(self, chance: float) -> np.ndarray | None:
        rng, measured = self._rng, self._sources.rooms
        if rng.random() >= chance:
            return None
        if measured and rng.random() < 0.6:
            return measured[int(rng.integers(len(measured)))]
        return generate_room(self._rate, rng)

    def _track(self) -> np.ndarray:
        rng = self._rng
        if len(self._tracks) < _KEPT_TRACKS:
            index = len(self._tracks)
            self._tracks.append(self._new_track())
        else:
            index = int(rng.integers(_KEPT_TRACKS))
            if rng.random() < 1 / _TRACK_USES:
                self._tracks[index] = self._new_track()
        return np.roll(self._tracks[index], rng.integers(self._size))

    def _new_track(self) -> np.ndarray:
        rng, recorded = self._rng, self._sources.noise
        if recorded and rng.random() < 0.58:
            is_varied = rng.random() < 0.7
            track = self._recorded_noise(recorded, is_varied)
            if is_varied:
                track = filtered(track, colouring(self._rate, 5, rng), self._room(0.3))
        else:
            track = filtered(self._generated_noise(), colouring(self._rate, 5, rng), self._room(0.5))
        return track / np.float32(rms(track))

    def _recorded_noise(self, recorded: Clips, is_varied: bool) -> np.ndarray:
        rng = self._rng
        speed = np.exp(rng.uniform(-0.45, 0.4)) if is_varied else 1.0
        track, start = np.zeros(self._size, np.float32), 0
        while start < self._size:
            for clip in recorded.draw(rng, 4):
                if start < self._size:
                    piece = self._stretch(clip, speed, self._size - start)
                    track[start : start + len(piece)] = piece
                    # A short clip is one event, such as a key press, so a gap follows it.
                    start += len(piece) + (len(clip) < self._rate) * int(rng.uniform(0.01, 0.3) * self._rate)
        if is_varied and rng.random() < 0.2:
            track *= generated.swell(self._rate, self._size, rng)
        return track[::-1].copy() if is_varied and rng.random() < 0.15 else track

    def _generated_noise(self) -> np.ndarray:
        rng, rate, size = self._rng, self._rate, self._size
        kind = rng.random()
        if kind < 0.2:
            return self._babble()
        if kind < 0.48:
            noise = generated.coloured(rate, size, rng)
            if rng.random() < 0.4:
                noise = noise * generated.swell(rate, size, rng)
        elif kind < 0.52:
            noise = generated.hum(rate, size, rng)
        elif kind < 0.58:
            noise = generated.impulses(rate, size, rng)
        else:
            noise = SOUNDS[rng.integers(len(SOUNDS))](rate, size, rng)
        return noise.astype(np.float32)

    def _babble(self) -> np.ndarray:
        """Mixes so many talkers that none is intelligible. Fewer would count as speech, which must be kept."""
        rng = self._rng
        babble = np.zeros(self._size, np.float32)
        for _ in range(rng.integers(6, 16)):
            talker = np.resize(np.concatenate(self._sources.speech.draw(rng, 3)), self._size).astype(np.float32)
            babble += np.float32(rng.uniform(0.5, 1)) * np.roll(talker, rng.integers(self._size))
        return babble

    def _mains_hum(self) -> np.ndarray:
        rng = self._rng
        phase = np.arange(self._size) * (2 * np.pi * rng.choice([50, 60]) / self._rate) % (2 * np.pi)
        falling = 10 ** (-rng.uniform(3, 40) / 20)
        hum = sum(falling**k * np.sin(phase.astype(np.float32) * (k + 1)) for k in range(6))
        return np.asarray(hum / rms(np.asarray(hum)), np.float32)
