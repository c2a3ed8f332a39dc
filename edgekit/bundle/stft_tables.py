"""The macros, tables and state that templates/runtime/stft.h and fft.h need from the file that includes them."""

import numpy as np

from edgekit.audio.c_stage import CMember, CStage, CStruct
from edgekit.audio.files import LOUDEST
from edgekit.audio.stft import Framing
from edgekit.errors import InputError


def fft_passes(n_fft: int) -> dict[int, int]:
    """The number of passes of each radix. Raises InputError for a size that the C cannot transform."""
    passes = dict.fromkeys((4, 5, 3, 2), 0)
    remaining = n_fft // 2
    for radix in passes:
        while remaining % radix == 0 and remaining > 1:
            passes[radix] += 1
            remaining //= radix
    if remaining > 1 or n_fft % 16:
        raise InputError(
            f"The generated FFT cannot have {n_fft} points. "
            "Use a multiple of 16 with no prime factor above 5, such as 320, 512 or 960."
        )
    return passes


def stft_in_c(framing: Framing) -> CStage:
    n_fft = framing.n_fft
    passes = fft_passes(n_fft)
    shares_window = np.array_equal(framing.synthesis_window, framing.analysis_window[framing.synthesis_part])
    defines = {
        "EK_N_FFT": n_fft,
        "EK_HOP": framing.hop,
        "EK_HISTORY": framing.history,
        "EK_OVERLAP": framing.delay,
        "EK_ANALYSIS_START": framing.analysis_part.start,
        "EK_SYNTHESIS_START": framing.synthesis_part.start,
        "EK_SHARED_WINDOW": int(shares_window),
        **{f"EK_PASSES_{radix}": count for radix, count in passes.items()},
        "EK_LOUDEST_SAMPLE": LOUDEST,
        "EK_LOUDEST_BIN": LOUDEST * float(np.abs(framing.analysis_window).sum()),
    }

    # The FFT in C gives twice the transform in each direction, so each window is stored halved.
    tables = {"ek_analysis_window": (framing.analysis_window / 2).astype(np.float32)}
    if not shares_window:
        tables["ek_synthesis_window"] = (framing.synthesis_window / 2).astype(np.float32)
    tables["ek_gains"] = (2 * framing.gains / n_fft).astype(np.float32)
    root_count = n_fft // (3 if passes[3] else 4) + 2
    tables["ek_roots"] = np.exp(-2j * np.pi * np.arange(root_count) / n_fft).astype(np.complex64).view(np.float32)

    state = (
        CMember("history", "input samples of earlier hops", (framing.history,)),
        CMember("overlap", "output samples that later frames still add to", (framing.delay,)),
        CMember("rounding_error", "of the last 16-bit output sample"),
    )
    return CStage("runtime/stft.h", CStruct("stft_state", state), defines, tables)
