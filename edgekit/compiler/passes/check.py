"""Refuses by name what the compiler lacks, and what TFLite Micro cannot run."""

import numpy as np

from edgekit.compiler.ir.network import Network
from edgekit.compiler.ir.refusals import refuse
from edgekit.compiler.operators import all_rules, rule_of
from edgekit.compiler.operators.rule import ALL_TYPES, DATA, OPTIONAL_CONSTANT
from edgekit.errors import InputError
from edgekit.graph.model import ABSENT, Activation, Graph, Operator
from edgekit.graph.tensor import Tensor

MAX_ELEMENTS = 1 << 22


def check(network: Network) -> Network:
    """Raises InputError unless the operators, the types and the states are ones that the compiler takes."""
    graph = network.graph
    _check_known(graph)
    if graph.external_buffers:
        raise InputError("The model's weights lie outside its flatbuffer, where TFLite Micro misses them. Inline them.")
    for index in (*graph.inputs.values(), *graph.outputs.values()):
        _check_activation(graph.tensors[index])
    ready = set(graph.inputs.values()) | {k for k, tensor in enumerate(graph.tensors) if tensor.data is not None}
    for op in graph.operators:
        if not op.outputs or not ready >= set(op.inputs) - {ABSENT} or ready & set(op.outputs):
            raise InputError(f"The .tflite file is damaged: {op.name} is out of order. Export the model again.")
        ready |= set(op.outputs)
        _check_operator(graph, op)
    if not ready >= set(graph.outputs.values()) or len(set(graph.inputs.values())) < len(graph.inputs):
        raise InputError("The .tflite file is damaged: its signature does not fit its graph. Export the model again.")
    _check_ties(graph)
    return network


def _check_known(graph: Graph) -> None:
    known = sorted(name for name, rule in all_rules().items() if not rule.is_internal)
    # Going backwards leaves the first layer of each kind.
    unknown = {op.name: op.layer for op in reversed(graph.operators) if op.name not in known}
    if unknown:
        lacking = ", ".join(f"{name} (layer {layer!r})" for name, layer in sorted(unknown.items()))
        raise InputError(f"The compiler lacks the operator {lacking}. Use only these: {', '.join(known)}.")


def _check_ties(graph: Graph) -> None:
    def described(tensor: Tensor) -> str:
        return f"{tensor.name} ({tensor.dtype} {tensor.shape}, scale {tensor.scale!r}, zero point {tensor.zero_point})"

    inputs, outputs = graph.input_tensors, graph.output_tensors
    for source, target in graph.state_pairs:
        if inputs[source].storage != outputs[target].storage:
            ends = f"{described(inputs[source])} and {described(outputs[target])}"
            raise InputError(f"{ends} are not tied. Give both ends one shape and one range.")


def _check_activation(tensor: Tensor) -> None:
    subject = f"Tensor {tensor.name!r}"
    if tensor.dtype.name not in ALL_TYPES:
        raise InputError(f"{subject} has type {tensor.dtype}. Use int8, int16 or float32.")
    if not 0 < tensor.size <= MAX_ELEMENTS:
        raise InputError(f"{subject} has {tensor.size:,} elements. Keep it between 1 and {MAX_ELEMENTS:,}.")
    if not tensor.is_float:
        zero_points = range(-128, 128) if tensor.dtype == np.int8 else (0,)
        if len(tensor.scales) != 1 or not 0 < tensor.scale < np.inf or tensor.zero_point not in zero_points:
            raise InputError(f"{subject} needs one positive scale and a zero point, 0 for int16. Quantize it again.")


def _check_operator(graph: Graph, op: Operator) -> None:
    rule = rule_of(op)
    data, outputs = _data_inputs(graph, op), [graph.tensors[index] for index in op.outputs]
    _check_types(op, data, outputs)
    for tensor in (*outputs, *data):
        _check_activation(tensor)
        if len(tensor.shape) > rule.max_axes:
            raise refuse(op, f"has {len(tensor.shape)} axes, more than TFLite Micro takes")
    if op.fused_activation not in list(Activation):
        raise refuse(op, "has a fused activation that TFLite Micro does not apply")
    rule.check(op, data, outputs[0])


def _data_inputs(graph: Graph, op: Operator) -> list[Tensor]:
    """Checks each input against its role, and gives those whose role is DATA."""
    rule = rule_of(op)
    roles = rule.inputs * max(1, len(op.inputs)) if rule.repeats_input else rule.inputs
    if len(op.inputs) > len(roles) or any(role != OPTIONAL_CONSTANT for role in roles[len(op.inputs) :]):
        raise refuse(op, f"has {len(op.inputs)} inputs", "Export the model again")
    data = []
    for role, index in zip(roles, op.inputs, strict=False):
        if role == OPTIONAL_CONSTANT and index == ABSENT:
            continue
        tensor = graph.tensors[index]
        if index == ABSENT or (role != DATA and tensor.data is None):
            raise refuse(op, "needs its weights, axes and sizes to be constants")
        if tensor.data is not None and not np.isfinite(tensor.data).all():
            raise refuse(op, "has a constant that is not finite", "Check the weights")
        if role == DATA:
            data.append(tensor)
    return data


def _check_types(op: Operator, data: list[Tensor], outputs: list[Tensor]) -> None:
    rule = rule_of(op)
    pairs = {(source.dtype.name, output.dtype.name) for source in data for output in outputs}
    allowed = {(name, name) for name in rule.types} | set(rule.conversions)
    if len(pairs) == 1 and pairs <= allowed:
        return
    types = sorted({name for pair in pairs for name in pair})
    if len(types) == 1 and types[0] in ALL_TYPES:
        remedy = f"Use {' or '.join(rule.types)}, or rewrite that layer"
        raise refuse(op, f"cannot run in {types[0]} on TFLite Micro", remedy)
    raise refuse(op, f"works on {' and '.join(types)}", "Use int8, int16 or float32 throughout")
