"""SQUARED_DIFFERENCE and RSQRT, of which layer normalization is made, and L2_NORMALIZATION."""

import math
from collections.abc import Sequence

import numpy as np

from edgekit.compiler.ir.fixedpoint import Factor
from edgekit.compiler.ir.records import Int32, Pointer, Record
from edgekit.compiler.ir.refusals import checked_factor, refuse, refuse_scales
from edgekit.compiler.kernels.elementwise import ByLines, Contiguous, Lines
from edgekit.compiler.operators.builder import Builder
from edgekit.compiler.operators.elementwise import add_broadcasting, add_unary, lower_float_function
from edgekit.compiler.operators.real import at_equal_rank, tf
from edgekit.compiler.operators.rule import DATA, Micro, OperatorRule, Scales
from edgekit.graph.model import Operator
from edgekit.graph.tensor import Tensor

_RSQRT_BITS = 20
"""TFLite Micro keeps an inverse square root with this many fractional bits before it scales it."""
_LONGEST_L2_ROW = 2**15


class SquaredDifferenceLayer(Record, c_type="ek_squared_difference_layer"):
    shape: Pointer[Lines]
    size: Int32
    bits: Int32
    a_zero_point: Int32
    b_zero_point: Int32
    zero_point: Int32
    a_factor: Factor
    b_factor: Factor
    factor: Factor


class RsqrtLayer(Record, c_type="ek_rsqrt_layer"):
    count: Int32
    size: Int32
    input_zero_point: Int32
    zero_point: Int32
    factor: Factor


def _lower_squared_difference(builder: Builder, op: Operator) -> None:
    """As in ADD, both inputs are shifted up by `bits` and scaled to a common step."""
    a, b, y = builder.operands(op, 2)
    bits, common = 7 if y.dtype == np.int8 else 0, 2 * max(a.scale, b.scale)
    factor = checked_factor(op, common**2 / (2 ** (2 * bits) * y.scale))

    def layer_for(shape: Pointer[Lines]) -> SquaredDifferenceLayer:
        return SquaredDifferenceLayer(
            shape=shape,
            size=y.dtype.itemsize,
            bits=bits,
            a_zero_point=a.zero_point,
            b_zero_point=b.zero_point,
            zero_point=y.zero_point,
            a_factor=Factor.of(a.scale / common),
            b_factor=Factor.of(b.scale / common),
            factor=factor,
        )

    add_broadcasting(builder, op, ByLines("ek_squared_difference", layer_for))


def _lower_rsqrt(builder: Builder, op: Operator) -> None:
    x, y = builder.operands(op, 1)
    if y.is_float:
        lower_float_function(builder, op)
        return
    real = 1 / (math.sqrt(x.scale) * y.scale or math.nan)
    factor = checked_factor(op, real / 2**_RSQRT_BITS, max_shift=10)
    if factor == Factor.of(0):
        raise refuse_scales(op)
    layer = RsqrtLayer(
        count=y.size, size=y.dtype.itemsize, input_zero_point=x.zero_point, zero_point=y.zero_point, factor=factor
    )
    add_unary(builder, op, Contiguous("ek_rsqrt", (Pointer(layer),)))


def _check_l2(op: Operator, data: Sequence[Tensor], output: Tensor) -> None:
    if op.fused_activation or not output.shape or output.shape[-1] > _LONGEST_L2_ROW:
        raise refuse(op, f"has a fused activation, or rows of more than {_LONGEST_L2_ROW:,} values")


def _lower_l2(builder: Builder, op: Operator) -> None:
    x, y = builder.operands(op, 1)
    arguments = (y.dtype.itemsize, x.zero_point, y.size // y.shape[-1], y.shape[-1])
    add_unary(builder, op, Contiguous("ek_l2_normalization", arguments))


RULES = (
    OperatorRule(
        name="SQUARED_DIFFERENCE",
        inputs=(DATA, DATA),
        max_axes=5,
        evaluate=lambda op, inputs, shapes: tf.math.squared_difference(*at_equal_rank(inputs)),
        lower=_lower_squared_difference,
        is_costly=True,
        micro=Micro(litert_agrees=False),
    ),
    OperatorRule(
        name="RSQRT",
        # Rounding can bring a variance to zero, where the integer kernel saturates.
        evaluate=lambda op, inputs, shapes: tf.math.rsqrt(tf.maximum(inputs[0], 1e-24)),
        lower=_lower_rsqrt,
        micro=Micro(litert_agrees=False),
    ),
    OperatorRule(
        name="L2_NORMALIZATION",
        types=("int8", "float32"),
        max_axes=4,
        check=_check_l2,
        evaluate=lambda op, inputs, shapes: tf.math.l2_normalize(inputs[0], -1),
        scales=Scales.MINUS_ONE_TO_ONE,
        quantizes_as="TANH",
        lower=_lower_l2,
    ),
)
