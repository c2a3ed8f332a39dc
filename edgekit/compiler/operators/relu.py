"""RELU, RELU6 and LEAKY_RELU. On integers, each is a change of scale and a clamp."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from edgekit.compiler.ir import fixedpoint as fx
from edgekit.compiler.ir.fixedpoint import Factor
from edgekit.compiler.ir.refusals import checked_factor, require_shape
from edgekit.compiler.kernels.rescale import RescaleLayer
from edgekit.compiler.operators.builder import Builder
from edgekit.compiler.operators.elementwise import add_unary, lower_float_function
from edgekit.compiler.operators.real import tf
from edgekit.compiler.operators.rule import Micro, OperatorRule, Value
from edgekit.graph.model import Activation, Operator
from edgekit.graph.tensor import Tensor

Rescale = Callable[[Operator, Tensor, Tensor], RescaleLayer]


def _relu(op: Operator, x: Tensor, y: Tensor) -> RescaleLayer:
    return RescaleLayer.of(x, y, checked_factor(op, x.scale / y.scale), fx.activation_range(Activation.RELU, y))


def _relu6(op: Operator, x: Tensor, y: Tensor) -> RescaleLayer:
    """TFLite Micro only clamps, whatever the output's scale is."""
    return RescaleLayer.of(x, x, Factor.of(1), fx.activation_range(Activation.RELU6, x))


def _leaky_relu(op: Operator, x: Tensor, y: Tensor) -> RescaleLayer:
    alpha = op.options["alpha"]
    negative = (-1 if alpha < 0 else 1, checked_factor(op, x.scale * abs(alpha) / y.scale))
    clamp = fx.activation_range(Activation.NONE, y)
    return RescaleLayer.of(x, y, checked_factor(op, x.scale / y.scale), clamp, negative)


def rescaling_rule(name: str, rescale: Rescale, real: Callable[[Operator, Value], Value]) -> OperatorRule:
    def lower(builder: Builder, op: Operator) -> None:
        x, y = builder.operands(op, 1)
        if y.is_float:
            lower_float_function(builder, op)
        elif (layer := rescale(op, x, y)).changes_nothing:
            require_shape(op, y, x.shape)
            builder.values[op.outputs[0]] = builder.view(op.inputs[0])
        else:
            add_unary(builder, op, layer.bind())

    def on_int8(op: Operator, inputs: Sequence[Tensor], y: Tensor, values: Sequence[np.ndarray]) -> np.ndarray:
        return rescale(op, inputs[0], y).apply(values[0])

    return OperatorRule(
        name=name,
        evaluate=lambda op, inputs, shapes: real(op, inputs[0]),
        lower=lower,
        on_int8=on_int8,
        micro=Micro(litert_agrees=False),
    )


RULES = (
    replace(
        rescaling_rule("RELU", _relu, lambda op, x: tf.nn.relu(x)),
        micro=Micro(has_few_options=True, litert_agrees=False),
    ),
    replace(rescaling_rule("RELU6", _relu6, lambda op, x: tf.nn.relu6(x)), quantizes_as="RELU"),
    replace(
        rescaling_rule("LEAKY_RELU", _leaky_relu, lambda op, x: tf.nn.leaky_relu(x, op.options["alpha"])),
        quantizes_as="RELU",
    ),
)
