"""The product of a single row of int8 with a matrix, four channels at a time.

With only one row, widening the weights would take as many instructions as multiplying them. So two channels share each
halfword, as 256 * high + low. One `smlad` takes the halfwords as they are, and another takes only their low bytes.
The difference of the two sums is 256 times the sum of the high channel.
"""

from functools import lru_cache

import numpy as np

from edgekit.compiler.ir.layers import Assembly, Generated
from edgekit.compiler.kernels.assembly.code import Access, Counter, Holds, Item, Seek, constant, listed, loop
from edgekit.compiler.kernels.assembly.dsp import requantize
from edgekit.compiler.kernels.assembly.dsp.tiles import BYTE_ORDER, Tile, load_words
from edgekit.compiler.kernels.assembly.function import SCALARS, assign, function, packed, words
from edgekit.compiler.kernels.assembly.shapes import ConvShape
from edgekit.compiler.kernels.weights import IntegerWeights, pad_axis

_SUMS = ("sum0", "sum1", "sum2", "sum3")
_WORDS = ("w0", "w1", "w2", "w3")
_TURN_GROUPS = 8


def suits(shape: ConvShape, weights: IntegerWeights) -> bool:
    """A halfword must hold both weights, and a register 256 times a sum."""
    is_one_row = (shape.product.planes, shape.product.rows, shape.input_size) == (
        1,
        1,
        1,
    ) and shape.product.channels > 2
    return is_one_row and weights.matrix.min() > -128 and (np.abs(weights.bias) + weights.bounds).max() < 2**23


def generate(shape: ConvShape, weights: IntegerWeights) -> Generated:
    """Each block is packed as its first sums, its weights, and the other parameters of each channel."""
    requantizer = shape.product.requantizer
    parameters = pad_axis(requantize.parameters(requantizer, weights)[0], 0, 4)
    blocks, biases = len(parameters) // 4, parameters[:, 0].copy()
    biases[1::2] = 256 * biases[1::2] + biases[::2]
    matrix = pad_axis(pad_axis(weights.matrix[0], 0, 4), 1, 4).astype(np.int16)
    shared = (256 * matrix[1::2] + matrix[::2]).reshape(blocks, 2, -1, 4)[..., BYTE_ORDER]
    by_group = np.ascontiguousarray(shared.swapaxes(1, 2), "<i2").view(np.int8)
    parts = [part.reshape(blocks, -1) for part in (words(biases), by_group, words(parameters[:, 1:]))]
    return Generated(_function(shape), packed(requantizer.header(weights), np.concatenate(parts, axis=1)))


@lru_cache(maxsize=1024)
def _function(shape: ConvShape) -> Assembly:
    product = shape.product
    tile = Tile(product, rows=1, groups=-(-product.depth // 4))
    whole, rest = divmod(product.channels, 4)
    counter = Counter([*constant("spare", whole), f"str spare, {tile.frame['channels']}"], [])
    items = [
        *tile.take_arguments(),
        *_copy_row(shape, tile),
        *loop(_block(tile, 0, 4), whole, counter, weights=4 * tile.channel_bytes),
        *(_block(tile, whole, rest) if rest else ()),
    ]
    registers = tile.registers | assign([*_SUMS, *_WORDS, "even", "odd"], SCALARS[2:])
    return function(shape.signature, registers, items, tile.frame.nbytes)


def _copy_row(shape: ConvShape, tile: Tile) -> list[Item]:
    """The output may overlap the input, so the row goes to the scratch first."""
    items: list[Item] = []
    for segment in shape.segments:
        source = shape.sources[segment.second]
        is_in_words = source.is_aligned and segment.step == 1 and segment.offset % 4 == segment.at % 4 == 0
        done = segment.count // 4 * 4 if is_in_words else 0
        items += [f"ldr source, {tile.frame[source.name]}", Holds("source")]
        for suffix, size, first, end in (("", 4, 0, done), ("b", 1, done, segment.count)):
            load = Access(f"ldr{suffix} word0", "source", segment.offset + first * segment.step)
            store = Access(f"str{suffix} word0", "im2col", segment.at + first)
            items += loop([load, store], (end - first) // size, "count", source=size * segment.step, im2col=size)
    return [*items, Seek("im2col", 0)]


def _block(tile: Tile, number: int, channels: int) -> list[Item]:
    requantizer, channel_step = tile.product.requantizer, tile.product.output_steps[2]
    start = requantizer.header_bytes + 4 * number * tile.channel_bytes

    def groups(numbers: range) -> list[Item]:
        steps: list[Item] = []
        for group in numbers:
            steps += [Access("ldr odd", "im2col", 4 * group), "sxtb16 even, odd", "sxtb16 odd, odd, ror #8"]
            steps.append(Access(f"ldm {listed(_WORDS)}", "weights", start + 16 + 16 * group))
            for k, w in enumerate(_WORDS):
                x, low, both = ("even", "odd")[k % 2], _SUMS[k // 2 * 2], _SUMS[k // 2 * 2 + 1]
                steps += [f"smlad {both}, {x}, {w}, {both}", f"sxtb16 {w}, {w}", f"smlad {low}, {x}, {w}, {low}"]
        return steps

    turns = tile.groups // _TURN_GROUPS
    items: list[Item] = [Access(f"ldm {listed(_SUMS)}", "weights", start)]
    items += loop(groups(range(_TURN_GROUPS)), turns, "spare", weights=16 * _TURN_GROUPS, im2col=4 * _TURN_GROUPS)
    items += groups(range(turns * _TURN_GROUPS, tile.groups))
    for low, both in (_SUMS[:2], _SUMS[2:]):
        items += [f"sub {both}, {both}, {low}", f"asr {both}, {both}, #8"]
    items += [f"ldm sp, {listed(tile.stacked)}", Holds("output")]
    names = requantize.parameter_names(requantizer)
    for channel, total in enumerate(_SUMS[:channels]):
        items.append(load_words(names, "weights", start + 16 + 16 * tile.groups + 4 * len(names) * channel))
        items += requantize.requantize(requantizer, total)
        items.append(Access(f"str{'bh'[requantizer.size - 1]} {total}", "output", channel * channel_step))
    return [*items, Seek("output", 4 * channel_step), "subs channels, #1", "strd channels, output, [sp]"]
