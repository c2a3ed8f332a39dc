"""The ends: the float stages between a spectrum and a network, and between the network and the enhanced spectrum.

Each kind is a record that a bundle stores, with a `version`. Verify rebuilds a bundle's float reference from it.
So what a version computes never changes. Another computation gets a new version, and a new module beside these.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

Tensors = Mapping[str, np.ndarray]


class Ends(Protocol):
    """The ends of one stream, in NumPy. They carry their state from call to call."""

    def front(self, spectra: np.ndarray) -> dict[str, np.ndarray]:
        """Complex (frames, bins) to the network's signal inputs, each float32 (frames, *tensor shape)."""

    def back(self, spectra: np.ndarray, outputs: Tensors) -> np.ndarray:
        """Those frames without the level tracker's gain, and the signal outputs, to spectra `lookahead` frames late."""


@dataclass(frozen=True)
class CEnds:
    """The same stages in C: a header under templates/, and what the bundle defines before it includes it."""

    header: str
    state_floats: int
    defines: Mapping[str, int | float]
    tables: Tensors = field(default_factory=dict)
