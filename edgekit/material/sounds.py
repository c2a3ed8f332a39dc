"""Generated sounds that compete with speech: they have a pitch, a rhythm or a sudden start, as a voice does.

Each function gives `size` float32 samples at any level.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from edgekit.material.noise import coloured, swell

_TABLE_SIZE = 2048


def _between(rng: Generator, low: float, high: float) -> float:
    """A number drawn evenly on a logarithmic scale."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _times(seconds: float, sample_rate: int) -> np.ndarray:
    return np.arange(max(2, int(seconds * sample_rate)), dtype=np.float32) / np.float32(sample_rate)


def _add(track: np.ndarray, start: int, sound: np.ndarray) -> None:
    piece = sound[: max(0, len(track) - start)]
    track[start : start + len(piece)] += piece


def _timbre(rng: Generator) -> np.ndarray:
    """The amplitudes of a tone's harmonics."""
    numbers = np.arange(1, rng.choice([2, 4, 8, 16, 40]) + 1)
    amplitudes = numbers ** -rng.uniform(0.3, 2.2) * rng.lognormal(0, rng.uniform(0.1, 0.9), len(numbers))
    if rng.random() < 0.2:
        amplitudes[1::2] *= 0.1
    return amplitudes


def _tone(pitch_hz: np.ndarray, timbre: np.ndarray, sample_rate: int) -> np.ndarray:
    """A periodic wave that follows a pitch for each sample, read from a table of one period."""
    below_nyquist = timbre[: int(sample_rate / 2 / pitch_hz.max())]
    period = np.fft.irfft(np.r_[0, below_nyquist * 1j], _TABLE_SIZE).astype(np.float32) * _TABLE_SIZE
    return period[(np.cumsum(pitch_hz, dtype=float) * (_TABLE_SIZE / sample_rate)).astype(int) % _TABLE_SIZE]


def _envelope(time: np.ndarray, attack_seconds: float, decay_rate: float, release_seconds: float) -> np.ndarray:
    edges = np.minimum(time / attack_seconds, (time[-1] - time) / release_seconds)
    return np.minimum(edges, 1) * np.exp(-decay_rate * time)


def _ring(sample_rate: int, seconds: float, lowest_hz: float, rng: Generator) -> np.ndarray:
    """A struck object: a few partials that are not harmonics, each dying away at its own rate."""
    time = _times(seconds, sample_rate)
    sound = np.zeros_like(time)
    for hz in lowest_hz * np.cumprod(np.r_[1, rng.uniform(1.01, 2.6, rng.integers(1, 6))]):
        if hz < sample_rate / 2:
            decay = np.exp(time * float(-rng.uniform(5, 12) / seconds))
            sound += rng.lognormal(0, 0.8) * decay * np.sin(time * float(2 * np.pi * hz))
    return sound


def knock(sample_rate: int, rng: Generator, longest_seconds: float = 0.5) -> np.ndarray:
    """One click, thud or bang, with a peak of 1."""
    seconds = _between(rng, 0.015, longest_seconds)
    time = _times(seconds, sample_rate)
    sound = coloured(sample_rate, len(time), rng) * _envelope(time, _between(rng, 2e-4, 0.01), 7 / seconds, 1e-3)
    if rng.random() < 0.5:
        sound += _ring(sample_rate, seconds, _between(rng, 60, 3000), rng)
    return (sound / (np.abs(sound).max() + 1e-9)).astype(np.float32)


def music(sample_rate: int, size: int, rng: Generator) -> np.ndarray:
    """A few instruments that play notes and chords on a beat, often with drums."""
    track = np.zeros(size, np.float32)
    beat = rng.uniform(0.11, 0.4)
    scale = _between(rng, 50, 100) * 2 ** (np.add.outer(12 * np.arange(6), [0, 2, 4, 5, 7, 9, 11]).ravel() / 12)
    for _ in range(rng.integers(1, 4)):
        timbre, beats = _timbre(rng), int(rng.choice([1, 1, 2, 4, 8]))
        time = _times(beat * beats * rng.uniform(0.7, 2), sample_rate)
        is_bowed = rng.random() < 0.4
        attack, decay = (rng.uniform(0.02, 0.15), 0.3) if is_bowed else (0.003, rng.uniform(1, 9))
        envelope = rng.lognormal(0, 0.4) * _envelope(time, attack, decay, 0.04)
        vibrato = 1 + is_bowed * rng.uniform(0, 0.015) * np.sin(time * rng.uniform(28, 42))
        lowest = rng.integers(len(scale) - 12)
        notes = [_tone(hz * vibrato, timbre, sample_rate) * envelope for hz in rng.choice(scale[lowest:][:12], 6)]
        voices = rng.integers(1, 4)
        for start in range(0, size, int(beat * beats * sample_rate)):
            for index in rng.integers(len(notes), size=voices * (rng.random() < 0.85)):
                _add(track, start, rng.uniform(0.5, 1) * notes[index])
    if rng.random() < 0.5:
        drums = _pattern(sample_rate, size, beat, rng)
        track += drums * (track.std() / (drums.std() + 1e-9) * _between(rng, 0.3, 2))
    return track


def _pattern(sample_rate: int, size: int, beat_seconds: float, rng: Generator) -> np.ndarray:
    track = np.zeros(size, np.float32)
    hits = [knock(sample_rate, rng) * rng.lognormal(0, 0.6) for _ in range(rng.integers(1, 4))]
    bar = rng.integers(len(hits) + 1, size=rng.choice([2, 4, 8]))
    bar[0] = 0
    unsteadiness = rng.choice([0, 0.03, 0.2])
    for count, start in enumerate(range(0, size, int(beat_seconds * sample_rate))):
        if (which := bar[count % len(bar)]) < len(hits):
            late = int(unsteadiness * rng.random() * beat_seconds * sample_rate)
            _add(track, start + late, hits[which] * rng.lognormal(0, 0.1 + unsteadiness))
    return track


def rhythm(sample_rate: int, size: int, rng: Generator) -> np.ndarray:
    """Footsteps, a clock or a rattling machine."""
    return _pattern(sample_rate, size, _between(rng, 0.03, 0.7), rng)


def chimes(sample_rate: int, size: int, rng: Generator) -> np.ndarray:
    """Bells, glasses and dishes."""
    track = np.zeros(size, np.float32)
    seconds, pitch = _between(rng, 0.2, 7), _between(rng, 150, 3000)
    bells = [_ring(sample_rate, seconds, pitch * rng.uniform(0.7, 1.5), rng) for _ in range(rng.integers(1, 5))]
    for start in rng.integers(size, size=1 + int(size / sample_rate * _between(rng, 0.2, 5))):
        strike = rng.lognormal(0, 0.7) * bells[rng.integers(len(bells))]
        _add(track, start, strike)
        _add(track, 0, strike[size - start :])
    return track


def alarm(sample_rate: int, size: int, rng: Generator) -> np.ndarray:
    """Beeps, a siren or a whining motor."""
    time = np.arange(size, dtype=np.float32) / np.float32(sample_rate)
    sweep = rng.choice([0, 0, 0.02, 0.3]) * np.sin(time * _between(rng, 0.5, 25))
    timbre = _timbre(rng) if rng.random() < 0.6 else np.ones(1)
    tone = _tone(_between(rng, 200, 0.22 * sample_rate + 200) * (1 + sweep), timbre, sample_rate)
    if rng.random() < 0.3:
        return tone
    step = int(_between(rng, 0.04, 0.4) * sample_rate)
    is_on = rng.random(size // step + 1) < 0.55 if rng.random() < 0.5 else np.arange(size // step + 1) % 2 == 0
    edge = np.minimum(np.minimum(np.arange(step), np.arange(step)[::-1]) / (0.003 * sample_rate), 1)
    return tone * np.outer(is_on, edge).ravel()[:size].astype(np.float32)


def calls(sample_rate: int, size: int, rng: Generator) -> np.ndarray:
    """An animal or a squeaking hinge: cries that glide and tremble, pitched above a speaking voice."""
    track = np.zeros(size, np.float32)
    pitch, seconds, timbre = _between(rng, 380, 3000), _between(rng, 0.08, 1.2), _timbre(rng)
    roughness, tremble = rng.choice([0.003, 0.02, 0.08]), rng.choice([0, 0.02, 0.08])
    for start in rng.integers(size, size=1 + int(size / sample_rate / seconds * rng.uniform(0.15, 0.8))):
        time = _times(seconds * rng.uniform(0.6, 1.5), sample_rate)
        glide = np.interp(time, np.linspace(0, time[-1], 4), rng.normal(0, 0.12, 4) + np.array([-0.1, 0.1, 0.05, -0.1]))
        jitter = np.repeat(rng.normal(0, roughness, len(time) // 32 + 1), 32)[: len(time)]
        contour = pitch * np.exp(glide + jitter + tremble * np.sin(time * rng.uniform(40, 120)))
        envelope = _envelope(time, time[-1] * rng.uniform(0.05, 0.4), 0, time[-1] * rng.uniform(0.1, 0.5))
        _add(track, start, rng.lognormal(0, 0.5) * envelope * _tone(contour, timbre, sample_rate))
    return track


def rustle(sample_rate: int, size: int, rng: Generator) -> np.ndarray:
    """Paper, gravel or drops: noise whose level jumps every few milliseconds, in bursts."""
    grain = max(1, int(_between(rng, 0.001, 0.02) * sample_rate))
    grains = np.repeat(rng.lognormal(0, rng.uniform(0.6, 1.8), size // grain + 1).astype(np.float32), grain)[:size]
    bursts = swell(sample_rate, size, rng).astype(np.float32) ** rng.uniform(0.5, 2)
    return rng.standard_normal(size, np.float32) * grains * bursts


SOUNDS: tuple[Callable[[int, int, Generator], np.ndarray], ...] = (music, rhythm, chimes, alarm, calls, rustle)
