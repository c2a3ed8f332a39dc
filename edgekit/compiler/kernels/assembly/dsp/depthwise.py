"""Depthwise convolution. A block of four channels stays in registers through all taps of its window.

Each block is packed as its biases, its weights as int16 from the last tap to the first, and its other parameters.
"""

from functools import lru_cache

import numpy as np

from edgekit.compiler.ir.layers import Assembly, Generated
from edgekit.compiler.kernels.assembly.code import Access, Frame, Item, listed, loop
from edgekit.compiler.kernels.assembly.dsp import requantize
from edgekit.compiler.kernels.assembly.dsp.tiles import BYTE_ORDER, load_words
from edgekit.compiler.kernels.assembly.function import SCALARS, assign, function, packed, words
from edgekit.compiler.kernels.assembly.shapes import DepthwiseShape
from edgekit.compiler.kernels.weights import IntegerWeights, pad_axis

_SUMS = ("sum0", "sum1", "sum2", "sum3")
_REGISTERS = {
    **assign(["weights", "input", "output", "zero_point", "blocks", *_SUMS, "x0", "x1", "w0", "w1"], SCALARS),
    **assign(["multiplier", "shift", "low", "high"], SCALARS[-4:]),
    "table": SCALARS[-1],
}


def generate(shape: DepthwiseShape, weights: IntegerWeights) -> Generated:
    blocks = -(-shape.channels // 4)
    matrix = pad_axis(weights.matrix[0], 0, 4).reshape(blocks, 4, -1)[:, _order(shape), ::-1]
    parameters = pad_axis(requantize.parameters(shape.requantizer, weights)[0], 0, 4).reshape(blocks, 4, -1)
    by_tap = np.ascontiguousarray(matrix.swapaxes(1, 2), "<i2").view(np.int8)
    parts = [part.reshape(blocks, -1) for part in (words(parameters[..., 0]), by_tap, words(parameters[..., 1:]))]
    return Generated(_function(shape), packed(shape.requantizer.header(weights), np.concatenate(parts, axis=1)))


def _order(shape: DepthwiseShape) -> tuple[int, ...]:
    """The channels in the four halves of two registers."""
    return BYTE_ORDER if shape.requantizer.size == 1 else (0, 1, 2, 3)


def _block_bytes(shape: DepthwiseShape) -> int:
    return 8 * len(shape.taps) + 16 * shape.requantizer.parameter_count


@lru_cache(maxsize=1024)
def _function(shape: DepthwiseShape) -> Assembly:
    size, rows, lines = shape.requantizer.size, shape.rows, shape.lines
    _, *stacked = requantize.header_names(shape.requantizer)
    frame = Frame(*stacked, "rows", "lines")
    whole, rest = divmod(shape.channels, 4)
    window = loop(_block(shape, 0, 4), whole, "blocks", weights=_block_bytes(shape), input=4 * size, output=4 * size)
    window += _block(shape, whole, rest) if rest else []
    line = loop(
        window, rows.count, frame.counter("rows", rows.count, "x0"), input=rows.input_step, output=rows.output_step
    )
    counter = frame.counter("lines", lines.count, "x0")
    items: list[Item] = [requantize.from_header("zero_point", "zero_point", "weights")]
    for name in stacked:
        items += [requantize.from_header(name, "x0", "weights"), f"str x0, {frame[name]}"]
    items += loop(line, lines.count, counter, input=lines.input_step, output=lines.output_step)
    return function(shape.signature, _REGISTERS, items, frame.nbytes)


def _block(shape: DepthwiseShape, number: int, channels: int) -> list[Item]:
    requantizer, size = shape.requantizer, shape.requantizer.size
    position, offset = requantizer.header_bytes + number * _block_bytes(shape), 4 * number * size
    is_in_words = shape.is_aligned and channels == 4
    items: list[Item] = [Access(f"ldm {listed(_SUMS)}", "weights", position)]
    position += 16
    for tap in reversed(shape.taps):
        items.append(Access("ldrd w0, w1", "weights", position))
        position += 8
        if is_in_words and size == 1:
            items += [Access("ldr x1", "input", tap + offset), "sxtb16 x0, x1", "sxtb16 x1, x1, ror #8"]
        elif is_in_words:
            items.append(Access("ldrd x0, x1", "input", tap + offset))
        for place, channel in enumerate(_order(shape)):
            pair, half, total = place // 2, "bt"[place % 2], _SUMS[channel]
            if is_in_words:
                items.append(f"smla{half}{half} {total}, x{pair}, w{pair}, {total}")
            elif channel < channels:
                items.append(Access(f"ldrs{'bh'[size - 1]} x0", "input", tap + offset + channel * size))
                items.append(f"smlab{half} {total}, x0, w{pair}, {total}")
    items += ["ldr table, [sp]"] * requantizer.has_table + ["ldrd low, high, [sp]"] * requantizer.has_clamp
    names = requantize.parameter_names(requantizer)
    for channel, total in enumerate(_SUMS[:channels]):
        items.append(load_words(names, "weights", position + 4 * len(names) * channel))
        items += requantize.requantize(requantizer, total)
        items.append(Access(f"str{'bh'[size - 1]} {total}", "output", offset + channel * size))
    return items
