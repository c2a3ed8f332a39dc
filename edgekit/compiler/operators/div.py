"""DIV."""

import math

from edgekit.compiler.ir import fixedpoint as fx
from edgekit.compiler.ir.fixedpoint import Factor
from edgekit.compiler.ir.records import Float32, Int32, Pointer, Record
from edgekit.compiler.ir.refusals import checked_factor
from edgekit.compiler.kernels.elementwise import ByLines, Lines
from edgekit.compiler.operators.builder import Builder
from edgekit.compiler.operators.elementwise import add_broadcasting
from edgekit.compiler.operators.rule import DATA, Micro, OperatorRule
from edgekit.graph.model import Operator


class DivLayer(Record, c_type="ek_div_layer"):
    shape: Pointer[Lines]
    size: Int32
    a_zero_point: Int32
    b_zero_point: Int32
    zero_point: Int32
    factor: Factor
    low: Float32
    high: Float32


def _lower(builder: Builder, op: Operator) -> None:
    a, b, y = builder.operands(op, 2)
    factor = checked_factor(op, a.scale / (b.scale * y.scale or math.nan), max_shift=22)
    low, high = fx.activation_range(op.fused_activation, y)

    def layer_for(shape: Pointer[Lines]) -> DivLayer:
        return DivLayer(
            shape=shape,
            size=y.dtype.itemsize,
            a_zero_point=a.zero_point,
            b_zero_point=b.zero_point,
            zero_point=y.zero_point,
            factor=factor,
            low=float(low),
            high=float(high),
        )

    add_broadcasting(builder, op, ByLines("ek_div", layer_for))


RULES = (
    # edgekit does not quantize it, because rounding can bring a divisor to zero, on which TFLite Micro aborts.
    OperatorRule(
        name="DIV",
        inputs=(DATA, DATA),
        types=("int8", "float32"),
        max_axes=5,
        evaluate=None,
        lower=_lower,
        is_costly=True,
        micro=Micro(litert_agrees=False),
    ),
)
