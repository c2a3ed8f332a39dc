"""Chooses the kernel for a convolution or a dense layer."""

from collections.abc import Sequence
from dataclasses import dataclass

from edgekit.compiler.ir.layers import Call
from edgekit.compiler.ir.views import View
from edgekit.compiler.kernels.conv_rows import bind_float_rows, bind_rows
from edgekit.compiler.kernels.conv_tiles import MAX_TILE_DEPTH, bind_tiles
from edgekit.compiler.kernels.segments import ConvOperands
from edgekit.compiler.kernels.weights import FloatWeights, Weights


@dataclass(frozen=True, eq=False)
class Conv:
    """Binds a convolution whose operands are those of `ConvOperands.of`."""

    weights: Weights

    def __call__(self, inputs: Sequence[View], output: View) -> Call | None:
        operands = ConvOperands.of(inputs, output)
        if operands is None:
            return None
        if isinstance(self.weights, FloatWeights):
            return bind_float_rows(self.weights, operands)
        has_several_rows = output.shape[1] > 1
        if has_several_rows and self.weights.in_fast_range and self.weights.matrix.shape[2] <= MAX_TILE_DEPTH:
            return bind_tiles(self.weights, operands)
        return bind_rows(self.weights, operands)
