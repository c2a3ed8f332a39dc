"""The integer convolution that computes four output positions at a time."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from edgekit.compiler.ir.layers import Call, type_suffix
from edgekit.compiler.ir.records import Array, InnerLoop, Int32, Kernel, Pointer, Record
from edgekit.compiler.ir.views import round_up
from edgekit.compiler.kernels.requantize import TILE_ROWS, Requantization, Tile, TileRequantizer, tile_sums_bytes
from edgekit.compiler.kernels.segments import ConvOperands, Rows, Segment, placed_in_turn
from edgekit.compiler.kernels.weights import IntegerWeights, pad_axis

MAX_TILE_DEPTH = 4096


class TilesShape(Record, c_type="ek_tiles_shape"):
    tile: Tile
    rows: Rows
    im2col_offset: Int32
    dots: InnerLoop
    requantizer: Kernel


class TilesLayer(Record, c_type="ek_tiles_layer"):
    requantization: Requantization
    shape: Pointer[TilesShape]
    weights: Array


def bind_tiles(weights: IntegerWeights, operands: ConvOperands) -> Call:
    output, segments = operands.output, operands.segments
    channels, suffix = output.shape[2], type_suffix(output.buffer.dtype)
    matrix = _padded_by_segment(weights.matrix, segments)
    depth = matrix.shape[2]
    requantizer = TileRequantizer.of(weights, output, operands.output_steps)
    shape = TilesShape(
        tile=Tile.of(output, operands.output_steps),
        rows=operands.rows(_placed_in_im2col(segments), matrix, requantizer.parameters),
        im2col_offset=tile_sums_bytes(channels),
        dots=InnerLoop("EK_DOTS", depth),
        requantizer=requantizer.kernel,
    )
    layer = TilesLayer(
        requantization=Requantization.of(weights, requantizer.parameters),
        shape=Pointer(shape, "shape"),
        weights=Array("weights", _with_room_to_overread(matrix)),
    )
    im2col_bytes = TILE_ROWS * 2 * depth  # The rows are widened to 16 bits.
    arguments = (Pointer(layer), *operands.pointers)
    return Call(f"ek_conv_tiles_{suffix}", arguments, shape.im2col_offset + im2col_bytes, "rows")


def _padded_by_segment(matrix: np.ndarray, segments: Sequence[Segment]) -> np.ndarray:
    """With zero weights after each segment, so that the next one starts at a multiple of four."""
    cuts = list(accumulate(segment.count for segment in segments))[:-1]
    return np.concatenate([pad_axis(part, 2, 4) for part in np.split(matrix, cuts, axis=2)], axis=2)


def _with_room_to_overread(matrix: np.ndarray) -> np.ndarray:
    """WebAssembly reads an even number of channels."""
    _, channels, depth = matrix.shape
    return np.append(matrix, np.zeros(channels % 2 * depth, np.int8))


def _placed_in_im2col(segments: Sequence[Segment]) -> list[Segment]:
    return placed_in_turn(segments, lambda count: 2 * round_up(count, 4))
