"""What lies between a sound and the samples: a room, and a microphone that colours it."""

import numpy as np
from numpy.random import Generator
from scipy import fft

LONGEST_RESPONSE_SECONDS = 1.5
_BAND_CENTRES_HZ = np.array([60, 120, 250, 500, 1000, 1600, 2500, 4000, 6000, 8000, 16000])
_SHAPE_POINTS = 1025
"""A microphone's response is worked out at this many frequencies, and interpolated between them."""


def generate_room(sample_rate: int, rng: Generator) -> np.ndarray:
    """An impulse response of unit energy: the direct sound, early reflections, and a tail whose treble dies first."""
    reverberation_seconds = np.exp(rng.uniform(np.log(0.12), np.log(1.0)))
    size = int(reverberation_seconds * sample_rate)
    time = np.linspace(0, 1, size, dtype=np.float32)
    white = rng.standard_normal(size, np.float32)
    smoothing = max(1, sample_rate // 3000)
    bass = np.convolve(white, np.ones(smoothing, np.float32) / smoothing, "same")
    decay = -3 * np.log(10) * time
    response = bass * np.exp(decay) + (white - bass) * np.exp(decay * rng.uniform(1, 2.5))
    reflections = rng.integers(1, min(size, sample_rate // 25), 8)
    response[reflections] += rng.normal(0, 0.15 * np.linalg.norm(response), len(reflections))
    direct_to_reverberant_db = rng.uniform(-6, 16)
    response[0] = np.linalg.norm(response) * 10 ** (direct_to_reverberant_db / 20)
    return (response / np.linalg.norm(response)).astype(np.float32)


def trimmed_room(response: np.ndarray, sample_rate: int) -> np.ndarray:
    """A measured impulse response from its first arrival on, at unit energy."""
    first_arrival = int(np.argmax(np.abs(response) > 0.1 * np.abs(response).max()))
    start = max(0, first_arrival - sample_rate // 1000)
    response = response[start : start + int(LONGEST_RESPONSE_SECONDS * sample_rate)]
    return response / np.linalg.norm(response)


def colouring(sample_rate: int, spread_db: float, rng: Generator) -> np.ndarray:
    """Gains at evenly spaced frequencies up to Nyquist: broad bumps, a tilt, and sometimes a narrower band."""
    hz = np.linspace(1, sample_rate / 2, _SHAPE_POINTS)
    bands_db = rng.normal(0, spread_db, len(_BAND_CENTRES_HZ))
    bands_db += rng.normal(0, spread_db / 3) * np.log2(_BAND_CENTRES_HZ / 1000)
    gains = 10 ** (np.interp(np.log(hz), np.log(_BAND_CENTRES_HZ), bands_db) / 20)
    if rng.random() < 0.15:
        gains /= np.sqrt(1 + (rng.uniform(60, 350) / hz) ** 4)
    if rng.random() < 0.12:
        gains /= np.sqrt(1 + (hz / (rng.uniform(0.42, 0.95) * sample_rate / 2)) ** rng.choice([8, 60]))
    return gains.astype(np.float32)


def filtered(samples: np.ndarray, gains: np.ndarray, room: np.ndarray | None) -> np.ndarray:
    """The samples through a colouring and a room. The convolution is circular, so the result loops without a seam."""
    spectrum = fft.rfft(samples)
    repeats = -(-len(spectrum) // (len(gains) - 1))
    ramp = np.arange(repeats, dtype=np.float32) / repeats
    curve = (gains[:-1, None] + np.diff(gains)[:, None] * ramp).ravel()
    spectrum *= curve[np.arange(len(spectrum)) * len(curve) // len(spectrum)]
    if room is not None:
        spectrum *= fft.rfft(room, len(samples))
    return fft.irfft(spectrum, len(samples))
