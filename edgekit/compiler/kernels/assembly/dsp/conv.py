"""Convolutions and dense layers: for each plane, widen a tile of rows into the im2col and multiply it."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from edgekit.compiler.ir.layers import Assembly, Generated
from edgekit.compiler.kernels.assembly.code import Access, Holds, Item, Seek, listed, loop
from edgekit.compiler.kernels.assembly.dsp import requantize, single_row
from edgekit.compiler.kernels.assembly.dsp.tiles import BYTE_ORDER, TILE_ROWS, WORDS, Tile, tiles_of_plane
from edgekit.compiler.kernels.assembly.function import function, packed, words
from edgekit.compiler.kernels.assembly.shapes import ConvShape
from edgekit.compiler.kernels.segments import Segment
from edgekit.compiler.kernels.weights import IntegerWeights, pad_axis


def generate(shape: ConvShape, weights: IntegerWeights) -> Generated | None:
    """Gives None if the scratch cannot hold even one row of int16."""
    if single_row.suits(shape, weights):
        return single_row.generate(shape, weights)
    product, requantizer = shape.product, shape.product.requantizer
    groups = pad_axis(weights.matrix, 2, 4).reshape(*weights.bias.shape, -1, 4)
    rows = min(product.rows, TILE_ROWS, shape.scratch // (8 * groups.shape[2]))
    if not rows:
        return None
    if shape.input_size == 2:
        groups = groups[..., BYTE_ORDER]  # The inputs then keep their order.
    skips, groups = _without_zeros(groups)
    parameters = requantize.parameters(requantizer, weights)
    channels = [
        words(skips),
        words(parameters[..., :1]),
        groups.reshape(*skips.shape[:2], -1),
        words(parameters[..., 1:]),
    ]
    tile = Tile(product, rows, groups.shape[2], is_banded=skips.size > 0)
    return Generated(_function(shape, tile), packed(requantizer.header(weights), np.concatenate(channels, axis=2)))


def _without_zeros(groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cuts each channel of a banded matrix, such as a filter bank, to a window of one width that holds its weights.

    Also gives each channel's distance in groups from the end of the window before it, or nothing if the band is wide.
    """
    count, is_used = groups.shape[2], np.count_nonzero(groups, axis=3) > 0
    first = is_used.argmax(axis=2)
    width = int(np.where(is_used.any(axis=2), count - is_used[..., ::-1].argmax(axis=2) - first, 1).max())
    if width == count:
        return np.zeros((*first.shape, 0), int), groups
    first = np.minimum(first, count - width)
    skips = np.diff(first, axis=1, prepend=-width) - width
    return skips[..., None], np.take_along_axis(groups, (first[..., None] + np.arange(width))[..., None], axis=2)


@lru_cache(maxsize=1024)
def _function(shape: ConvShape, tile: Tile) -> Assembly:
    product = shape.product
    plane = tiles_of_plane(tile, shape.sources, lambda part: _load_tile(shape, part), product.requantizer.header_bytes)
    counter = tile.frame.counter("planes", product.planes, "spare")
    group_bytes = product.channels * tile.channel_bytes if shape.is_grouped else 0
    body = [*tile.take_arguments(), *loop(plane, product.planes, counter, weights=group_bytes)]
    return function(shape.signature, tile.registers, body, tile.frame.nbytes)


def _load_tile(shape: ConvShape, tile: Tile) -> list[Item]:
    """Also moves the pointers of the inputs, which are on the stack, to the next tile."""
    items: list[Item] = []
    for number, source in enumerate(shape.sources):
        items += [f"ldr source, {tile.frame[source.name]}", Holds("source")]
        for segment in shape.segments:
            if segment.second == number:
                items += _copy(segment, tile, shape.input_size, source.is_aligned)
        items += [Seek("source", tile.rows * source.row_step), f"str source, {tile.frame[source.name]}"]
    return items


def _copy(segment: Segment, tile: Tile, size: int, is_aligned: bool) -> list[Item]:
    """Whole groups that start at a word are loaded as words. The rest goes element by element."""
    order = BYTE_ORDER if size == 1 else range(4)
    is_in_words = is_aligned and segment.step == size and segment.offset % 4 == 0 and segment.at % 4 == 0
    groups = segment.count // 4 if is_in_words else 0
    items: list[Item] = []
    for row in reversed(range(tile.rows)):
        first, second, position = WORDS[row], WORDS[tile.rows + row], segment.offset + row * segment.row_step
        if size == 2:
            items.append(Access(f"ldrd {first}, {second}", "source", position))
        else:
            items.append(Access(f"ldr {second}", "source", position))
    for first, second in zip(WORDS, WORDS[tile.rows : 2 * tile.rows] if size == 1 else (), strict=False):
        items += [f"sxtb16 {first}, {second}", f"sxtb16 {second}, {second}, ror #8"]
    items.append(Access(f"stm {listed(WORDS[: 2 * tile.rows])}", "im2col", segment.at // 4 * tile.group_bytes))
    items = loop(items, groups, "count", source=4 * size, im2col=tile.group_bytes)
    return items + copy_elements(segment, range(4 * groups, segment.count), tile, order, f"ldrs{'bh'[size - 1]}")


def copy_elements(
    segment: Segment, elements: range, tile: Tile, order: Sequence[int], load: str, adjust: Sequence[str] = ()
) -> list[Item]:
    """Widens some elements of each row. `order` gives their places in a group, and `adjust` may change `word0`."""

    def moves(part: range) -> list[Item]:
        items: list[Item] = []
        for element in part:
            group, place = divmod(segment.at + element, 4)
            pair, half = divmod(order[place], 2)
            items += [Access(f"{load} word0", "source", segment.offset + element * segment.step), *adjust]
            items.append(Access("strh word0", "im2col", group * tile.group_bytes + 4 * tile.rows * pair + 2 * half))
        return items

    turns = len(elements) // 8 if len(elements) >= 16 else 0
    row = loop(moves(elements[:8]), turns, "count", source=8 * segment.step, im2col=2 * tile.group_bytes)
    row += moves(elements[8 * turns :])
    return loop(row, tile.rows if elements else 0, "spare", source=segment.row_step, im2col=4)
