"""The depthwise convolution with one output for each input channel."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from edgekit.compiler.ir.layers import Call, Extension, Generated, type_suffix
from edgekit.compiler.ir.records import Array, Float32, Int32, Pointer, Record
from edgekit.compiler.ir.views import View
from edgekit.compiler.kernels.assembly import shapes
from edgekit.compiler.kernels.assembly.dsp import depthwise as dsp_depthwise
from edgekit.compiler.kernels.assembly.helium import depthwise as helium_depthwise
from edgekit.compiler.kernels.requantize import Requantization, row_parameters
from edgekit.compiler.kernels.weights import FloatWeights, IntegerWeights, Weights

_BLOCK_CHANNELS = 64
_MAX_GENERATED_TAPS = 256
"""A generated kernel has code for each tap."""


class DepthwiseShape(Record, c_type="ek_depthwise_shape"):
    taps: Array
    tap_count: Int32
    channels: Int32
    lines: Int32
    rows: Int32
    line_step: Int32
    row_step: Int32
    out_line_step: Int32
    out_row_step: Int32


class DepthwiseLayer(Record, c_type="ek_depthwise_layer"):
    shape: Pointer[DepthwiseShape]
    weights: Array
    block_channels: Int32
    requantization: Requantization


class FloatDepthwiseLayer(Record, c_type="ek_depthwise_layer_f32"):
    shape: Pointer[DepthwiseShape]
    weights: Array
    bias: Array
    low: Float32
    high: Float32


@dataclass(frozen=True, eq=False)
class Depthwise:
    """Binds the kernel. Each input is what one tap of the window sees. All operands are [line][row][channel]."""

    weights: Weights

    def __call__(self, inputs: Sequence[View], output: View) -> Call | None:
        shape = _shape(inputs, output)
        if shape is None:
            return None
        weights, by_tap = self.weights, Array("weights", self.weights.matrix[0].T)
        layer: Record
        generate = None
        if isinstance(weights, FloatWeights):
            bias, scratch = Array("bias", weights.bias), 0
            layer = FloatDepthwiseLayer(shape=shape, weights=by_tap, bias=bias, low=weights.low, high=weights.high)
        else:
            block = min(output.shape[2], _BLOCK_CHANNELS)
            requantization, scratch = Requantization.of(weights, row_parameters(weights)), 4 * block
            layer = DepthwiseLayer(shape=shape, weights=by_tap, block_channels=block, requantization=requantization)
            if weights.in_fast_range and len(inputs) <= _MAX_GENERATED_TAPS:
                generate = partial(_generate, weights, shape.record, inputs[0].start)
        function = f"ek_depthwise_{type_suffix(output.buffer.dtype)}"
        return Call(function, (Pointer(layer), inputs[0], output), scratch, "elements", generate)


def _generate(weights: IntegerWeights, shape: DepthwiseShape, start: int, extension: Extension) -> Generated:
    taps = tuple(shape.taps.values.tolist())
    own = shapes.DepthwiseShape(
        lines=shapes.Axis(shape.lines, shape.line_step, shape.out_line_step),
        rows=shapes.Axis(shape.rows, shape.row_step, shape.out_row_step),
        channels=shape.channels,
        taps=taps,
        is_aligned=not any(n % 4 for n in (start, shape.line_step, shape.row_step, *taps)),
        requantizer=shapes.Requantizer.of(weights),
    )
    return (helium_depthwise if extension == "EK_HELIUM" else dsp_depthwise).generate(own, weights)


def _shape(taps: Sequence[View], output: View) -> Pointer[DepthwiseShape] | None:
    first = taps[0]
    steps, out_steps = first.steps(), output.steps()
    if not (steps and out_steps and steps[2] == out_steps[2] == output.itemsize):
        return None
    if any(tap.buffer is not first.buffer or tap.steps() != steps for tap in taps):
        return None
    lines, rows, channels = output.shape
    shape = DepthwiseShape(
        taps=Array("taps", np.array([tap.start - first.start for tap in taps], np.int32)),
        tap_count=len(taps),
        channels=channels,
        lines=lines,
        rows=rows,
        line_step=steps[0],
        row_step=steps[1],
        out_line_step=out_steps[0],
        out_row_step=out_steps[1],
    )
    return Pointer(shape, "shape")
