"""MINIMUM and MAXIMUM. They compare stored values and rescale nothing, so all three tensors should share a range."""

from collections.abc import Sequence

import numpy as np

from edgekit.compiler.ir.records import Int32, Pointer, Record
from edgekit.compiler.kernels.elementwise import ByLines, Lines
from edgekit.compiler.operators.builder import Builder
from edgekit.compiler.operators.elementwise import add_broadcasting
from edgekit.compiler.operators.real import at_equal_rank, tf
from edgekit.compiler.operators.rule import DATA, OperatorRule, Scales, Shapes, Value
from edgekit.graph.model import Operator
from edgekit.graph.tensor import Tensor


class ExtremumLayer(Record, c_type="ek_extremum_layer"):
    shape: Pointer[Lines]
    size: Int32
    takes_larger: Int32


def _rule(name: str, takes_larger: bool) -> OperatorRule:
    def evaluate(op: Operator, inputs: Sequence[Value], shapes: Shapes) -> Value:
        return (tf.maximum if takes_larger else tf.minimum)(*at_equal_rank(inputs))

    def on_int8(op: Operator, inputs: Sequence[Tensor], y: Tensor, values: Sequence[np.ndarray]) -> np.ndarray:
        return (np.maximum if takes_larger else np.minimum)(values[0], values[1])

    def lower(builder: Builder, op: Operator) -> None:
        size = builder.tensors[op.outputs[0]].dtype.itemsize
        bind = ByLines("ek_extremum", lambda shape: ExtremumLayer(shape=shape, size=size, takes_larger=takes_larger))
        add_broadcasting(builder, op, bind)

    return OperatorRule(
        name=name,
        inputs=(DATA, DATA),
        max_axes=5,
        evaluate=evaluate,
        scales=Scales.SHARED,
        quantizes_as="MAXIMUM",
        lower=lower,
        on_int8=on_int8,
    )


RULES = (_rule("MINIMUM", takes_larger=False), _rule("MAXIMUM", takes_larger=True))
