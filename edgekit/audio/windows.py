"""The STFT's window functions. Bundles store a window's name, so what each function computes never changes."""

import numpy as np


def hann(size: int) -> np.ndarray:
    """The periodic Hann window."""
    return np.hanning(size + 1)[:-1]


def sqrt_hann(size: int) -> np.ndarray:
    """The square root of the periodic Hann window."""
    return np.sqrt(hann(size))


def vorbis(size: int, hop: int) -> np.ndarray:
    """The Vorbis window, scaled by 2 * hop / size² as in DeepFilterNet."""
    return np.sin(np.pi / 2 * np.sin(np.pi * (np.arange(size) + 0.5) / size) ** 2) * 2 * hop / size**2


def asymmetric_pair(analysis_size: int, synthesis_size: int) -> tuple[np.ndarray, np.ndarray]:
    """A long analysis window for frequency resolution, and a short synthesis window for low delay.

    The analysis window rises slowly, and falls over the last `synthesis_size / 2` samples.
    Each slope is half of a square-root Hann window.
    The synthesis window covers the newest samples, where the product of the two is a Hann window.
    """
    falling = synthesis_size // 2
    rising = analysis_size - falling
    analysis = np.concatenate([sqrt_hann(2 * rising)[:rising], sqrt_hann(synthesis_size)[falling:]])
    return analysis, hann(synthesis_size) / analysis[-synthesis_size:]
