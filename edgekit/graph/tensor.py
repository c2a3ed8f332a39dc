"""The one record of a tensor, which the compiler, the runners and the manifest all use."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

Values = dict[str, np.ndarray]
"""Arrays by the name of their tensor."""
Sequences = Sequence[Mapping[str, np.ndarray]]
"""Separate streams: for each, the signal inputs by name, with frames along the first axis."""


@dataclass(frozen=True, eq=False)
class Tensor:
    """An integer tensor stores a real value as `real = scale * (stored - zero_point)`."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype
    scales: tuple[float, ...] = ()
    """Empty for a tensor that is not quantized. Weights may have a scale for each channel."""
    zero_points: tuple[int, ...] = ()
    axis: int = 0
    """The axis of the channels, where there are several scales."""
    data: np.ndarray | None = None
    """The stored values of a constant."""
    initial: np.ndarray | None = None
    """The first stored values of a state that does not start at its zero point."""
    is_variable: bool = False
    """Whether it is the state of a fused LSTM or SVDF, which updates it in place."""
    position: int | None = None
    """The place among the model's inputs, or among its outputs. It is None for an inner tensor."""

    @property
    def scale(self) -> float:
        return self.scales[0] if self.scales else 1.0

    @property
    def zero_point(self) -> int:
        return self.zero_points[0] if self.zero_points else 0

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def is_float(self) -> bool:
        return self.dtype.kind == "f"

    @property
    def storage(self) -> tuple[tuple[int, ...], np.dtype, float, int]:
        """Two tensors with equal storage give the same meaning to the same bytes."""
        return self.shape, self.dtype, self.scale, self.zero_point

    def fits(self, shape: Sequence[int]) -> bool:
        """Whether this shape is the tensor's own, but for axes of size one."""
        return [size for size in shape if size != 1] == [size for size in self.shape if size != 1]

    def start_value(self) -> np.ndarray:
        """What a state stores at the start of a stream."""
        return np.full(self.shape, self.zero_point, self.dtype) if self.initial is None else self.initial.copy()

    def quantize(self, real: np.ndarray) -> np.ndarray:
        """The stored values that are nearest to these real ones."""
        if self.is_float:
            return np.asarray(real, self.dtype)
        limits = np.iinfo(self.dtype)
        steps = np.rint(np.asarray(real) / self.scale) + self.zero_point
        return steps.astype(float).clip(limits.min, limits.max).astype(self.dtype)

    def dequantize(self, stored: np.ndarray) -> np.ndarray:
        """The real values that these stored ones stand for."""
        return (np.asarray(stored, np.float32) - self.zero_point) * np.float32(self.scale)

    def real_data(self) -> np.ndarray:
        """The real values of a constant."""
        assert self.data is not None
        if not self.scales:
            return self.data
        along_channels = [-1 if axis == self.axis else 1 for axis in range(self.data.ndim)]
        steps = self.data.astype(float) - self.zero_point
        return (steps * np.reshape(self.scales, along_channels)).astype(np.float32)
