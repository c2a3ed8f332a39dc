"""FULLY_CONNECTED and BATCH_MATMUL."""

from collections.abc import Sequence

import numpy as np

from edgekit.compiler.ir.refusals import checked_factor, refuse, require_shape
from edgekit.compiler.ir.views import View, round_up
from edgekit.compiler.kernels.matmul import Matmul
from edgekit.compiler.kernels.weights import MAX_SHIFT_ROUNDING_ONCE
from edgekit.compiler.kernels.windows import Axis
from edgekit.compiler.operators.builder import Builder, Joined
from edgekit.compiler.operators.real import at_equal_rank, tf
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
from edgekit.graph.model import Operator
from edgekit.graph.tensor import Tensor

_DENSE = WeightLayout(
    channel_axis=0,
    im2col=lambda op, x, weights_shape: tf.reshape(x, (-1, 1, weights_shape[-1])),
    one_scale_at_16x8=True,  # CMSIS-NN's 16-bit dense kernel refuses a scale for each channel.
)


def _check_dense(op: Operator, data: Sequence[Tensor], output: Tensor) -> None:
    if op.options.get("weights_format"):
        raise refuse(op, "has shuffled weights, which TFLite Micro cannot read", "Convert the model again")


def _evaluate_dense(op: Operator, inputs: Sequence[Value], shapes: Shapes) -> Value:
    x, weights, *bias = inputs
    rows = tf.reshape(x, (-1, weights.shape[-1]))
    return tf.matmul(rows, weights[0], transpose_b=True) + (bias[0][0] if bias else 0)


def _lower_dense(builder: Builder, op: Operator) -> None:
    matrix = builder.tensors[op.inputs[1]].data
    assert matrix is not None
    _add_dense(builder, op, matrix)


def _add_dense(builder: Builder, op: Operator, matrix: np.ndarray) -> None:
    """The first input times a constant matrix of [channel][depth], as a 1x1 convolution over its rows."""
    x, _, y = builder.operands(op, 2)
    channels, depth = matrix.shape
    rows = x.size // depth
    if y.shape[-1] != channels:
        raise ValueError("the weights do not fit the output")
    value = builder.view_or_parts(op.inputs[0])
    if isinstance(value, Joined) and value.axis == len(x.shape) - 1 and x.shape[-1] == depth:
        value = Joined(tuple(part.reshape(1, 1, rows, -1) for part in value.parts), 3)
    else:
        value = builder.view(op.inputs[0]).reshape(1, 1, rows, depth)
    output = builder.result(op.outputs[0]).reshape(1, 1, rows, channels)
    weights = weights_of(builder, op, _DENSE, matrix[None])
    add_conv(builder, "dense", weights, value, (Axis(1, 1), Axis(rows, 1)), output)


def _evaluate_matmul(op: Operator, inputs: Sequence[Value], shapes: Shapes) -> Value:
    return tf.matmul(*at_equal_rank(inputs), op.options["adj_x"], op.options["adj_y"])


def _lower_matmul(builder: Builder, op: Operator) -> None:
    a, b, y = builder.operands(op, 2)
    a_is_transposed, b_is_transposed = bool(op.options.get("adj_x")), bool(op.options.get("adj_y"))
    rows, depth = a.shape[:-3:-1] if a_is_transposed else a.shape[-2:]
    columns, other_depth = b.shape[-2:] if b_is_transposed else b.shape[:-3:-1]
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    if depth != other_depth:
        raise ValueError("the two matrices do not fit")
    require_shape(op, y, (*batch, rows, columns))

    suits_dense = b.size == columns * depth and b.dtype != np.int16 and not (a_is_transposed or b.zero_point)
    if b.data is not None and suits_dense:
        matrix = b.data.reshape(b.shape[-2:])
        _add_dense(builder, op, matrix if b_is_transposed else matrix.T)
        return
    real = a.scale * b.scale / y.scale
    if y.dtype == np.int16:
        factor = checked_factor(op, real, MAX_SHIFT_ROUNDING_ONCE).to_15_bits()
    else:
        factor = checked_factor(op, real)
    left = _depth_last(builder, op.inputs[0], batch, swap=a_is_transposed)
    right = _depth_last(builder, op.inputs[1], batch, swap=not b_is_transposed)
    output = builder.result(op.outputs[0]).reshape(-1, rows, columns)
    builder.add("matmul", Matmul(a, b, y, factor), [left, right], output, y.size * depth)


def _depth_last(builder: Builder, index: int, batch: tuple[int, ...], swap: bool) -> View:
    """An operand as [batch][line][depth], with the depth contiguous."""
    view = builder.strided(index)
    lines = view.index.swapaxes(-1, -2) if swap else view.index
    operand = view.at(np.broadcast_to(lines, batch + lines.shape[-2:]).reshape(-1, *lines.shape[-2:]))
    steps = operand.steps()
    return operand if steps and steps[2] == operand.itemsize else builder.contiguous(operand)


def _micro_transposed_copies(op: Operator, inputs: Sequence[Tensor], output: Tensor) -> int:
    left, right = inputs
    return 192 + (left.nbytes if op.options.get("adj_x") else 0) + (0 if op.options.get("adj_y") else right.nbytes)


RULES = (
    OperatorRule(
        name="FULLY_CONNECTED",
        inputs=(DATA, CONSTANT, OPTIONAL_CONSTANT),
        check=_check_dense,
        evaluate=_evaluate_dense,
        weights=_DENSE,
        lower=_lower_dense,
        is_costly=True,
        micro=Micro(
            kept_bytes=lambda op, inputs, output: round_up(4 * inputs[1].shape[0]),  # CMSIS-NN's sums of weights
            scratch_bytes=lambda op, inputs, output: [8 * output.shape[-1] + 4 * inputs[0].shape[-1] + 32, 0],
            litert_agrees=False,
        ),
    ),
    OperatorRule(
        name="BATCH_MATMUL",
        inputs=(DATA, DATA),
        max_axes=5,
        evaluate=_evaluate_matmul,
        lower=_lower_matmul,
        is_costly=True,
        micro=Micro(
            resolver_name="BatchMatMul",
            kept_bytes=_micro_transposed_copies,
            scratch_bytes=lambda op, inputs, output: [4 * max(output.shape) + 16],
        ),
    ),
)
