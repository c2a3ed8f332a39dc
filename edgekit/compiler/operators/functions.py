"""Functions of one value that TFLite Micro has in float32, and for ABS and ELU in integers too."""

from collections.abc import Sequence

import numpy as np

from edgekit.compiler.ir import fixedpoint as fx
from edgekit.compiler.ir.refusals import checked_factor
from edgekit.compiler.operators.builder import Builder
from edgekit.compiler.operators.elementwise import lower_float_function
from edgekit.compiler.operators.prelu import add_prelu
from edgekit.compiler.operators.real import tf
from edgekit.compiler.operators.rule import Micro, OperatorRule
from edgekit.graph.model import Operator
from edgekit.graph.tensor import Tensor

_FLOAT_ONLY = ("SQRT", "SQUARE", "NEG", "EXP", "LOG", "SIN", "COS")


def _abs_on_int8(op: Operator, inputs: Sequence[Tensor], y: Tensor, values: Sequence[np.ndarray]) -> np.ndarray:
    x = inputs[0]
    scaled = fx.scale(np.abs(values[0] - x.zero_point), checked_factor(op, x.scale / y.scale))
    return fx.saturate(fx.wrap(scaled + y.zero_point), np.int8)


def _lower_abs(builder: Builder, op: Operator) -> None:
    """In int16 it is a PRELU whose one slope is -1."""
    _, y = builder.operands(op, 1)
    if y.is_float:
        lower_float_function(builder, op)
        return
    slope = Tensor("slope", (), np.dtype(np.int8), data=np.array(-1, np.int8))
    add_prelu(builder, op, slope)


def _elu_on_int8(op: Operator, inputs: Sequence[Tensor], y: Tensor, values: Sequence[np.ndarray]) -> np.ndarray:
    """TFLite Micro fills its table in float32."""
    real = inputs[0].dequantize(values[0])
    result = np.where(real < 0, np.exp(np.minimum(real, 0).astype(float)).astype(np.float32) - 1, real)
    with np.errstate(over="ignore"):
        steps = np.clip(result * (1 / np.float32(y.scale)), -1024, 1024)
    return fx.saturate(fx.round_away(steps).astype(np.int64) + y.zero_point, np.int8)


RULES = (
    *(OperatorRule(name=name, types=("float32",), evaluate=None, lower=lower_float_function) for name in _FLOAT_ONLY),
    OperatorRule(
        name="ABS",
        evaluate=lambda op, inputs, shapes: tf.abs(inputs[0]),
        quantizes_as="RELU",
        lower=_lower_abs,
        on_int8=_abs_on_int8,
        micro=Micro(litert_agrees=False),
    ),
    OperatorRule(
        name="ELU",
        types=("int8", "float32"),
        evaluate=lambda op, inputs, shapes: tf.nn.elu(inputs[0]),
        quantizes_as="RELU",
        lower=lower_float_function,
        on_int8=_elu_on_int8,
        micro=Micro(kept_bytes=lambda op, inputs, output: 256, litert_agrees=False),
    ),
)
