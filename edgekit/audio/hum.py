"""Takes mains hum at 50 or 60 Hz out of STFT frames. templates/runtime/hum.h is the same in C.

A tone of known frequency adds two fixed patterns to the lowest bins: the spectra of its cosine and of its sine.
Their two amplitudes form a phasor, which rotates by a known angle from one frame to the next.
Hum follows that rotation and other sound does not, so nothing is removed until the phasor has followed it for a while.
The level tracker needs this stage, since it would otherwise raise the hum far above what a network was trained on.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import PositiveFloat

from edgekit.audio.c_stage import CMember, CStage, CStruct
from edgekit.audio.stft import Framing

_NEGLIGIBLE = 1e-3
"""A bin is left alone when a tone's leakage into it is less than this share of the tone's peak."""


@dataclass(frozen=True)
class HumTuning:
    """Coherence is the share of a tone's recent power that followed the expected rotation."""

    frequencies_hz: tuple[PositiveFloat, ...] = (50.0, 60.0)
    mean_seconds: PositiveFloat = 0.25
    least_coherence: float = 0.55  # removal begins here
    full_coherence: float = 0.75  # and is complete here
    version: Literal[1] = 1  # bundles store this record, so what a version computes never changes


class HumRemover:
    """Removes hum from one stream.

    `patterns` has shape (tones, 2, floats), with orthonormal rows.
    `rotations` has shape (tones, 2, 2), and advances each tone's phasor by one frame.
    """

    def __init__(self, framing: Framing, tuning: HumTuning) -> None:
        self._tuning = tuning
        self._rate = float(1 - np.exp(-framing.hop / framing.sample_rate / tuning.mean_seconds))
        speeds = 2 * np.pi * np.array(tuning.frequencies_hz) / framing.sample_rate
        phases = speeds[:, None] * np.arange(framing.n_fft)
        spectra = np.fft.rfft(np.stack([np.cos(phases), np.sin(phases)], axis=1) * framing.analysis_window)
        peaks = np.abs(spectra).max(axis=(0, 1))
        self.bins = int(np.flatnonzero(peaks > _NEGLIGIBLE * peaks.max())[-1]) + 1
        floats = np.ascontiguousarray(spectra[..., : self.bins]).view(float)
        orthonormal, mixing = np.linalg.qr(floats.swapaxes(1, 2))
        cosines, sines = np.cos(speeds * framing.hop), np.sin(speeds * framing.hop)
        rotations = np.array([[cosines, sines], [-sines, cosines]]).transpose(2, 0, 1)
        self.patterns = orthonormal.swapaxes(1, 2).astype(np.float32)
        self.rotations = (mixing @ rotations @ np.linalg.inv(mixing)).astype(np.float32)
        self._means, self._powers = np.zeros((len(speeds), 2)), np.zeros(len(speeds))

    def in_c(self, lookahead: int) -> CStage:
        """`lookahead` is the frames by which the back end delays the spectrum."""
        tones = len(self.rotations)
        state = (
            CMember("means", "running mean of each tone's phasor", (2 * tones,)),
            CMember("powers", "running mean of each tone's power", (tones,)),
            CMember("removed", "the phasors that were subtracted, newest frame first", (lookahead + 1, 2 * tones)),
        )
        defines = {
            "EK_HUM_TONES": tones,
            "EK_HUM_FLOATS": 2 * self.bins,
            "EK_HUM_RATE": self._rate,
            "EK_HUM_LEAST_COHERENCE": self._tuning.least_coherence,
            "EK_HUM_FULL_COHERENCE": self._tuning.full_coherence,
        }
        tables = {"ek_hum_patterns": self.patterns, "ek_hum_rotations": self.rotations}
        return CStage("runtime/hum.h", CStruct("hum_state", state), defines, tables)

    def remove(self, spectra: np.ndarray) -> np.ndarray:
        """Gives the complex (frames, bins) spectra without the hum."""
        result = spectra.astype(np.complex64)
        low = result.view(np.float32)[:, : 2 * self.bins]
        phasors = np.einsum("tpf,nf->ntp", self.patterns, low)
        coherences = np.zeros(phasors.shape[:2])
        for frame, now in enumerate(phasors):
            expected = (self.rotations @ self._means[..., None])[..., 0]
            self._means = expected + self._rate * (now - expected)
            self._powers += self._rate * ((now * now).sum(axis=1) - self._powers)
            coherences[frame] = (self._means * self._means).sum(axis=1) / (self._powers + 1e-20)
        shares = np.interp(coherences, (self._tuning.least_coherence, self._tuning.full_coherence), (0, 1))
        low -= np.einsum("tpf,ntp->nf", self.patterns, phasors * shares[..., None])
        return result
