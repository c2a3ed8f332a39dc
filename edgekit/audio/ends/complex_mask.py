"""A compressed spectrum goes in, and a complex mask comes out. templates/runtime/ends/complex_mask.h is the C."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from pydantic import PositiveFloat

from edgekit.audio.c_stage import CMember, CStage, CStruct
from edgekit.audio.ends import Port


@dataclass(frozen=True)
class ComplexMask:
    """Each magnitude, or `magnitude_floor` if that is more, is raised to the power `compression`."""

    compression: PositiveFloat
    magnitude_floor: PositiveFloat
    version: Literal["complex-mask-1"] = "complex-mask-1"
    lookahead: ClassVar[int] = 0

    def inputs(self, bins: int) -> list[Port]:
        return [Port("features_in", 2 * (bins - 1), "features")]

    def outputs(self, bins: int) -> list[Port]:
        return [Port("mask_out", 2 * (bins - 1), "mask")]

    def start(self, bins: int) -> "ComplexMask":
        """These ends keep no state, so one object serves every stream."""
        return self

    def in_c(self, bins: int) -> CStage:
        state = CStruct("ends_state", (CMember("unused", "these ends keep no state, but C has no empty structs"),))
        defines = {"EK_COMPRESSION": self.compression, "EK_POWER_FLOOR": self.magnitude_floor**2}
        return CStage("runtime/ends/complex_mask.h", state, defines)

    def front(self, spectra: np.ndarray) -> dict[str, np.ndarray]:
        below_nyquist = spectra[:, :-1]
        features = below_nyquist * np.maximum(np.abs(below_nyquist), self.magnitude_floor) ** (self.compression - 1)
        return {"features_in": np.stack([features.real, features.imag], axis=-1)[:, None].astype(np.float32)}

    def back(self, spectra: np.ndarray, outputs: Mapping[str, np.ndarray]) -> np.ndarray:
        # Expanding the mask alone equals expanding the masked features, and leaves the tracker's gain out.
        mask = outputs["mask_out"][:, 0, :, 0] + 1j * outputs["mask_out"][:, 0, :, 1]
        return spectra * np.pad(mask * np.abs(mask) ** (1 / self.compression - 1), ((0, 0), (0, 1)))
