"""HARD_SWISH."""

from collections.abc import Sequence

import numpy as np

from edgekit.compiler.ir import fixedpoint as fx
from edgekit.compiler.ir.refusals import checked_factor, refuse_scales
from edgekit.compiler.operators.elementwise import lower_float_function
from edgekit.compiler.operators.real import tf
from edgekit.compiler.operators.rule import Micro, OperatorRule
from edgekit.graph.model import Operator
from edgekit.graph.tensor import Tensor


def _on_int8(op: Operator, inputs: Sequence[Tensor], y: Tensor, values: Sequence[np.ndarray]) -> np.ndarray:
    """TFLite Micro computes the input and its gate in 16 bits, and multiplies them."""
    x = values[0] - inputs[0].zero_point << 7
    scale = inputs[0].scale / 128
    output = checked_factor(op, scale / y.scale, max_shift=0).to_15_bits()
    ramp = checked_factor(op, scale / (3 / 32768)).to_15_bits()
    if min(output.shift, ramp.shift) < -15:  # TFLite Micro shifts an int16 by these.
        raise refuse_scales(op)
    gate = fx.saturate(x << max(ramp.shift - 1, 0), np.int16)
    gate = fx.saturate(fx.doubling_high_mul(gate, ramp.multiplier >> 16, 15) << (ramp.shift > 0), np.int16)
    gate = (fx.round_shift(gate, max(-ramp.shift, 0)) + 2**15) >> 1
    product = gate * fx.doubling_high_mul(x, output.multiplier >> 16, 15)
    truncated = np.sign(product) * (np.abs(product) >> 15)
    return fx.saturate(fx.round_shift(truncated, -output.shift) + y.zero_point, np.int8)


RULES = (
    OperatorRule(
        name="HARD_SWISH",
        types=("int8", "float32"),
        evaluate=lambda op, inputs, shapes: inputs[0] * tf.nn.relu6(inputs[0] + 3) / 6,
        lower=lower_float_function,
        on_int8=_on_int8,
        micro=Micro(litert_agrees=False),
    ),
)
