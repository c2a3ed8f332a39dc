"""TRANSPOSE_CONV, as one ordinary convolution for each phase of its strides.

With a stride of 2, the even outputs use only the even taps, and the odd outputs only the odd ones.
So no zeros are put between the inputs, and none are multiplied.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from edgekit.compiler.ir.refusals import refuse, require_shape
from edgekit.compiler.kernels.windows import Axis, axes_of
from edgekit.compiler.operators.builder import Builder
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
from edgekit.compiler.operators.weighted import add_conv, weights_of
from edgekit.graph.model import ABSENT, Operator

_LAYOUT = WeightLayout(channel_axis=0, im2col=lambda op, x, weights_shape: x)
_MOST_PHASES = 1024


@dataclass(frozen=True)
class _Phase:
    """Along one axis: every stride-th output, and the convolution that gives those."""

    outputs: slice
    taps: list[int]
    """The taps of the whole kernel that it uses, in the order of the inputs. There may be none."""
    first_input: int
    """What the first tap of the first output reads. It may lie before the input."""
    axis: Axis


def _phases(forward: Axis) -> list[_Phase]:
    """`forward` is the convolution that this one is the transpose of. Its size is this one's output."""
    phases = []
    for first in range(min(forward.stride, forward.size)):
        last_input, tap = divmod(first + forward.padding[0], forward.stride)
        taps = list(range(tap, forward.window, forward.stride))[::-1]
        window, count = max(1, len(taps)), len(range(first, forward.size, forward.stride))
        outputs = slice(first, None, forward.stride)
        phases.append(_Phase(outputs, taps, last_input - window + 1, Axis(count + window - 1, window)))
    return phases


def _border(phases: Sequence[_Phase], size: int) -> tuple[int, int]:
    before = max(0, *(-phase.first_input for phase in phases))
    return before, max(0, *(phase.first_input + phase.axis.size - size for phase in phases))


def _lower(builder: Builder, op: Operator) -> None:
    shape, w, x, y = builder.operands(op, 3)
    assert w.data is not None and shape.data is not None
    require_shape(op, y, shape.data)
    height, width = axes_of(op, y, w.shape[1:3])
    if x.shape != (y.shape[0], height.outputs, width.outputs, w.shape[3]) or y.shape[3] != w.shape[0]:
        raise ValueError("the input does not fit the output")
    if height.stride * width.stride > _MOST_PHASES:
        raise refuse(op, f"has strides whose product is over {_MOST_PHASES:,}")
    rows, columns = _phases(height), _phases(width)
    (top, bottom), (left, right) = _border(rows, x.shape[1]), _border(columns, x.shape[2])
    source = builder.contiguous(builder.view(op.inputs[2]))
    if top or bottom or left or right:
        source = builder.padded(source, [(0, 0), (top, bottom), (left, right), (0, 0)], x.zero_point)
    as_conv = replace(op, inputs=(op.inputs[2], op.inputs[1], *(op.inputs[3:] or (ABSENT,))))
    if x.dtype == np.int16 and as_conv.inputs[2] != ABSENT and builder.tensors[as_conv.inputs[2]].dtype != np.int64:
        raise refuse(op, "has a bias of 32 bits at 16x8, which TFLite Micro misreads", "Quantize the model again")
    output = builder.result(op.outputs[0])
    for row in rows:
        for column in columns:
            kernel = w.data[:, row.taps][:, :, column.taps]
            if not kernel.size:
                kernel = np.zeros((w.shape[0], row.axis.window, column.axis.window, w.shape[3]), w.dtype)
            weights = weights_of(builder, as_conv, _LAYOUT, kernel.reshape(1, w.shape[0], -1))
            y_start, x_start = top + row.first_input, left + column.first_input
            read = source.index[:, y_start : y_start + row.axis.size, x_start : x_start + column.axis.size]
            written = output.at(output.index[:, row.outputs, column.outputs])
            add_conv(builder, "transposed_conv", weights, source.at(read), (row.axis, column.axis), written)


def _evaluate(op: Operator, inputs: Sequence[Value], shapes: Shapes) -> Value:
    _, weights, x, *bias = inputs
    strides, _, padding = window_geometry(op)
    images, kernel = as_images(x), tf.transpose(weights[0], (1, 2, 0, 3))
    result = tf.nn.conv2d_transpose(images, kernel, (images.shape[0], *shapes[0][1:]), strides, padding)
    return result + (bias[0][0] if bias else 0)


RULES = (
    OperatorRule(
        name="TRANSPOSE_CONV",
        inputs=(CONSTANT, CONSTANT, DATA, OPTIONAL_CONSTANT),
        evaluate=_evaluate,
        lower=_lower,
        is_costly=True,
        micro=Micro(
            kept_bytes=lambda op, inputs, output: 8 * output.shape[-1] + 32,
            scratch_bytes=lambda op, inputs, output: [8 * output.size + inputs[1].nbytes + 8 * inputs[2].size, 0, 0],
            litert_agrees=False,
        ),
    ),
)
