"""Where a tensor's elements lie.

A view holds the position of every element in its buffer. Reshapes, slices and transposes are then NumPy's own
operations on those positions, and a kernel takes any view whose positions its loops can reach.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

ALIGNMENT = 16


def round_up(value: int, multiple: int = ALIGNMENT) -> int:
    return -(-value // multiple) * multiple


@dataclass(frozen=True, eq=False)
class Buffer:
    """Memory for one tensor."""

    space: Literal["arena", "state", "constant"]
    dtype: np.dtype
    shape: tuple[int, ...]
    port: str | None = None
    """The name of the model's input, output or state that it holds. The caller uses it, so it keeps its layout."""
    data: np.ndarray | None = None
    """The values of a constant, flattened."""

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def view(self, shape: Sequence[int] | None = None) -> "View":
        """All of its elements in order."""
        return View(self, np.arange(self.size, dtype=np.int32).reshape(self.shape if shape is None else shape))


@dataclass(frozen=True, eq=False)
class View:
    """A tensor whose elements lie somewhere in one buffer."""

    buffer: Buffer
    index: np.ndarray
    """It has the tensor's shape, and gives each element's position in the buffer."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.index.shape

    @property
    def itemsize(self) -> int:
        return self.buffer.dtype.itemsize

    @property
    def start(self) -> int:
        """The first element's offset in bytes."""
        return int(self.index.flat[0]) * self.itemsize

    def at(self, index: np.ndarray) -> "View":
        """Other elements of the same buffer."""
        return View(self.buffer, np.asarray(index))

    def reshape(self, *shape: int) -> "View":
        return self.at(self.index.reshape(shape))

    def steps(self) -> list[int] | None:
        """The stride of each axis in bytes, or None if some axis is not evenly spaced.

        A last axis of one element counts as contiguous.
        """
        steps, rest = [], self.index
        for _ in self.shape:
            step = int(rest[1].flat[0] - rest[0].flat[0]) if len(rest) > 1 else int(rest.ndim == 1)
            if (np.diff(rest, axis=0) != step).any():
                return None
            steps.append(step * self.itemsize)
            rest = rest[0]
        return steps

    def is_contiguous(self) -> bool:
        return bool((np.diff(self.index.ravel()) == 1).all())

    def is_whole(self) -> bool:
        """Whether it has every element of its buffer once."""
        return self.index.size == self.buffer.size and bool(np.bincount(self.index.ravel()).max() == 1)


def constant(data: np.ndarray) -> View:
    return Buffer("constant", data.dtype, data.shape, data=data.ravel()).view()


def new_buffer(dtype: np.dtype, shape: Sequence[int]) -> View:
    """The view of a new buffer in the arena."""
    return Buffer("arena", dtype, tuple(map(int, shape))).view()


def loops(*views: View) -> list[tuple[int, ...]] | None:
    """The fewest nested loops that walk these views together, or None if no loops can.

    The innermost loop comes first. Each is its count, followed by its stride in each view, in bytes.
    """
    rest = np.stack([view.index.ravel() * view.itemsize for view in views])
    nest: list[tuple[int, ...]] = []
    while rest.shape[1] > 1:
        moves = np.diff(rest)
        breaks = np.flatnonzero((moves != moves[:, :1]).any(axis=0))
        count = int(breaks[0]) + 1 if breaks.size else rest.shape[1]
        if rest.shape[1] % count:
            return None
        runs = rest.reshape(len(views), -1, count)
        if (np.diff(runs) != moves[:, :1, None]).any():
            return None
        nest.append((count, *moves[:, 0].tolist()))
        rest = runs[:, :, 0]
    return nest or [(1, *(view.itemsize for view in views))]
