"""What the generators of both cores are told about a layer. Layers with equal shapes share one function."""

from dataclasses import dataclass

import numpy as np

from edgekit.compiler.ir.views import View
from edgekit.compiler.kernels.assembly.function import Signature, words
from edgekit.compiler.kernels.requantize import can_round_by_multiplying, fits_16_bits
from edgekit.compiler.kernels.segments import Segment
from edgekit.compiler.kernels.weights import IntegerWeights

HEADER_BYTES = 16
"""A layer's packed constants start with its zero point, its least output and its greatest. Any table follows.

A spare word keeps the vectors that come after them aligned to 16 bytes.
"""


@dataclass(frozen=True)
class Requantizer:
    """The steps that turn a layer's accumulators into outputs.

    An accumulator gets its bias, is multiplied by its multiplier, and is shifted by multiplying once more.
    """

    size: int
    """The bytes of an output."""
    has_table: bool
    has_clamp: bool
    rounds_once: bool
    shifts: bool
    """It is false where the multipliers can take in the shifts without losing a bit."""
    left_shift: int | None
    """For a factor of a half or more, which all channels share. This shift comes before the multiplier."""
    corrects_halves: bool
    """Whether a negative value must lose 1 before its shift, so that halves round away from zero."""
    fits_16_bits: bool
    """Whether an int8 output does so before it is saturated."""

    @classmethod
    def of(cls, weights: IntegerWeights) -> "Requantizer":
        size = weights.output.dtype.itemsize
        is_exact = weights.rounds_once or _hides_negatives(weights) or (size == 1 and can_round_by_multiplying(weights))
        left_shift = int(weights.shifts.max()) if weights.shifts.max() >= 0 else None
        return cls(
            size=size,
            has_table=weights.table is not None,
            has_clamp=size == 2 and (weights.low, weights.high) != (-(2**15), 2**15 - 1),
            rounds_once=weights.rounds_once,
            shifts=left_shift is None and not (weights.rounds_once and (weights.shifts >= -16).all()),
            left_shift=left_shift,
            corrects_halves=left_shift is None and not is_exact,
            fits_16_bits=size == 1 and fits_16_bits(weights),
        )

    @property
    def parameter_count(self) -> int:
        return 3 if self.shifts else 2

    @property
    def header_bytes(self) -> int:
        return HEADER_BYTES + 256 * self.has_table

    def header(self, weights: IntegerWeights) -> np.ndarray:
        """With a table, the zero point also makes the output an index from 0 to 255."""
        numbers = words([weights.output.zero_point + 128 * self.has_table, weights.low, weights.high, 0])
        return numbers if weights.table is None else np.append(numbers, weights.table.astype(np.int8))

    def parameters(self, weights: IntegerWeights) -> np.ndarray:
        """[group][channel][bias, multiplier, shift]. The shift is a multiplier too, with 31 fractional bits."""
        bits = np.maximum(-weights.shifts, 0)
        if not self.shifts:
            return np.stack([weights.bias, weights.multipliers >> bits], axis=-1)
        rounds_away = not (self.rounds_once or self.corrects_halves or _hides_negatives(weights))
        return np.stack([weights.bias, weights.multipliers, (1 << 31 - bits) + rounds_away], axis=-1)


def _hides_negatives(weights: IntegerWeights) -> bool:
    """After a ReLU, it does not matter how negative values are rounded."""
    return weights.low >= weights.output.zero_point


@dataclass(frozen=True)
class Product:
    """Rows of inputs times a matrix: what a convolution and a product of two tensors share. Steps are in bytes."""

    planes: int
    rows: int
    channels: int
    depth: int
    output_steps: tuple[int, int, int]
    """From one plane, one row and one channel to the next."""
    requantizer: Requantizer

    @classmethod
    def of(cls, output: View, depth: int, weights: IntegerWeights) -> "Product":
        """For an evenly spaced output of [plane][row][channel]."""
        planes, rows, channels = output.shape
        steps = output.steps()
        assert steps
        return cls(planes, rows, channels, depth, (steps[0], steps[1], steps[2]), Requantizer.of(weights))


@dataclass(frozen=True)
class Source:
    """One of the two inputs of a convolution."""

    name: str
    plane_step: int
    row_step: int
    is_aligned: bool = False
    """Whether its pointer and both steps are multiples of 4."""


@dataclass(frozen=True)
class ConvShape:
    product: Product
    input_size: int
    """The bytes of an element of the inputs."""
    sources: tuple[Source, ...]
    segments: tuple[Segment, ...]
    """The member `at` of each is the number of elements before it in the row."""
    is_grouped: bool
    """Whether each plane has weights of its own."""
    scratch: int

    @property
    def signature(self) -> Signature:
        p = self.product
        return Signature(
            f"conv_{p.channels}x{p.depth}",
            f"{p.planes} x {p.rows} rows of {p.depth} inputs, each times {p.channels} channels of weights.",
            ("packed", "first", "second", "output", "scratch"),
        )


@dataclass(frozen=True)
class MatmulShape:
    product: Product
    """A batch is a plane, and a column of the right matrix is a channel."""
    left: Source
    right: Source

    @property
    def signature(self) -> Signature:
        p = self.product
        return Signature(
            f"matmul_{p.rows}x{p.depth}x{p.channels}",
            f"{p.planes} products of a {p.rows} x {p.depth} matrix and a {p.depth} x {p.channels} matrix.",
            ("packed", "first", "second", "output", "scratch"),
        )


@dataclass(frozen=True)
class Axis:
    """One axis of the positions of a depthwise convolution. Steps are in bytes."""

    count: int
    input_step: int
    output_step: int


@dataclass(frozen=True)
class DepthwiseShape:
    lines: Axis
    rows: Axis
    channels: int
    taps: tuple[int, ...]
    """The offset of each from the first, in bytes."""
    is_aligned: bool
    """Whether every tap of every window starts at a multiple of 4."""
    requantizer: Requantizer

    @property
    def signature(self) -> Signature:
        return Signature(
            f"depthwise_{self.channels}x{len(self.taps)}",
            f"{self.lines.count} x {self.rows.count} windows of {len(self.taps)} taps, in {self.channels} channels.",
            ("packed", "input", "output"),
        )
