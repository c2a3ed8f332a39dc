"""A .tflite in real arithmetic, on many frames at once and differentiable."""

from collections.abc import Mapping

import tensorflow as tf

from edgekit.compiler.operators import rule_of
from edgekit.compiler.operators.rule import Value
from edgekit.graph.model import ABSENT, Activation, Graph, Operator

_FUSED = {
    Activation.NONE: tf.identity,
    Activation.RELU: tf.nn.relu,
    Activation.RELU_N1_TO_1: lambda x: tf.clip_by_value(x, -1, 1),
    Activation.RELU6: tf.nn.relu6,
}


def constants(graph: Graph) -> dict[int, Value]:
    return {index: tensor.real_data()[None] for index, tensor in enumerate(graph.tensors) if tensor.data is not None}


def evaluate(graph: Graph, inputs: Mapping[str, Value]) -> dict[int, Value]:
    """The value of every tensor, by its index."""
    values = constants(graph) | {graph.inputs[name]: value for name, value in inputs.items()}
    for op in graph.operators:
        values.update(zip(op.outputs, apply(graph, op, values), strict=True))
    return values


def apply(graph: Graph, op: Operator, values: Mapping[int, Value]) -> list[Value]:
    """The operator's outputs."""
    compute = rule_of(op).evaluate
    assert compute, f"{op.name} is in no float model"
    shapes = [graph.tensors[index].shape for index in op.outputs]
    results = compute(op, [values[index] for index in op.inputs if index != ABSENT], shapes)
    activation = _FUSED[Activation(op.fused_activation)]
    parts = results if isinstance(results, list) else [results]
    return [activation(tf.reshape(part, (-1, *shape))) for part, shape in zip(parts, shapes, strict=True)]
