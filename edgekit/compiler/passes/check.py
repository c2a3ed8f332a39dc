"""Refuses by name what the compiler lacks, and what TFLite Micro cannot run."""

import re
from collections import Counter
from collections.abc import Collection

import numpy as np

from edgekit.compiler.ir.network import Network
from edgekit.compiler.ir.refusals import refuse
from edgekit.compiler.operators import all_rules, rule_of
from edgekit.compiler.operators.rule import ALL_TYPES, DATA, OPTIONAL_CONSTANT, STATE
from edgekit.errors import InputError
from edgekit.graph.model import ABSENT, Activation, Graph, Operator
from edgekit.graph.tensor import Tensor

MAX_ELEMENTS = 1 << 22
MAX_TOTAL_ELEMENTS = 1 << 26
PORT_TYPES = (*ALL_TYPES, "uint8", "int32")
_ONLY_IN_MICRO = """ADD_N ARG_MIN BROADCAST_ARGS CAST CEIL CUMSUM DYNAMIC_UPDATE_SLICE EMBEDDING_LOOKUP EQUAL FILL FLOOR
FLOOR_DIV FLOOR_MOD GATHER_ND GREATER GREATER_EQUAL IF L2_POOL_2D LESS LESS_EQUAL LOG_SOFTMAX LOGICAL_AND LOGICAL_NOT
LOGICAL_OR NOT_EQUAL REDUCE_ALL REDUCE_MIN RESIZE_BILINEAR ROUND SELECT_V2 SHAPE WHILE ZEROS_LIKE""".split()  # noqa: SIM905


def check(network: Network) -> Network:
    """Raises InputError unless the operators, the types and the states are ones that the compiler takes."""
    graph = network.graph
    check_known(graph)
    _check_variables(graph)
    _check_total_size(graph)
    if graph.external_buffers:
        raise InputError("The model's weights lie outside its flatbuffer, where TFLite Micro misses them. Inline them.")
    for name, index in (*graph.inputs.items(), *graph.outputs.items()):
        _check_activation(graph.tensors[index], f"The model's {name!r}")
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


def check_known(graph: Graph, also: Collection[str] = ()) -> None:
    """Names the first layer of each kind of operator that the compiler lacks."""
    known = {name for name, rule in all_rules().items() if not rule.is_internal} | set(also)
    unknown = {op.name: op.layer for op in reversed(graph.operators) if op.name not in known}
    if not unknown:
        return
    lacking = ", ".join(f"{name} (layer {layer!r})" for name, layer in sorted(unknown.items()))
    neither = sorted(name for name in unknown if name not in _ONLY_IN_MICRO and not re.match("custom '(?!Flex)", name))
    micro = f" TFLite Micro has no kernel for {', '.join(neither)} either." if neither else ""
    remedy = "Replace that layer, or move it out of the model and into your firmware."
    if {"WHILE", "IF"} & unknown.keys():
        remedy = "A loop or a branch cannot be compiled: give edgekit the Keras or ONNX model, which it will unroll."
    raise InputError(
        f"The compiler lacks the operator {lacking}.{micro} {remedy} docs/compiler.md lists the operators."
    )


def _check_total_size(graph: Graph) -> None:
    total = sum(graph.tensors[index].size for op in graph.operators for index in op.outputs)
    if total > MAX_TOTAL_ELEMENTS:
        raise InputError(
            f"The layers give {total:,} values a call, and the limit is {MAX_TOTAL_ELEMENTS:,}. Use a smaller input."
        )


def _check_ties(graph: Graph) -> None:
    def described(tensor: Tensor) -> str:
        return f"{tensor.name} ({tensor.dtype} {tensor.shape}, scale {tensor.scale!r}, zero point {tensor.zero_point})"

    inputs, outputs = graph.input_tensors, graph.output_tensors
    for source, target in graph.state_pairs:
        if inputs[source].storage != outputs[target].storage:
            ends = f"{described(inputs[source])} and {described(outputs[target])}"
            raise InputError(f"{ends} are not tied. Give both ends one shape and one range.")


def _check_activation(tensor: Tensor, subject: str) -> None:
    if tensor.dtype.name not in PORT_TYPES:
        raise InputError(f"{subject} has type {tensor.dtype}, which TFLite Micro lacks. Use int8, int16 or float32.")
    if not 0 < tensor.size <= MAX_ELEMENTS:
        raise InputError(f"{subject} has {tensor.size:,} elements. Keep it between 1 and {MAX_ELEMENTS:,}.")
    is_a_count = tensor.dtype == np.int32 and not tensor.scales
    if not tensor.is_float and not is_a_count:
        limits = np.iinfo(tensor.dtype)
        if (
            len(tensor.scales) != 1
            or not 0 < tensor.scale < np.inf
            or not limits.min <= tensor.zero_point <= limits.max
        ):
            raise InputError(
                f"{subject} needs one positive scale, and a zero point that it can store. Quantize it again."
            )


def _check_operator(graph: Graph, op: Operator) -> None:
    rule = rule_of(op)
    data, outputs = _data_inputs(graph, op), [graph.tensors[index] for index in op.outputs]
    _check_types(op, data, outputs)
    states = [graph.tensors[index] for index in op.inputs if index != ABSENT and graph.tensors[index].is_variable]
    for tensor in (*outputs, *data, *states):
        _check_activation(tensor, f"Tensor {tensor.name!r} of layer {op.layer!r}")
        if len(tensor.shape) > rule.max_axes:
            raise refuse(op, f"has {len(tensor.shape)} axes, more than TFLite Micro takes")
        if tensor.dtype == np.int16 and tensor.zero_point and not rule.conversions:
            raise refuse(op, "needs a zero point, 0 for int16, on each tensor", "Quantize the model again")
    if op.fused_activation not in list(Activation) and not rule.applies_activation:
        raise refuse(op, "has a fused activation that TFLite Micro does not apply")
    if len(outputs) > 1 and not rule.rearrange:
        raise refuse(op, f"has {len(outputs)} outputs", "Export the model again")
    rule.check(op, data, outputs[0])


def _check_variables(graph: Graph) -> None:
    """A variable is both ends of a state, and belongs to the one operator that updates it."""
    uses = Counter(index for op in graph.operators for index in op.inputs)
    states = {graph.inputs[a] for a, b in graph.state_pairs if graph.inputs[a] == graph.outputs[b]}
    ports = Counter((*graph.inputs.values(), *graph.outputs.values()))
    for index, tensor in enumerate(graph.tensors):
        if (
            tensor.is_variable
            and (uses[index] or ports[index])
            and (uses[index], ports[index], index in states) != (1, 2, True)
        ):
            cause = f"Tensor {tensor.name!r} is a variable that is not the state of one LSTM or SVDF"
            raise InputError(f"{cause}. Convert the model again.")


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
        if index != ABSENT and tensor.is_variable != (role == STATE):
            raise refuse(op, "has a variable in the wrong place", "Convert the model again")
        if index == ABSENT or (role not in (DATA, STATE) and tensor.data is None):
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
    if types == ["uint8"]:
        raise refuse(op, "computes in uint8, which TFLite Micro no longer runs", "Convert the model again, to int8")
    if len(types) == 1 and types[0] in ALL_TYPES and rule.types:
        remedy = f"Use {' or '.join(rule.types)}, or rewrite that layer"
        raise refuse(op, f"cannot run in {types[0]} on TFLite Micro", remedy)
    raise refuse(
        op, f"works on {' and '.join(types)}, which TFLite Micro cannot", "Use int8, int16 or float32 throughout"
    )
