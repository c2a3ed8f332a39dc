"""The constants that templates/runtime/stft.h and fft.h ask of their includer."""

import numpy as np

from edgekit.audio.files import LOUDEST
from edgekit.audio.stft import Framing
from edgekit.errors import InputError


def stft_defines(framing: Framing) -> dict[str, int | float]:
    passes, left = {}, framing.n_fft // 2
    for radix in (4, 5, 3, 2):
        passes[radix] = 0
        while left % radix == 0:
            passes[radix], left = passes[radix] + 1, left // radix
    if left > 1 or framing.n_fft % 16:
        raise InputError(
            f"The generated FFT cannot have {framing.n_fft} points. "
            "Use a multiple of 16 with no prime factor above 5, such as 320, 512 or 960."
        )
    sizes = {"N_FFT": framing.n_fft, "HOP": framing.hop, "KEPT": framing.delay, "PADDING": framing.buffered.start}
    sizes |= {f"PASSES_{radix}": count for radix, count in passes.items()}
    limits = {"LOUDEST_SAMPLE": LOUDEST, "LOUDEST_BIN": LOUDEST * float(np.abs(framing.window).sum())}
    return {f"EK_{name}": value for name, value in (sizes | limits).items()}


def stft_tables(framing: Framing) -> dict[str, np.ndarray]:
    size = framing.n_fft
    roots = np.exp(-2j * np.pi * np.arange(size // (4 if size % 3 else 3) + 2) / size)
    return {
        "ek_window": (framing.window / 2).astype(np.float32),
        "ek_gains": (2 * framing.gains / size).astype(np.float32),
        "ek_roots": roots.astype(np.complex64).view(np.float32),
    }
