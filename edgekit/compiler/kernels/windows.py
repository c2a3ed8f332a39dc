"""The geometry of sliding windows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgekit.graph.model import Operator
from edgekit.graph.tensor import Tensor

_SAME = 0


@dataclass(frozen=True)
class Axis:
    """One axis of a convolution or a pool. With `same`, the input is padded so that no position is lost."""

    size: int
    window: int
    stride: int = 1
    dilation: int = 1
    same: bool = False

    def __post_init__(self) -> None:
        if min(self.window, self.stride, self.dilation) < 1:
            raise ValueError("a window, stride or dilation is not positive")

    @property
    def span(self) -> int:
        """The distance from a window's first tap to its last, both included."""
        return (self.window - 1) * self.dilation + 1

    @property
    def outputs(self) -> int:
        return (self.size - (1 if self.same else self.span)) // self.stride + 1

    @property
    def padding(self) -> tuple[int, int]:
        total = max((self.outputs - 1) * self.stride + self.span - self.size, 0)
        return total // 2, total - total // 2

    def taps(self) -> np.ndarray:
        """The position in the padded input of each [output][tap]."""
        return np.add.outer(np.arange(self.outputs) * self.stride, np.arange(self.window) * self.dilation)


def axes_of(op: Operator, x: Tensor, window: Sequence[int]) -> tuple[Axis, Axis]:
    """The height and width axes of a convolution or a pool."""
    options, same = op.options, op.options["padding"] == _SAME
    height, width = (
        Axis(size, taps, options[f"stride_{name}"], options.get(f"dilation_{name}_factor", 1), same)
        for name, size, taps in zip("hw", x.shape[1:3], window, strict=True)
    )
    return height, width


def windows(padded: np.ndarray, axes: tuple[Axis, Axis]) -> np.ndarray:
    """What each output reads, as [batch][y][x][tap][channel], from a padded input of [batch][y][x][channel]."""
    taken = padded[:, axes[0].taps()[:, None, :, None], axes[1].taps()[None, :, None, :]]
    return taken.reshape(*taken.shape[:3], -1, taken.shape[-1])
