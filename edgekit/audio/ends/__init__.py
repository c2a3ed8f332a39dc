"""The front end and the back end: the float stages on either side of a network.

The front end turns a spectrum into the network's inputs. The back end applies the network's outputs to the spectrum.
Each kind of ends is a record that a bundle stores, and verify rebuilds the bundle's float reference from it.
So what a `version` computes never changes. A different computation gets a new version, in a new module beside these.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from edgekit.audio.c_stage import CStage


@dataclass(frozen=True)
class Port:
    """An input or output that the ends need the network to have.

    `tensor` is its name in the network, and `size` its number of values in one frame.
    `member` is its name in the `ek_inputs` or `ek_outputs` struct of the ends' C header.
    """

    tensor: str
    size: int
    member: str


class EndsStream(Protocol):
    """The ends of one stream, in NumPy. They carry their state from call to call."""

    def front(self, spectra: np.ndarray) -> dict[str, np.ndarray]:
        """Turns complex (frames, bins) spectra into the network's inputs by name, each float32 (frames, *shape)."""

    def back(self, spectra: np.ndarray, outputs: Mapping[str, np.ndarray]) -> np.ndarray:
        """Applies the network's outputs to the same spectra. The result is `lookahead` frames late.

        The level tracker's gain is in the spectra that `front` gets, but not in these.
        """


class Ends(Protocol):
    """What every kind of ends provides. `bins` is the number of bins in a spectrum, with the Nyquist bin."""

    @property
    def lookahead(self) -> int:
        """The frames by which the back end delays the spectrum."""

    def inputs(self, bins: int) -> list[Port]:
        """The network's inputs, which the front end writes."""

    def outputs(self, bins: int) -> list[Port]:
        """The network's outputs, which the back end reads."""

    def start(self, bins: int) -> EndsStream:
        """The NumPy version, at the start of a stream."""

    def in_c(self, bins: int) -> CStage:
        """The C version."""
