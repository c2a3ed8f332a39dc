"""MUL."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from edgekit.compiler.ir import fixedpoint as fx
from edgekit.compiler.ir.fixedpoint import Factor
from edgekit.compiler.ir.layers import type_suffix
from edgekit.compiler.ir.records import Int16, Pointer, Record
from edgekit.compiler.ir.refusals import checked_factor
from edgekit.compiler.kernels.assembly import arithmetic
from edgekit.compiler.kernels.elementwise import ByLines, Lines, float_arithmetic
from edgekit.compiler.kernels.rescale import RescaleLayer
from edgekit.compiler.operators.builder import Builder
from edgekit.compiler.operators.elementwise import add_broadcasting
from edgekit.compiler.operators.real import at_equal_rank, tf
from edgekit.compiler.operators.rule import DATA, OperatorRule
from edgekit.graph.model import Graph, Operator
from edgekit.graph.scales import Range
from edgekit.graph.tensor import Tensor


class MulLayer(Record, c_type="ek_mul_layer"):
    shape: Pointer[Lines]
    factor: Factor
    a_zero_point: Int16
    b_zero_point: Int16
    zero_point: Int16
    low: Int16
    high: Int16


def product_factor(op: Operator, a: Tensor, b: Tensor, y: Tensor) -> Factor:
    return checked_factor(op, a.scale * b.scale / y.scale)


def _on_int8(op: Operator, inputs: Sequence[Tensor], y: Tensor, values: Sequence[np.ndarray]) -> np.ndarray:
    a, b = inputs
    product = (values[0] - a.zero_point) * (values[1] - b.zero_point)
    result = fx.wrap(fx.scale(product, product_factor(op, a, b, y)) + y.zero_point)
    return np.clip(result, *fx.activation_range(op.fused_activation, y))


def _lower(builder: Builder, op: Operator) -> None:
    a, b, y = builder.operands(op, 2)
    low, high = fx.activation_range(op.fused_activation, y)
    if y.is_float:
        add_broadcasting(builder, op, float_arithmetic(0, low, high))
        return
    factor = product_factor(op, a, b, y)
    for number, other in ((a, 1), (b, 0)):
        if y.dtype == np.int16 and number.data is not None and number.size == 1:
            rescale = RescaleLayer.of(y, y, factor, (low, high), gain=number.data.item())
            add_broadcasting(builder, op, rescale.bind(), [other])
            return

    def layer_for(shape: Pointer[Lines]) -> MulLayer:
        return MulLayer(
            shape=shape,
            factor=factor,
            a_zero_point=a.zero_point,
            b_zero_point=b.zero_point,
            zero_point=y.zero_point,
            low=low,
            high=high,
        )

    zero_points = a.zero_point, b.zero_point, y.zero_point
    formulas = partial(
        arithmetic.multiply,
        sizes=(y.dtype.itemsize, y.dtype.itemsize),
        zero_points=zero_points,
        factor=factor,
        clamp=(low, high),
    )
    add_broadcasting(builder, op, ByLines(f"ek_mul_{type_suffix(y.dtype)}", layer_for, formulas))


def _exact_range(graph: Graph, op: Operator, ranges: Mapping[int, Range], bits: int) -> Range | None:
    """A product with a number, such as the state decay, is exact when its range is scaled by that number."""
    number = graph.tensors[op.inputs[1]].data
    if number is None or number.size != 1 or number.item() <= 0:
        return None
    low, high = ranges[op.inputs[0]]
    return low * number.item(), high * number.item()


RULES = (
    OperatorRule(
        name="MUL",
        inputs=(DATA, DATA),
        evaluate=lambda op, inputs, shapes: tf.multiply(*at_equal_rank(inputs)),
        adjust_range=_exact_range,
        lower=_lower,
        on_int8=_on_int8,
        is_costly=True,
    ),
)
