"""Chooses the kernel for a convolution or a dense layer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from edgekit.compiler.ir.layers import Call, Extension, Generated
from edgekit.compiler.ir.views import View
from edgekit.compiler.kernels.assembly.dsp import conv as dsp_conv
from edgekit.compiler.kernels.assembly.helium import conv as helium_conv
from edgekit.compiler.kernels.assembly.shapes import ConvShape, Product, Source
from edgekit.compiler.kernels.conv_rows import bind_float_rows, bind_rows
from edgekit.compiler.kernels.conv_tiles import MAX_TILE_DEPTH, bind_tiles
from edgekit.compiler.kernels.segments import ConvOperands, placed_in_turn
from edgekit.compiler.kernels.weights import FloatWeights, IntegerWeights, Weights

_MAX_GENERATED_SEGMENTS = 128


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
        is_fast, depth = self.weights.in_fast_range, self.weights.matrix.shape[2]
        bind = bind_tiles if output.shape[1] > 1 and is_fast and depth <= MAX_TILE_DEPTH else bind_rows
        call = bind(self.weights, operands)
        if call and is_fast:
            return replace(call, generate=partial(_generate, self.weights, operands, call.scratch))
        return call


def _generate(weights: IntegerWeights, operands: ConvOperands, scratch: int, extension: Extension) -> Generated | None:
    """A generated kernel has code for each segment, and moves each of its two inputs by one step for a row."""
    segments, sources = operands.segments, []
    if len(segments) > _MAX_GENERATED_SEGMENTS:
        return None
    for number, name in enumerate(("first", "second")):
        row_steps = {segment.row_step for segment in segments if segment.second == number}
        if len(row_steps) > 1:
            return None
        if row_steps:
            steps = operands.plane_steps[number], row_steps.pop()
            sources.append(
                Source(name, *steps, is_aligned=not any(n % 4 for n in (operands.pointers[number].start, *steps)))
            )
    groups, _, depth = weights.matrix.shape
    shape = ConvShape(
        product=Product.of(operands.output, depth, weights),
        input_size=operands.first.itemsize,
        sources=tuple(sources),
        segments=tuple(placed_in_turn(segments, lambda count: count)),
        is_grouped=groups > 1,
        scratch=scratch,
    )
    return generate_conv(shape, weights, extension)


def generate_conv(shape: ConvShape, weights: IntegerWeights, extension: Extension) -> Generated | None:
    return (helium_conv if extension == "EK_HELIUM" else dsp_conv).generate(shape, weights)
