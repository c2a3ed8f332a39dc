"""A compressed spectrum goes in, and a complex mask comes out. templates/runtime/ends/complex_mask.h is the C."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from pydantic import PositiveFloat

from edgekit.audio.ends import CEnds, Tensors


@dataclass(frozen=True)
class ComplexMask:
    """Each magnitude, or `magnitude_floor` if that is more, is raised to the power `compression`."""

    compression: PositiveFloat
    magnitude_floor: PositiveFloat
    version: Literal["complex-mask-1"] = "complex-mask-1"
    lookahead: ClassVar[int] = 0

    def start(self, bins: int) -> "ComplexMask":
        """These ends keep no state, so they serve every stream themselves."""
        return self

    def in_c(self, bins: int) -> CEnds:
        defines = {"EK_COMPRESSION": self.compression, "EK_POWER_FLOOR": self.magnitude_floor**2}
        return CEnds("runtime/ends/complex_mask.h", 0, defines)

    def front(self, spectra: np.ndarray) -> dict[str, np.ndarray]:
        seen = spectra[:, :-1]
        features = seen * np.maximum(np.abs(seen), self.magnitude_floor) ** (self.compression - 1)
        return {"features_in": np.stack([features.real, features.imag], axis=-1)[:, None].astype(np.float32)}

    def back(self, spectra: np.ndarray, outputs: Tensors) -> np.ndarray:
        # Expanding the mask alone equals expanding the masked features, and leaves the tracker's gain out.
        mask = outputs["mask_out"][:, 0, :, 0] + 1j * outputs["mask_out"][:, 0, :, 1]
        return spectra * np.pad(mask * np.abs(mask) ** (1 / self.compression - 1), ((0, 0), (0, 1)))
