"""The built-in noisy speech that checks, self-tests and profiles run on. Calibration never sees its speech."""

import numpy as np

from edgekit.material.mixing import mixtures
from edgekit.material.speech import builtin_speech

_CLIPS, _CLIP_SECONDS = 4, 2.0


def sample_audio(sample_rate: int, hop: int = 1) -> np.ndarray:
    """Eight seconds at a normal level, in several noises, as whole hops."""
    speech = builtin_speech("verify", sample_rate)
    samples = np.concatenate(
        [m.noisy for m in mixtures(speech, sample_rate, _CLIPS, _CLIP_SECONDS, 101, (2, 18), (-24, -22))]
    )
    return samples[: len(samples) // hop * hop]
