"""The product of two matrices that are both computed at run time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from edgekit.compiler.ir.fixedpoint import Factor
from edgekit.compiler.ir.layers import Call, Extension, Generated, type_suffix
from edgekit.compiler.ir.records import InnerLoop, Int32, Kernel, Pointer, Record
from edgekit.compiler.ir.views import View, round_up
from edgekit.compiler.kernels.assembly import shapes
from edgekit.compiler.kernels.assembly.dsp import matmul as dsp_matmul
from edgekit.compiler.kernels.assembly.function import packed, words
from edgekit.compiler.kernels.assembly.helium import matmul as helium_matmul
from edgekit.compiler.kernels.assembly.helium import matmul_s16
from edgekit.compiler.kernels.conv_tiles import MAX_TILE_DEPTH
from edgekit.compiler.kernels.requantize import TILE_ROWS, Requantization, Tile, TileRequantizer, tile_sums_bytes
from edgekit.compiler.kernels.weights import FAST_SHIFTS, IntegerWeights
from edgekit.graph.tensor import Tensor


class Matrix(Record, c_type="ek_matrix"):
    batch_step: Int32
    line_step: Int32
    zero_point: Int32


class MatmulShape(Record, c_type="ek_matmul_shape"):
    tile: Tile
    left: Matrix
    right: Matrix
    batches: Int32
    rows: Int32
    depth: Int32
    batch_step: Int32


class MatmulLayer(Record, c_type="ek_matmul_layer"):
    shape: MatmulShape
    factor: Factor
    zero_point: Int32
    row: InnerLoop | None


class MatmulTilesLayer(Record, c_type="ek_matmul_tiles_layer"):
    shape: MatmulShape
    line_bytes: Int32
    im2col_offset: Int32
    columns_offset: Int32
    dots: InnerLoop
    requantizer: Kernel
    requantization: Requantization


@dataclass(frozen=True, eq=False)
class Matmul:
    """Binds the kernel. The inputs are [batch][row][depth] and [batch][column][depth]."""

    left: Tensor
    right: Tensor
    result: Tensor
    factor: Factor

    def __call__(self, inputs: Sequence[View], output: View) -> Call | None:
        left, right, steps = inputs[0].steps(), inputs[1].steps(), output.steps()
        if not (left and right and steps and left[2] == right[2] == output.itemsize):
            return None
        batches, rows, depth = inputs[0].shape
        shape = MatmulShape(
            tile=Tile.of(output, steps),
            left=Matrix(batch_step=left[0], line_step=left[1], zero_point=self.left.zero_point),
            right=Matrix(batch_step=right[0], line_step=right[1], zero_point=self.right.zero_point),
            batches=batches,
            rows=rows,
            depth=depth,
            batch_step=steps[0],
        )
        dtype = self.result.dtype
        if dtype == np.int8 and self.factor.shift in FAST_SHIFTS and depth <= MAX_TILE_DEPTH:
            return self._by_tiles(shape, inputs, output, steps)
        row = InnerLoop("EK_MATMUL_ROW_S16", depth) if dtype == np.int16 and depth <= matmul_s16.MAX_DEPTH else None
        layer = MatmulLayer(shape=shape, factor=self.factor, zero_point=self.result.zero_point, row=row)
        generate = partial(_generate_s16, layer) if row else None
        return Call(f"ek_matmul_{type_suffix(dtype)}", (Pointer(layer), *inputs, output), generate=generate)

    def _by_tiles(self, shape: MatmulShape, inputs: Sequence[View], output: View, steps: Sequence[int]) -> Call:
        """Each column is requantized as a convolution's channel is."""
        columns, padded_depth = output.shape[2], round_up(shape.depth, 8)
        each = np.ones((1, columns), np.int64)
        bound = shape.depth * (128 + abs(self.left.zero_point)) * (128 + abs(self.right.zero_point))
        as_weights = IntegerWeights(
            matrix=0 * each,
            bias=0 * each,
            multipliers=self.factor.multiplier * each,
            shifts=self.factor.shift * each,
            bounds=bound * each,
            output=self.result,
            low=-128,
            high=127,
        )
        requantizer = TileRequantizer.of(as_weights, output, steps)
        line_bytes = 2 * padded_depth
        layer = MatmulTilesLayer(
            shape=shape,
            line_bytes=line_bytes,
            im2col_offset=tile_sums_bytes(columns),
            columns_offset=tile_sums_bytes(columns) + TILE_ROWS * line_bytes,
            dots=InnerLoop("EK_DOTS_PAIRED", padded_depth),
            requantizer=requantizer.kernel,
            requantization=Requantization.of(as_weights, requantizer.parameters),
        )
        scratch = layer.columns_offset + round_up(columns, TILE_ROWS) * line_bytes
        generate = partial(_generate, shape, as_weights, output)
        return Call("ek_matmul_tiles", (Pointer(layer), *inputs, output), scratch, generate=generate)


def _sources(shape: MatmulShape) -> tuple[shapes.Source, shapes.Source]:
    left, right = shape.left, shape.right
    return shapes.Source("first", left.batch_step, left.line_step), shapes.Source(
        "second", right.batch_step, right.line_step
    )


def _generate(shape: MatmulShape, scaling: IntegerWeights, output: View, extension: Extension) -> Generated | None:
    own = shapes.MatmulShape(shapes.Product.of(output, shape.depth, scaling), *_sources(shape))
    generator = helium_matmul if extension == "EK_HELIUM" else dsp_matmul
    return generator.generate(own, scaling, (shape.left.zero_point, shape.right.zero_point))


def _generate_s16(layer: MatmulLayer, extension: Extension) -> Generated | None:
    if extension != "EK_HELIUM":
        return None
    shape, factor = layer.shape, layer.factor
    sizes = shape.batches, shape.rows, shape.tile.channels
    steps = shape.batch_step, shape.tile.rows[1], shape.tile.channel_step
    function = matmul_s16.generate(sizes, shape.depth, *_sources(shape), steps)
    return Generated(function, packed(words([factor.multiplier >> 16, 15 - factor.shift])))
