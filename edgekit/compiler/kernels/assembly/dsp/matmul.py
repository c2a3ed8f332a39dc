"""The product of two int8 tensors. Each right matrix is packed into the scratch as a convolution's weights would be.

Both sides are widened to int16, so that their zero points can be subtracted.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from edgekit.compiler.ir.layers import Assembly, Generated
from edgekit.compiler.kernels.assembly.code import Access, Holds, Item, Seek, add, loop
from edgekit.compiler.kernels.assembly.dsp import requantize
from edgekit.compiler.kernels.assembly.dsp.conv import copy_elements
from edgekit.compiler.kernels.assembly.dsp.tiles import TILE_ROWS, Tile, tiles_of_plane
from edgekit.compiler.kernels.assembly.function import function, packed, words
from edgekit.compiler.kernels.assembly.shapes import HEADER_BYTES, MatmulShape
from edgekit.compiler.kernels.segments import Segment
from edgekit.compiler.kernels.weights import IntegerWeights

_WITHOUT_ZERO_POINT = ["sub word0, word0, word1"]


def generate(shape: MatmulShape, scaling: IntegerWeights, zero_points: Sequence[int]) -> Generated:
    """All channels of `scaling` are the same."""
    requantizer = shape.product.requantizer
    _, *factors = requantize.parameters(requantizer, scaling)[0, 0]
    return Generated(_function(shape), packed(requantizer.header(scaling), words([*zero_points, *factors])))


@lru_cache(maxsize=1024)
def _function(shape: MatmulShape) -> Assembly:
    product, depth = shape.product, shape.product.depth
    tile = Tile(product, min(product.rows, TILE_ROWS), -(-depth // 4), weight_size=2)
    frame, line = tile.frame, Segment(second=0, offset=0, row_step=shape.left.row_step, step=1, count=depth, at=0)

    def load(part: Tile) -> list[Item]:
        return [
            *(f"ldr source, {frame['first']}", Holds("source"), f"ldr word1, {frame['left_zero']}"),
            *copy_elements(line, range(depth), part, range(4), "ldrsb", _WITHOUT_ZERO_POINT),
            *(Seek("source", part.rows * line.row_step), f"str source, {frame['first']}"),
        ]

    # Every channel has a bias of zero, zeros past its depth, and the same factor.
    constants: list[Item] = [
        Access("str word0", "weights", 0),
        Access("strd word0, word0", "weights", tile.channel_bytes - 16),
        Access("strd word2, word3", "weights", tile.channel_bytes - 8),
    ]
    column = copy_elements(line, range(depth), replace(tile, rows=1), range(4), "ldrsb", _WITHOUT_ZERO_POINT)
    plane: list[Item] = [
        *(f"ldr source, {frame['second']}", Holds("source"), f"ldr word1, {frame['right_zero']}"),
        # While a column is widened, `im2col` points at its weights.
        *(Seek("weights", 0), "add im2col, weights, #4", Holds("im2col")),
        *loop(column, product.channels, "word2", source=shape.right.row_step, im2col=tile.channel_bytes),
        *(Seek("source", shape.right.plane_step), f"str source, {frame['second']}"),
        *(f"ldr im2col, {frame['scratch']}", Holds("im2col")),
        *tiles_of_plane(tile, [shape.left], load, 0),
    ]
    body: list[Item] = [
        *tile.take_arguments(),
        Access("ldm {word0, word1, word2, word3}", "weights", HEADER_BYTES),
        f"strd word0, word1, {frame['left_zero']}",
        "mov weights, im2col",
        *add("weights", tile.groups * tile.group_bytes),
        Holds("weights"),
        "movw word0, #0",
        *loop(constants, product.channels, "count", weights=tile.channel_bytes),
        *loop(plane, product.planes, frame.counter("planes", product.planes, "spare")),
    ]
    return function(shape.signature, tile.registers, body, frame.nbytes)
