"""The product of two int8 tensors. Each right matrix is packed into the scratch as a convolution's weights would be.

Both sides are widened to int16, so that their zero points can be subtracted.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from edgekit.compiler.ir.layers import Assembly, Generated
from edgekit.compiler.kernels.assembly.code import (
    Access,
    Holds,
    Item,
    Seek,
    Step,
    add,
    first_lanes,
    loop,
    low_overhead_loop,
    predicated,
)
from edgekit.compiler.kernels.assembly.function import function, packed, words
from edgekit.compiler.kernels.assembly.helium import requantize
from edgekit.compiler.kernels.assembly.helium.conv import take_arguments, tiles_of_plane
from edgekit.compiler.kernels.assembly.helium.tiles import BLOCK, CHANNEL_ORDER, FRAME, MAX_CHANNELS, Tile
from edgekit.compiler.kernels.assembly.schedule import schedule_between_loops
from edgekit.compiler.kernels.assembly.shapes import HEADER_BYTES, MatmulShape
from edgekit.compiler.kernels.weights import IntegerWeights

_VECTORS = ("w", "x0", "x1")


def generate(shape: MatmulShape, scaling: IntegerWeights, zero_points: Sequence[int]) -> Generated | None:
    """All channels of `scaling` are the same."""
    if shape.product.channels > MAX_CHANNELS:
        return None
    requantizer = shape.product.requantizer
    block = requantize.pack_parameters(np.repeat(requantizer.parameters(scaling)[0, :1], BLOCK, axis=0))
    return Generated(_function(shape), packed(requantizer.header(scaling), words(zero_points), block))


@lru_cache(maxsize=1024)
def _function(shape: MatmulShape) -> Assembly:
    product = shape.product
    tile = Tile(product, rows=min(product.rows, 2), input_size=2, weight_size=2)
    registers = tile.registers | {"zero": "r4", "blocks": "r6"}
    loads = [Access(f"vldrw.32 {_VECTORS[k]}", "weights", HEADER_BYTES + 8 + 16 * k) for k in range(3)]
    stores = [Access(f"vstrw.32 {_VECTORS[k]}", "weights", tile.parameters_position + 16 * k) for k in range(3)]

    def load(part: Tile, meanwhile: list[Step]) -> list[Item]:
        lines = [(row * shape.left.row_step, part.position(0, row)) for row in range(part.rows)]
        stays = len(part.resident) == part.steps * part.rows
        items: list[Item] = [
            *(f"ldr source, {FRAME['first']}", Holds("source"), f"ldr zero, {FRAME['left_zero']}"),
            *_widen(part, lines, "im2col", 16, stays),
            *(Seek("source", part.rows * shape.left.row_step), f"str source, {FRAME['first']}"),
        ]
        if not stays:
            items += [Access(f"vldrw.32 {x}", "im2col", part.position(*place)) for place, x in part.resident.items()]
        return schedule_between_loops(registers, items, meanwhile, part.is_hot and bool(meanwhile))

    plane = [*_pack_right(shape, tile, registers), *tiles_of_plane(tile, [shape.left], load, 0)]
    body: list[Item] = [
        *take_arguments(tile),
        Access("ldrd spare, zero", "weights", HEADER_BYTES),
        f"strd spare, zero, {FRAME['left_zero']}",
        *loads,
        "mov weights, im2col",
        *add("weights", tile.position(0, tile.rows)),
        Holds("weights"),
        *low_overhead_loop(stores, tile.blocks, weights=tile.block_bytes),
        *loop(plane, product.planes, FRAME.counter("planes", product.planes, "spare"), output=product.output_steps[0]),
    ]
    return function(shape.signature, registers, body, FRAME.nbytes)


def _pack_right(shape: MatmulShape, tile: Tile, registers: dict[str, str]) -> list[Item]:
    """Also moves the pointer of the right matrices, which is on the stack, to the next."""
    step = shape.right.row_step

    def block(number: int, channels: int) -> list[Item]:
        lines = [
            ((BLOCK * number + channel) * step, number * tile.block_bytes + tile.weights_position(0, order))
            for order, channel in enumerate(CHANNEL_ORDER)
            if channel < channels
        ]
        return schedule_between_loops(registers, _widen(tile, lines, "weights", 16 * BLOCK))

    whole, rest = divmod(tile.product.channels, BLOCK)
    return [
        *(f"ldr source, {FRAME['second']}", Holds("source"), f"ldr zero, {FRAME['right_zero']}"),
        *loop(block(0, BLOCK), whole, "blocks", source=BLOCK * step, weights=tile.block_bytes),
        *(block(whole, rest) if rest else ()),
        *(Seek("source", shape.right.plane_step), f"str source, {FRAME['second']}"),
    ]


def _widen(
    tile: Tile, lines: Sequence[tuple[int, int]], target: str, target_step: int, stays: bool = False
) -> list[Item]:
    """Widens lines, each given by its positions in `source` and in the target. Lanes past the depth become zero.

    With `stays`, the lines are the rows of a tile, and go to their resident vectors instead.
    """

    def vectors(step: int, is_partial: bool = False) -> list[Item]:
        steps: list[Item] = []
        for line, (source, position) in enumerate(lines):
            x = tile.resident[step, line] if stays else _VECTORS[line % len(_VECTORS)]
            steps.append(Access(f"vldrb.s16 {x}", "source", source + 8 * step, is_predicated=is_partial))
            steps.append(predicated(f"vsub.i16 {x}, {x}, zero", is_partial))
            steps += [] if stays else [Access(f"vstrw.32 {x}", target, position + target_step * step)]
        return steps

    whole, rest = divmod(tile.product.depth, 8)
    if stays or whole <= 2:
        items = [step for k in range(whole) for step in vectors(k)]
    else:
        items = low_overhead_loop(vectors(0), whole, source=8, **{target: target_step})
    return items + ([*first_lanes(rest, 16), *vectors(whole, is_partial=True)] if rest else [])
