"""PRELU, a leaky ReLU whose slopes are weights."""

from collections.abc import Sequence

import numpy as np

from edgekit.compiler.ir.fixedpoint import Factor
from edgekit.compiler.ir.records import Int32, Pointer, Record
from edgekit.compiler.ir.refusals import checked_factor, refuse, require_shape
from edgekit.compiler.ir.views import constant
from edgekit.compiler.kernels.elementwise import ByLines, Lines
from edgekit.compiler.operators.builder import Builder
from edgekit.compiler.operators.elementwise import broadcast
from edgekit.compiler.operators.real import at_equal_rank, tf
from edgekit.compiler.operators.rule import CONSTANT, DATA, Micro, OperatorRule, Shapes, Value
from edgekit.graph.model import Operator
from edgekit.graph.tensor import Tensor


class PreluLayer(Record, c_type="ek_prelu_layer"):
    shape: Pointer[Lines]
    size: Int32
    input_zero_point: Int32
    slope_zero_point: Int32
    zero_point: Int32
    positive: Factor
    negative: Factor


def _evaluate(op: Operator, inputs: Sequence[Value], shapes: Shapes) -> Value:
    x, slopes = at_equal_rank(inputs)
    return tf.where(x < 0, x * slopes, x)


def _lower(builder: Builder, op: Operator) -> None:
    _, slopes, y = builder.operands(op, 2)
    if slopes.dtype.name != ("float32" if y.is_float else "int8") or len(slopes.scales) > 1:
        raise refuse(op, f"has {slopes.dtype} slopes that TFLite Micro cannot use", "Quantize the model again")
    add_prelu(builder, op, slopes)


def add_prelu(builder: Builder, op: Operator, slopes: Tensor) -> None:
    """Add a layer for the operator's first input and these slopes."""
    x, y = builder.operands(op, 1)
    assert slopes.data is not None
    require_shape(op, y, np.broadcast_shapes(x.shape, slopes.shape))
    positive = checked_factor(op, x.scale / y.scale)
    negative = checked_factor(op, x.scale * slopes.scale / y.scale)

    def layer_for(shape: Pointer[Lines]) -> PreluLayer:
        return PreluLayer(
            shape=shape,
            size=y.dtype.itemsize,
            input_zero_point=x.zero_point,
            slope_zero_point=slopes.zero_point,
            zero_point=y.zero_point,
            positive=positive,
            negative=negative,
        )

    # The kernel walks both inputs in one type.
    views = builder.strided(op.inputs[0]), constant(slopes.data.astype(y.dtype))
    inputs = [broadcast(builder, view, y.shape) for view in views]
    builder.add(op.name.lower(), ByLines("ek_prelu", layer_for), inputs, builder.result(op.outputs[0]))


RULES = (
    OperatorRule(
        name="PRELU",
        inputs=(DATA, CONSTANT),
        max_axes=4,
        evaluate=_evaluate,
        quantizes_as="MUL",
        int8_input=1,
        lower=_lower,
        is_costly=True,
        micro=Micro(litert_agrees=False),
    ),
)
