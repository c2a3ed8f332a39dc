"""Takes mains hum at 50 or 60 Hz out of STFT frames. templates/runtime/hum.h is the same in C.

A tone of known frequency puts a sum of two fixed patterns into the lowest bins: its cosine's and its sine's.
From one frame to the next, the two amounts turn by a known angle.
Hum keeps to that turning and other sound does not, so nothing is removed until the amounts have kept to it.
The level tracker needs this, since it would otherwise raise the hum far above what a network was trained on.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import PositiveFloat

from edgekit.audio.stft import Framing

_NEGLIGIBLE = 1e-3
"""A bin is left alone when a tone reaches it with less than this share of what it puts into its own bin."""


@dataclass(frozen=True)
class HumTuning:
    """Coherence is the share of a tone's recent power that kept to the turning."""

    frequencies_hz: tuple[PositiveFloat, ...] = (50.0, 60.0)
    mean_seconds: PositiveFloat = 0.25
    least_coherence: float = 0.55  # removal begins here
    full_coherence: float = 0.75  # and is complete here
    version: Literal[1] = 1  # bundles store this record, so what a version computes never changes


class HumRemover:
    """One stream. `patterns` is (tones, 2, floats) with orthonormal rows, and `turns` is (tones, 2, 2)."""

    def __init__(self, framing: Framing, tuning: HumTuning) -> None:
        self._tuning = tuning
        self._rate = float(1 - np.exp(-framing.hop / framing.sample_rate / tuning.mean_seconds))
        speeds = 2 * np.pi * np.array(tuning.frequencies_hz) / framing.sample_rate
        phases = speeds[:, None] * np.arange(framing.n_fft)
        spectra = np.fft.rfft(np.stack([np.cos(phases), np.sin(phases)], axis=1) * framing.window)
        reach = np.abs(spectra).max(axis=(0, 1))
        self.bins = int(np.flatnonzero(reach > _NEGLIGIBLE * reach.max())[-1]) + 1
        floats = np.ascontiguousarray(spectra[..., : self.bins]).view(float)
        orthonormal, mixing = np.linalg.qr(floats.swapaxes(1, 2))
        cosines, sines = np.cos(speeds * framing.hop), np.sin(speeds * framing.hop)
        rotations = np.array([[cosines, sines], [-sines, cosines]]).transpose(2, 0, 1)
        self.patterns = orthonormal.swapaxes(1, 2).astype(np.float32)
        self.turns = (mixing @ rotations @ np.linalg.inv(mixing)).astype(np.float32)
        self._means, self._powers = np.zeros((len(speeds), 2)), np.zeros(len(speeds))

    def defines(self) -> dict[str, int | float]:
        """What hum.h needs."""
        values = {"TONES": len(self.turns), "FLOATS": 2 * self.bins, "RATE": self._rate}
        values |= {"LEAST_COHERENCE": self._tuning.least_coherence, "FULL_COHERENCE": self._tuning.full_coherence}
        return {f"EK_HUM_{name}": value for name, value in values.items()}

    def remove(self, spectra: np.ndarray) -> np.ndarray:
        """Complex (frames, bins) spectra without the hum."""
        result = spectra.astype(np.complex64)
        low = result.view(np.float32)[:, : 2 * self.bins]
        amounts = np.einsum("tpf,nf->ntp", self.patterns, low)
        coherences = np.zeros(amounts.shape[:2])
        for frame, now in enumerate(amounts):
            expected = (self.turns @ self._means[..., None])[..., 0]
            self._means = expected + self._rate * (now - expected)
            self._powers += self._rate * ((now * now).sum(axis=1) - self._powers)
            coherences[frame] = (self._means * self._means).sum(axis=1) / (self._powers + 1e-20)
        shares = np.interp(coherences, (self._tuning.least_coherence, self._tuning.full_coherence), (0, 1))
        low -= np.einsum("tpf,ntp->nf", self.patterns, amounts * shares[..., None])
        return result
