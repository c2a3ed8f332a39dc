"""Seeded, generated noise that fills the band at any sample rate."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

NOISE_KINDS = ("coloured", "babble", "modulated", "hum", "impulses")
_OCTAVES = 13
"""Spectral shapes are drawn at octave steps from 25 Hz."""


def rms(samples: np.ndarray) -> float:
    """The root mean square, kept above zero so that it can divide."""
    return max(float(np.sqrt(np.mean(np.square(samples)))), 1e-12)


def generate_noise(kind: str, speech: Sequence[np.ndarray], sample_rate: int, size: int, rng: Generator) -> np.ndarray:
    """`size` samples of one of NOISE_KINDS over a steady floor, at unit RMS. Babble is made of `speech`."""
    match kind:
        case "coloured":
            noise = coloured(sample_rate, size, rng)
        case "babble":
            noise = babble(speech, size, rng)
        case "modulated":
            noise = np.sum([coloured(sample_rate, size, rng) * swell(sample_rate, size, rng) for _ in range(2)], 0)
        case "hum":
            noise = hum(sample_rate, size, rng)
        case "impulses":
            noise = impulses(sample_rate, size, rng)
        case _:
            raise ValueError(f"no noise of kind {kind!r}")
    noise = noise / rms(noise) + coloured(sample_rate, size, rng) * 10 ** (rng.uniform(-15, 5) / 20)
    return (noise / rms(noise)).astype(np.float32)


def fast_size(size: int) -> int:
    """The next length with at most three significant bits, which an FFT factors well."""
    step = 1 << max(size.bit_length() - 3, 1)
    return -(-size // step) * step


def coloured(sample_rate: int, size: int, rng: Generator) -> np.ndarray:
    """Anything from white noise to a rumble, with broad bumps in its spectrum."""
    shape_db = rng.uniform(-8, 1) * np.arange(_OCTAVES) + rng.normal(0, 4, _OCTAVES)
    shape_db[:2] -= rng.uniform(0, 12) * np.array([2, 1])
    octaves = np.log2(np.maximum(np.fft.rfftfreq(fast_size(size), 1 / sample_rate) / 25, 1))
    gain = np.interp(octaves, np.arange(_OCTAVES), 10 ** (shape_db / 20)).astype(np.float32)
    noise = np.fft.irfft(gain * rng.standard_normal(2 * len(gain), np.float32).view(np.complex64))[:size]
    return noise / rms(noise)


def swell(sample_rate: int, size: int, rng: Generator) -> np.ndarray:
    """A gain that wanders between once in three seconds and ten times a second."""
    knots = int(size / sample_rate * 10 ** rng.uniform(-0.5, 1)) + 2
    gains = 10 ** (rng.normal(0, rng.uniform(2, 8), knots) / 20)
    return np.interp(np.linspace(0, knots - 1, size), np.arange(knots), gains)


def babble(speech: Sequence[np.ndarray], size: int, rng: Generator) -> np.ndarray:
    babble = np.zeros(size, np.float32)
    for _ in range(rng.integers(5, 13)):
        start = 0
        while start < size:
            utterance = speech[int(rng.integers(len(speech)))]
            if not start:
                utterance = utterance[rng.integers(len(utterance)) :]
            babble[start : start + len(utterance)] += rng.uniform(0.4, 1) * utterance[: size - start]
            start += len(utterance)
    return babble


def hum(sample_rate: int, size: int, rng: Generator) -> np.ndarray:
    """Mains or a motor: one period of falling harmonics, repeated."""
    period = max(int(sample_rate / 10 ** rng.uniform(1.6, 2.5)), 4)
    harmonics = np.arange(1, period // 2)
    gains = harmonics ** -rng.uniform(0.5, 2) * rng.lognormal(0, 1, len(harmonics))
    return np.resize(np.fft.irfft(np.r_[0, gains * np.exp(2j * np.pi * rng.random(len(gains)))], period), size)


def impulses(sample_rate: int, size: int, rng: Generator) -> np.ndarray:
    """Knocks, clicks and clinks: bursts that die away, some of them ringing."""
    noise = np.zeros(size)
    for start in rng.integers(size, size=1 + int(size / sample_rate * rng.uniform(0.5, 5))):
        time = np.arange(min(int(sample_rate * 10 ** rng.uniform(-1.7, -0.4)), size - start))
        if rng.random() < 0.4:
            burst = np.sin(rng.uniform(0.02, 1, (3, 1)) * np.pi * time).sum(axis=0)
        else:
            burst = coloured(sample_rate, len(time), rng)
        noise[start : start + len(time)] += rng.lognormal(0, 0.7) * burst * np.exp(-6 * time / len(time))
    return noise
