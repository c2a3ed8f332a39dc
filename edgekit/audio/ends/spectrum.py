"""A user's own network, which takes a spectrum and gives the enhanced one. The C is in runtime/ends/spectrum.h."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from edgekit.audio.c_stage import CMember, CStage, CStruct
from edgekit.audio.ends import Port


@dataclass(frozen=True)
class WholeSpectrum:
    """`input` and `output` name the network's ports. Each is one unnormalized frame, bins by (real, imaginary)."""

    input: str
    output: str
    version: Literal["spectrum-1"] = "spectrum-1"
    lookahead: ClassVar[int] = 0

    def inputs(self, bins: int) -> list[Port]:
        return [Port(self.input, 2 * bins, "noisy")]

    def outputs(self, bins: int) -> list[Port]:
        return [Port(self.output, 2 * bins, "enhanced")]

    def start(self, bins: int) -> "WholeSpectrum":
        """These ends keep no state, so one object serves every stream."""
        return self

    def in_c(self, bins: int) -> CStage:
        state = CStruct("ends_state", (CMember("unused", "these ends keep no state, but C has no empty structs"),))
        return CStage("runtime/ends/spectrum.h", state, {})

    def front(self, spectra: np.ndarray) -> dict[str, np.ndarray]:
        return {self.input: np.stack([spectra.real, spectra.imag], axis=-1).astype(np.float32)}

    def back(self, spectra: np.ndarray, outputs: Mapping[str, np.ndarray]) -> np.ndarray:
        pairs = outputs[self.output].reshape(*spectra.shape, 2)
        return pairs[..., 0] + 1j * pairs[..., 1]
