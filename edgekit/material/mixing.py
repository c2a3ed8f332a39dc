"""Noisy speech with its clean reference, the same for the same seed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgekit.material.noise import NOISE_KINDS, generate_noise, rms

_PAUSE_S = (0.1, 0.9)
_PEAK = 0.99
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True, eq=False)
class Mixture:
    """Float32 samples within +-1. `noisy - clean` is the noise."""

    clean: np.ndarray
    noisy: np.ndarray


def mixtures(
    speech: Sequence[np.ndarray],
    sample_rate: int,
    count: int,
    seconds: float,
    seed: int,
    snr_db: tuple[float, float] = (-3, 25),
    level_dbfs: tuple[float, float] = (-40, -16),
) -> list[Mixture]:
    """Mix utterances with each kind of noise in turn.

    The SNRs and the RMS levels of `noisy` are spread evenly over their ranges, so that even a few mixtures cover
    both. A mixture that would clip at its level is made just quiet enough.
    """
    rng = np.random.default_rng(seed)
    size = round(seconds * sample_rate)
    steps = (np.arange(count) + 0.5) / count
    snrs = np.interp(steps, (0, 1), snr_db)
    # Ranked by multiples of the golden ratio, neighbouring SNRs get levels that lie far apart.
    levels = np.interp(steps, (0, 1), level_dbfs)[((np.arange(count) * _GOLDEN + rng.random()) % 1).argsort().argsort()]
    results = []
    for index, (snr, level) in enumerate(zip(snrs, levels, strict=True)):
        clean = _talk(speech, sample_rate, size, rng)
        noise = generate_noise(NOISE_KINDS[(seed + index) % len(NOISE_KINDS)], speech, sample_rate, size, rng)
        noisy = clean + noise * np.float32(rms(clean) * 10 ** (-snr / 20))
        gain = np.float32(min(10 ** (level / 20) / rms(noisy), _PEAK / max(np.abs([clean, noisy]).max(), 1e-12)))
        results.append(Mixture(clean * gain, noisy * gain))
    return results


def _talk(speech: Sequence[np.ndarray], sample_rate: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """Joins utterances with pauses, repeating none before all are used. A long utterance is cut to an excerpt."""
    talk = np.zeros(size, np.float32)
    start = int(rng.uniform(0, min(_PAUSE_S[1] * sample_rate, size / 4)))
    while True:
        for index in rng.permutation(len(speech)):
            utterance = speech[index]
            skip = rng.integers(max(len(utterance) - size, 0) + 1)
            piece = utterance[skip : skip + size - start]
            talk[start : start + len(piece)] = piece / rms(utterance)
            start += len(piece) + int(rng.uniform(*_PAUSE_S) * sample_rate)
            if start >= size:
                return talk
