"""Depthwise convolution. A block of neighbouring channels stays in registers through all taps of its window.

Two products of int8 fit 16 bits, so the taps go in pairs, and only a pair's sum is widened to 32 bits.
Each block is packed as its weights, tap by tap, and then the parameters of each of its accumulators.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from edgekit.compiler.ir.layers import Assembly, Generated
from edgekit.compiler.kernels.assembly.code import (
    Access,
    Item,
    Step,
    constant,
    first_lanes,
    loop,
    low_overhead_loop,
)
from edgekit.compiler.kernels.assembly.function import VECTORS, assign, function, packed
from edgekit.compiler.kernels.assembly.helium import requantize
from edgekit.compiler.kernels.assembly.schedule import schedule
from edgekit.compiler.kernels.assembly.shapes import DepthwiseShape
from edgekit.compiler.kernels.weights import IntegerWeights, pad_axis

_SUMS = ("sum0", "sum1", "sum2", "sum3")
"""With n accumulators, the one numbered k has the channels k, k + n, k + 2n and k + 3n of its block."""
_SPARES = ("x", "w", "even", "odd")
_REGISTERS = {
    **assign(["weights", "input", "output", "spare", "half", "rows", "lines"], [f"r{k}" for k in range(7)]),
    **requantize.scalar_registers("r7", "r12"),
    **assign([*_SPARES, *_SUMS], VECTORS),
    **{"parameter": "q0", "other_x": "q6", "other_w": "q7"},
}


def generate(shape: DepthwiseShape, weights: IntegerWeights) -> Generated:
    matrix, parameters = weights.matrix[0], shape.requantizer.parameters(weights)[0]
    pair_sums = np.abs(pad_axis(matrix, 1, 2).astype(int)).reshape(len(matrix), -1, 2).sum(axis=2)
    in_pairs = shape.requantizer.size == 1 and bool(pair_sums.max() < 256)
    cut = _wide_blocks(shape, in_pairs) * 16
    parts = [shape.requantizer.header(weights)]
    for lanes, channels in ((16, slice(cut)), (8, slice(cut, None))):
        if len(matrix[channels]):
            by_tap = pad_axis(matrix[channels], 0, lanes).reshape(-1, lanes, len(shape.taps)).swapaxes(1, 2)
            by_sum = pad_axis(parameters[channels], 0, lanes).reshape(len(by_tap), 4, lanes // 4, -1).swapaxes(1, 2)
            blocks = (by_tap, requantize.pack_parameters(by_sum))
            parts.append(np.concatenate([part.reshape(len(by_tap), -1) for part in blocks], axis=1))
    return Generated(_function(shape, in_pairs), packed(*parts))


def _wide_blocks(shape: DepthwiseShape, in_pairs: bool) -> int:
    """The blocks of 16 channels. Those of 8 follow."""
    return shape.channels // 16 if in_pairs else 0


@lru_cache(maxsize=1024)
def _function(shape: DepthwiseShape, in_pairs: bool) -> Assembly:
    requantizer, size = shape.requantizer, shape.requantizer.size
    wide = _wide_blocks(shape, in_pairs)
    narrow, rest = divmod(shape.channels - 16 * wide, 8)
    position, channel = requantizer.header_bytes, 0
    window: list[Item] = []
    for lanes, count, used in ((16, wide, 16), (8, narrow, 8), (8, int(rest > 0), rest)):
        if count:
            block = _Block(shape, lanes, used, position, channel * size)
            body = schedule(
                _REGISTERS, block.steps(in_pairs), is_hot=count * shape.lines.count * shape.rows.count >= 256
            )
            window += low_overhead_loop(body, count, weights=block.nbytes, input=lanes * size, output=lanes * size)
            position, channel = position + count * block.nbytes, channel + count * lanes
    rows, lines = shape.rows, shape.lines
    if max(wide, narrow) > 1:
        line = loop(window, rows.count, "rows", input=rows.input_step, output=rows.output_step)
    else:
        line = low_overhead_loop(window, rows.count, input=rows.input_step, output=rows.output_step)
    items = [
        *requantize.load_header(requantizer),
        *(constant("half", 2**15) if in_pairs else ()),
        *(first_lanes(rest, 16) if rest else ()),
        *loop(line, lines.count, "lines", input=lines.input_step, output=lines.output_step),
    ]
    return function(shape.signature, _REGISTERS, items)


class _Block:
    """`used` of its lanes are channels. `start` is its position in the weights, and `offset` in a row of channels."""

    def __init__(self, shape: DepthwiseShape, lanes: int, used: int, start: int, offset: int) -> None:
        self._shape, self._lanes, self._start, self._offset = shape, lanes, start, offset
        self._is_partial = used < lanes
        self._sums = _SUMS[: lanes // 4]
        self._parameter_bytes = 16 * shape.requantizer.parameter_count
        self.nbytes = lanes * len(shape.taps) + len(self._sums) * self._parameter_bytes

    def steps(self, in_pairs: bool) -> list[Step]:
        taps = range(len(self._shape.taps))
        first = self._start + self._lanes * len(taps)
        positions = [first + k * self._parameter_bytes for k in range(len(self._sums))]
        steps: list[Step] = [
            Access(f"vldrw.32 {x}", "weights", at) for x, at in zip(self._sums, positions, strict=True)
        ]
        for tap in taps[:: 2 if in_pairs else 1]:
            if not in_pairs:
                steps += self._one_tap(tap)
            else:
                steps += (self._pair_of_16 if self._lanes == 16 else self._pair_of_8)(taps[tap : tap + 2])
        for x, position, spare in zip(self._sums, positions, _SPARES, strict=False):
            steps += requantize.scale(self._shape.requantizer, [x], position, spare)
        return steps + self._store()

    def _load(self, tap: int, x: str, w: str = "") -> list[Step]:
        """One tap's inputs, and its weights if a register is named for them."""
        if self._lanes == 16:
            inputs, weights = "vldrw.32" if self._shape.is_aligned else "vldrb.8", "vldrw.32"
        else:
            inputs, weights = "vldrb.s16" if self._shape.requantizer.size == 1 else "vldrh.16", "vldrb.s16"
        load = Access(f"{inputs} {x}", "input", self._shape.taps[tap] + self._offset, is_predicated=self._is_partial)
        return [load, *[Access(f"{weights} {w}", "weights", self._start + tap * self._lanes)] * bool(w)]

    def _pair_of_16(self, taps: Sequence[int]) -> list[Step]:
        """The second tap's inputs are loaded twice, since no register is left for its first product."""
        steps = [*self._load(taps[0], "x", "w"), "vmullb.s8 even, x, w", "vmullt.s8 odd, x, w"]
        if len(taps) == 2:
            steps += [*self._load(taps[1], "x", "w"), "vmullb.s8 x, x, w", "vadd.i16 even, even, x"]
            steps += [*self._load(taps[1], "x"), "vmullt.s8 w, x, w", "vadd.i16 odd, odd, w"]
        return steps + _widen("even", "sum0", "sum2") + _widen("odd", "sum1", "sum3")

    def _pair_of_8(self, taps: Sequence[int]) -> list[Step]:
        total = ("even", "odd")[taps[0] // 2 % 2]
        steps = [*self._load(taps[0], "x", "w"), f"vmul.i16 {total}, x, w"]
        if len(taps) == 2:
            steps += [*self._load(taps[1], "other_x", "other_w"), "vmul.i16 other_x, other_x, other_w"]
            steps.append(f"vadd.i16 {total}, {total}, other_x")
        return steps + _widen(total, "sum0", "sum1")

    def _one_tap(self, tap: int) -> list[Step]:
        x, w = (("x", "w"), ("other_x", "other_w"))[tap % 2]
        products = [f"vmullb.s16 even, {x}, {w}", f"vmullt.s16 odd, {x}, {w}"]
        return [*self._load(tap, x, w), *products, "vadd.i32 sum0, sum0, even", "vadd.i32 sum1, sum1, odd"]

    def _store(self) -> list[Step]:
        requantizer = self._shape.requantizer
        saturate, result = "vqmovun" if requantizer.has_table else "vqmovn", "odd" if requantizer.has_table else "sum0"
        if self._lanes == 16:
            steps = requantize.to_halfwords(requantizer, "sum0", "sum2")
            steps += requantize.to_halfwords(requantizer, "sum1", "sum3")
            steps += [f"{saturate}b.s16 sum0, sum0", f"{saturate}t.s16 sum0, sum1"]
            steps += ["vldrb.u8 odd, [table, sum0]"] * requantizer.has_table
            return [*steps, Access(f"vstrb.8 {result}", "output", self._offset)]
        steps = requantize.to_halfwords(requantizer, "sum0", "sum1")
        steps += [f"{saturate}b.s16 sum0, sum0"] * (requantizer.size == 1)
        steps += ["vmovlb.u8 sum0, sum0", "vldrb.u16 odd, [table, sum0]"] * requantizer.has_table
        store = f"vstr{'bh'[requantizer.size - 1]}.16 {result}"
        return [*steps, Access(store, "output", self._offset, is_predicated=self._is_partial)]


def _widen(halfwords: str, low: str, high: str) -> list[Step]:
    """Adds the two halves of each word to two accumulators. The doubled high half of a product with 2^15 is a shift."""
    return [
        f"vqdmlah.s32 {high}, {halfwords}, half",
        f"vmovlb.s16 {halfwords}, {halfwords}",
        f"vadd.i32 {low}, {low}, {halfwords}",
    ]
