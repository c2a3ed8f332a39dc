"""Requantization: from each channel's accumulator to its output. It follows every integer product."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgekit.compiler.ir import fixedpoint as fx
from edgekit.compiler.ir.layers import type_suffix
from edgekit.compiler.ir.records import Array, Flag, Int16, Int32, Kernel, Record
from edgekit.compiler.ir.views import View, round_up
from edgekit.compiler.kernels.weights import IntegerWeights, pad_axis

TILE_ROWS = 4
"""A tile is this many output positions, which are computed together."""


class Requantization(Record, c_type="ek_requantization"):
    channels: Array
    table: Array | None
    zero_point: Int16
    low: Int16
    high: Int16
    rounds_once: Flag
    in_fast_range: Flag

    @classmethod
    def of(cls, weights: IntegerWeights, channels: Array) -> "Requantization":
        return cls(
            channels=channels,
            table=None if weights.table is None else Array("table", weights.table.astype(np.int8)),
            zero_point=weights.output.zero_point,
            low=weights.low,
            high=weights.high,
            rounds_once=weights.rounds_once,
            in_fast_range=weights.in_fast_range,
        )


class Tile(Record, c_type="ek_tile"):
    rows: tuple[Int32, Int32, Int32, Int32]
    channels: Int32
    channel_step: Int32

    @classmethod
    def of(cls, output: View, steps: Sequence[int]) -> "Tile":
        """For an output of [plane][row][channel] with these strides."""
        step = steps[1]
        return cls(rows=(0, step, 2 * step, 3 * step), channels=output.shape[2], channel_step=steps[2])


def tile_sums_bytes(channels: int) -> int:
    """The scratch for a tile's accumulators. WebAssembly computes channels in pairs."""
    return 4 * TILE_ROWS * round_up(channels, 2)


def row_parameters(weights: IntegerWeights) -> Array:
    """For the kernels that go row by row: four biases, four multipliers, four shifts, and so on."""
    biases, multipliers = fx.wrap(weights.bias), weights.multipliers
    if weights.rounds_once:
        # The low half of such a multiplier is free, and holds the bits of the bias above 32.
        multipliers = multipliers | ((weights.bias - biases) >> 32 & 0xFFFF)
    channels = pad_axis(np.stack([biases, multipliers, weights.shifts], axis=-1), 1, 4)
    return Array("channels", channels.reshape(-1, 4, 3).transpose(0, 2, 1).astype(np.int32))


@dataclass(frozen=True)
class TileRequantizer:
    """The function of requantize_tile.h that suits a layer, and each channel's parameters in the form it takes."""

    kernel: Kernel
    parameters: Array

    @classmethod
    def of(cls, weights: IntegerWeights, output: View, steps: Sequence[int]) -> "TileRequantizer":
        multipliers, bits = weights.multipliers, -weights.shifts
        table = "" if weights.table is None else "_table"
        can_pack = _is_whole_words(output, steps)
        if can_pack and weights.rounds_once and (bits <= 16).all():
            clamp = "" if (weights.low, weights.high) == (-(2**15), 2**15 - 1) else "_clamp"
            name, columns = f"packed_s16{clamp}", [multipliers >> bits]
        elif can_pack and weights.output.dtype == np.int8 and can_round_by_multiplying(weights):
            name, columns = f"packed_s8{table}", [multipliers, (1 << 31 - bits) + 1]
        else:
            rounding = "_once" if weights.rounds_once else ""
            name, columns = f"strided_{type_suffix(weights.output.dtype)}{table}{rounding}", [multipliers, -bits]
        parameters = np.stack([weights.bias, *columns], axis=-1).astype(np.int32)
        return cls(Kernel(f"ek_requantize_{name}"), Array("channels", parameters))


def _is_whole_words(output: View, steps: Sequence[int]) -> bool:
    """Whether the channels of each row are contiguous, a multiple of four, and start at an aligned word."""
    return steps[2] == output.itemsize and not any(n % 4 for n in (output.shape[2], output.start, *steps[:2]))


def can_round_by_multiplying(weights: IntegerWeights) -> bool:
    """Whether one multiply can be the rounding shift of an int8 layer. docs/compiler.md explains it.

    A value is multiplied by (2 ** (31 - bits) + 1) / 2 ** 31 in place of being shifted by `bits`.
    That is exact for values below 2 ** (31 - bits), and need be exact only until the output saturates.
    """
    bits = -weights.shifts
    unsaturated = (129 + abs(weights.output.zero_point)) << bits
    return bool(((np.minimum(_largest_before_shift(weights), unsaturated) < 1 << 31 - bits) & (bits >= 2)).all())


def fits_16_bits(weights: IntegerWeights) -> bool:
    """Whether every output does so before it is saturated, with room for any zero point."""
    return bool((_largest_before_shift(weights) >> -weights.shifts < 2**15 - 2**9).all())


def _largest_before_shift(weights: IntegerWeights) -> np.ndarray:
    return fx.doubling_high_mul(np.abs(weights.bias) + weights.bounds, weights.multipliers) + 1
