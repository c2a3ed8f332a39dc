"""CONV_2D and DEPTHWISE_CONV_2D."""

import math
from collections.abc import Sequence

import numpy as np

from edgekit.compiler.ir.refusals import refuse, require_shape
from edgekit.compiler.ir.views import View, round_up
from edgekit.compiler.kernels.depthwise import Depthwise
from edgekit.compiler.kernels.weights import FloatWeights, Weights
from edgekit.compiler.kernels.windows import Axis, axes_of, windows
from edgekit.compiler.operators.builder import Builder, Joined
from edgekit.compiler.operators.real import as_images, tf, window_geometry
from edgekit.compiler.operators.rule import (
    CONSTANT,
    DATA,
    OPTIONAL_CONSTANT,
    Micro,
    OperatorRule,
    Shapes,
    Value,
    WeightLayout,
)
from edgekit.compiler.operators.weighted import add_conv, in_one_buffer, weights_of
from edgekit.graph.model import Operator
from edgekit.graph.tensor import Tensor

_GROUPED_MULTIPLIER = 4
"""From this many outputs for each input channel, a depthwise convolution is faster as one small matrix a channel."""
_MAX_WINDOW_ELEMENTS = 1 << 24


def _im2col(op: Operator, x: Value, weights_shape: Sequence[int]) -> Value:
    height, width = weights_shape[1:3]
    strides, dilations, padding = window_geometry(op)
    taken = tf.image.extract_patches(as_images(x), [1, height, width, 1], strides, [1, *dilations, 1], padding)
    return tf.reshape(taken, (-1, height * width, x.shape[-1]))


_CONV = WeightLayout(channel_axis=0, im2col=_im2col)
_DEPTHWISE = WeightLayout(channel_axis=3, im2col=_im2col, is_depthwise=True)


def _evaluate_conv(op: Operator, inputs: Sequence[Value], shapes: Shapes) -> Value:
    x, weights, *bias = inputs
    strides, dilations, padding = window_geometry(op)
    kernel = tf.transpose(weights[0], (1, 2, 3, 0))
    # TensorFlow has no gradient for a grouped convolution, so each group is one of its own.
    groups = x.shape[-1] // kernel.shape[2]
    parts = zip(tf.split(as_images(x), groups, axis=3), tf.split(kernel, groups, axis=3), strict=True)
    results = [tf.nn.convolution(images, part, strides, padding, None, dilations) for images, part in parts]
    return tf.concat(results, axis=3) + (bias[0][0] if bias else 0)


def _evaluate_depthwise(op: Operator, inputs: Sequence[Value], shapes: Shapes) -> Value:
    """TensorFlow's depthwise convolution wants equal strides, so the taps are gathered instead."""
    x, weights, *bias = inputs
    taps = _im2col(op, x, weights.shape[1:])
    products = tf.einsum("rtc,tcm->rcm", taps, tf.reshape(weights, (*taps.shape[1:], -1)))
    return tf.reshape(products, (-1, weights.shape[-1])) + (bias[0][0] if bias else 0)


def _padded_input(builder: Builder, op: Operator, channels: int) -> tuple[View | Joined, tuple[Axis, Axis]]:
    """The border holds the zero point, so that every window has all of its taps."""
    x, w, y = builder.operands(op, 2)
    axes = height, width = axes_of(op, x, w.shape[1:3])
    require_shape(op, y, (x.shape[0], height.outputs, width.outputs, channels))
    read = y.size // channels * height.window * width.window * x.shape[3]
    padded = x.shape[0] * x.shape[3] * math.prod(axis.size + sum(axis.padding) for axis in axes)
    if max(read, padded) > _MAX_WINDOW_ELEMENTS:
        raise refuse(op, f"reads more than {_MAX_WINDOW_ELEMENTS:,} elements through its windows")
    value = builder.view_or_parts(op.inputs[0])
    if any(height.padding + width.padding):
        value = builder.padded(value, [(0, 0), height.padding, width.padding, (0, 0)], x.zero_point)
    return value, axes


def _lower_conv(builder: Builder, op: Operator) -> None:
    x, w, _ = builder.operands(op, 2)
    assert w.data is not None
    value, axes = _padded_input(builder, op, w.shape[0])
    groups, remainder = divmod(x.shape[3], w.shape[3])
    if remainder:
        raise ValueError("the weights do not fit the input's channels")
    matrix = w.data.reshape(groups, -1, math.prod(w.shape[1:]))
    add_conv(builder, "conv", weights_of(builder, op, _CONV, matrix), value, axes, builder.result(op.outputs[0]))


def _lower_depthwise(builder: Builder, op: Operator) -> None:
    x, w, _ = builder.operands(op, 2)
    assert w.data is not None
    channels, taps = w.shape[3], w.shape[1] * w.shape[2]
    value, axes = _padded_input(builder, op, channels)
    by_input_channel = w.data.reshape(taps, channels).T.reshape(x.shape[3], -1, taps)
    output = builder.result(op.outputs[0])
    if by_input_channel.shape[1] < _GROUPED_MULTIPLIER:
        weights = weights_of(builder, op, _DEPTHWISE, by_input_channel.reshape(1, channels, taps))
        if isinstance(weights, FloatWeights) or not weights.needs_64_bits:
            _add_depthwise(builder, weights, value, axes, output)
            return
    add_conv(builder, "conv", weights_of(builder, op, _DEPTHWISE, by_input_channel), value, axes, output)


def _add_depthwise(
    builder: Builder, weights: Weights, value: View | Joined, axes: tuple[Axis, Axis], output: View
) -> None:
    """The kernel has one output for each input channel, so the input's channels are repeated where there are more."""

    def try_on(view: View) -> bool:
        layers = []
        for taps, image in zip(windows(view.index, axes), output.index, strict=True):
            inputs = [view.at(tap) for tap in np.moveaxis(taps, 2, 0)]
            layers.append(builder.layer("depthwise", Depthwise(weights), inputs, output.at(image), taps.size))
        return builder.try_to_add(layers)

    view = value if isinstance(value, View) else in_one_buffer(builder, value)
    multiplier = output.shape[3] // view.shape[3]
    if multiplier == 1 and try_on(view):
        return
    view = builder.contiguous(view)
    if not try_on(builder.contiguous(view.at(np.repeat(view.index, multiplier, axis=3)))):
        raise AssertionError("a contiguous input always binds")


def _micro_conv_scratch(op: Operator, inputs: Sequence[Tensor], output: Tensor) -> list[int]:
    x, w = inputs[:2]
    if x.is_float:
        return []
    return [4 * x.dtype.itemsize * round_up(math.prod(w.shape[1:3]) * x.shape[-1]) + 16]


def _micro_depthwise_scratch(op: Operator, inputs: Sequence[Tensor], output: Tensor) -> list[int]:
    x, w = inputs[:2]
    if x.dtype != np.int8:
        return _micro_conv_scratch(op, inputs, output)
    # With one input channel, CMSIS-NN transposes the weights and runs an ordinary convolution.
    transposed = w.nbytes if x.shape[-1] == 1 else 0
    return [math.prod(w.shape[1:3]) * max(2 * x.shape[-1], 512) + transposed]


RULES = (
    OperatorRule(
        name="CONV_2D",
        inputs=(DATA, CONSTANT, OPTIONAL_CONSTANT),
        evaluate=_evaluate_conv,
        weights=_CONV,
        lower=_lower_conv,
        is_costly=True,
        micro=Micro(resolver_name="Conv2D", scratch_bytes=_micro_conv_scratch),
    ),
    OperatorRule(
        name="DEPTHWISE_CONV_2D",
        inputs=(DATA, CONSTANT, OPTIONAL_CONSTANT),
        evaluate=_evaluate_depthwise,
        weights=_DEPTHWISE,
        lower=_lower_depthwise,
        is_costly=True,
        micro=Micro(scratch_bytes=_micro_depthwise_scratch),
    ),
)
