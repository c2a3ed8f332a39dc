"""LOGISTIC and TANH, and SILU, which the compiler makes of `x * LOGISTIC(x)`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from edgekit.compiler.ir import fixedpoint as fx
from edgekit.compiler.ir.fixedpoint import Factor
from edgekit.compiler.ir.records import Array, Pointer
from edgekit.compiler.ir.refusals import checked_factor, refuse, refuse_scales
from edgekit.compiler.kernels.elementwise import Contiguous, from_formulas
from edgekit.compiler.kernels.sigmoid import SigmoidLayer
from edgekit.compiler.operators.builder import Builder
from edgekit.compiler.operators.elementwise import add_unary, lower_float_function
from edgekit.compiler.operators.mul import product_factor
from edgekit.compiler.operators.real import tf
from edgekit.compiler.operators.rule import Micro, OperatorRule, Scales
from edgekit.graph.model import Graph, Operator
from edgekit.graph.tensor import Tensor


def with_silu(graph: Graph) -> tuple[Operator, ...]:
    """The graph's operators, with SILU in place of each MUL of a tensor by its own LOGISTIC."""
    input_of_gate = {op.outputs[0]: op.inputs[0] for op in graph.operators if op.name == "LOGISTIC"}

    def fused(op: Operator) -> Operator:
        if op.name == "MUL" and not op.fused_activation:
            for x, gate in (op.inputs, op.inputs[::-1]):
                if input_of_gate.get(gate) == x:
                    return replace(op, name="SILU", inputs=(x,), options={"gate": graph.tensors[gate]})
        return op

    return tuple(map(fused, graph.operators))


def _on_int8(op: Operator, inputs: Sequence[Tensor], y: Tensor, values: Sequence[np.ndarray]) -> np.ndarray:
    x = values[0] - inputs[0].zero_point
    factor = checked_factor(op, inputs[0].scale * 2**27)
    if factor.shift < 0 or (op.name == "LOGISTIC" and y.zero_point != -128):
        raise refuse_scales(op)
    # Beyond this many steps from zero, the output is saturated.
    radius = math.floor(15 * 2.0 ** (27 - factor.shift))
    scaled = fx.scale(np.where(np.abs(x) < radius, x, 0), factor)
    curve = fx.round_shift(fx.tanh(scaled), 24) if op.name == "TANH" else fx.round_shift(fx.logistic(scaled), 23) - 128
    return np.where(x <= -radius, -128, np.where(x >= radius, 127, fx.saturate(curve, np.int8)))


@cache
def _curve() -> Array:
    """TFLite Micro's points of the logistic function, in steps of 1/24. Each is moved by half its chord's error."""
    at = np.arange(256.0)
    value, middle, following = (65536 / (1 + np.exp(-(at + offset) / 24)) for offset in (0, 0.5, 1))
    points = np.round(value + (middle - (value + following) / 2) / 2).astype(np.int64)
    points[-1] = 65535
    return Array("curve", (points << 16 | np.diff(points, append=65535)).astype(np.uint32))


def sigmoid_layer(op: Operator, x: Tensor, y: Tensor) -> SigmoidLayer:
    """The record of the int16 kernels."""
    gate = op.options.get("gate", y)
    exponent = math.log2(x.scale) + 12
    is_power_of_two = abs(exponent - round(exponent)) < 1e-3
    if is_power_of_two and round(exponent) in ((0, 1) if op.name == "TANH" else (0,)):
        multiplier, shift = 3.0 * 2 ** round(exponent), 0
    else:
        multiplier, shift = x.scale * 4096 * 3, 0
        while multiplier <= 32767 / 2:
            multiplier, shift = 2 * multiplier, shift + 1
    if multiplier >= 65536:
        cause = f"has an input scale of {x.scale:.3g}, which overflows TFLite Micro's arithmetic for this function"
        raise refuse(
            op, cause, "Quantize the model again, on real input and real states, or give edgekit the float model"
        )
    if shift > 30 or abs(math.log2(gate.scale) + 15) >= 1e-3:
        raise refuse_scales(op)
    factor = product_factor(op, x, gate, y) if op.name == "SILU" else Factor.of(0)
    return SigmoidLayer(curve=_curve(), count=y.size, multiplier=int(multiplier), shift=shift, factor=factor)


def _lower(builder: Builder, op: Operator) -> None:
    x, y = builder.operands(op, 1)
    if y.is_float:
        lower_float_function(builder, op)
    else:
        name, layer = op.name.lower(), sigmoid_layer(op, x, y)
        add_unary(
            builder, op, Contiguous(f"ek_{name}_s16", (Pointer(layer),), generate=from_formulas(layer.formulas(name)))
        )


RULES = (
    OperatorRule(
        name="LOGISTIC",
        evaluate=lambda op, inputs, shapes: tf.sigmoid(inputs[0]),
        scales=Scales.ZERO_TO_ONE,
        lower=_lower,
        on_int8=_on_int8,
        micro=Micro(has_few_options=True),
    ),
    OperatorRule(
        name="TANH",
        evaluate=lambda op, inputs, shapes: tf.tanh(inputs[0]),
        scales=Scales.MINUS_ONE_TO_ONE,
        lower=_lower,
        on_int8=_on_int8,
        micro=Micro(has_few_options=True),
    ),
    OperatorRule(name="SILU", evaluate=None, lower=_lower, is_internal=True),
)
