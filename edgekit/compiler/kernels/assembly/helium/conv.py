"""Convolutions and dense layers: for each plane, load a tile of rows and multiply it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from edgekit.compiler.ir.layers import Assembly, Generated
from edgekit.compiler.kernels.assembly.code import Item, Loop, Step, loop
from edgekit.compiler.kernels.assembly.function import function, packed, stack_argument
from edgekit.compiler.kernels.assembly.helium import requantize
from edgekit.compiler.kernels.assembly.helium.im2col import clear_ends, load_tile
from edgekit.compiler.kernels.assembly.helium.tiles import FRAME, MAX_CHANNELS, Tile
from edgekit.compiler.kernels.assembly.schedule import schedule
from edgekit.compiler.kernels.assembly.shapes import ConvShape, Source
from edgekit.compiler.kernels.weights import IntegerWeights

Load = Callable[[Tile, list[Step]], list[Item]]
"""Gives the code that loads a tile, with some other steps in its gaps."""


def generate(shape: ConvShape, weights: IntegerWeights) -> Generated | None:
    if shape.product.channels > MAX_CHANNELS:
        return None
    tile, requantizer = _tile(shape), shape.product.requantizer
    if tile.is_split:
        weights = replace(weights, bias=weights.bias + 128 * weights.matrix.sum(axis=2, dtype=np.int64))
    blocks = tile.pack(weights.matrix, requantizer.parameters(weights))
    return Generated(_function(shape), packed(requantizer.header(weights), blocks))


def _tile(shape: ConvShape) -> Tile:
    """A single row of int16 would wait for its loads. As two rows of bytes, it needs half as many."""
    product, size = shape.product, shape.input_size
    if product.rows == 1 and size == 2 and product.depth % 16 == 0:
        return Tile(product, rows=2, input_size=1, is_split=True)
    pair = Tile(product, rows=2, input_size=size)
    return pair if product.rows > 1 and pair.position(0, 2) <= shape.scratch else replace(pair, rows=1)


@lru_cache(maxsize=1024)
def _function(shape: ConvShape) -> Assembly:
    tile, product = _tile(shape), shape.product
    start = product.requantizer.header_bytes
    plane = tiles_of_plane(tile, shape.sources, partial(load_tile, shape), start)
    counter = FRAME.counter("planes", product.planes, "spare")
    group_bytes = tile.blocks * tile.block_bytes if shape.is_grouped else 0
    body = [
        *take_arguments(tile),
        *clear_ends(tile),
        *loop(plane, product.planes, counter, weights=group_bytes, output=product.output_steps[0]),
    ]
    return function(shape.signature, tile.registers, body, FRAME.nbytes)


def take_arguments(tile: Tile) -> list[Item]:
    """The output arrives in its register."""
    return [
        f"strd r1, r2, {FRAME['first']}",
        "mov weights, r0",
        f"ldr im2col, {stack_argument(4)}",
        *requantize.load_header(tile.product.requantizer),
        *tile.prepare(),
    ]


def tiles_of_plane(tile: Tile, sources: Sequence[Source], load: Load, start: int) -> list[Item]:
    """Multiplies all rows of a plane, and then moves the inputs to the next. `start` is the first block's position.

    The last block of a tile has no multiplies to hide behind, so it is requantized while the next tile is loaded.
    """
    product, registers = tile.product, tile.registers
    rows = 1 if tile.is_split else tile.rows
    (tiles, rest), step = divmod(product.rows, rows), rows * product.output_steps[1]
    counter = FRAME.counter("tiles", tiles, "spare")
    body = [*tile.multiply(start, 0), *schedule(registers, tile.drain(), counter.step if tiles > 1 else ())]
    if tiles > 1:
        head = load(tile, tile.requantize_last(start, -step))
        body = [Loop(body, tiles, replace(counter, step=()), {"output": step}, head)]
    items, pending = [*load(tile, []), *body], tile.requantize_last(start, (tiles - 1) * step)
    if rest:
        single = replace(tile, rows=1)
        items += [*load(single, pending), *single.multiply(start, tiles * step)]
        pending = single.drain() + single.requantize_last(start, tiles * step)
    items += schedule(registers, pending)
    for source in sources if product.planes > 1 else ():
        items += FRAME.add(source.name, source.plane_step - product.rows * source.row_step, "spare")
    return items
