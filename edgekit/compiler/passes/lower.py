"""Turns the operators into layers."""

from dataclasses import replace
from typing import Literal

from edgekit.compiler.ir.layers import shape_text
from edgekit.compiler.ir.network import Network
from edgekit.compiler.ir.refusals import refusing_misfits
from edgekit.compiler.ir.views import Buffer
from edgekit.compiler.operators import rule_of
from edgekit.compiler.operators.builder import Builder
from edgekit.compiler.operators.rule import DATA
from edgekit.graph.model import Graph, Operator
from edgekit.graph.states import signals
from edgekit.graph.tensor import Tensor


def lower(network: Network) -> Network:
    """Every result gets a buffer of its own. Copies at the end fill the outputs and the new states."""
    graph = network.graph
    input_tensors, output_tensors = graph.input_tensors, graph.output_tensors
    inputs = {name: _port("arena", input_tensors[name]) for name in signals(graph.inputs)}
    outputs = {name: _port("arena", output_tensors[name]) for name in signals(graph.outputs)}
    states = {name: _port("state", input_tensors[name]) for name, _ in graph.state_pairs}

    builder = Builder(graph)
    for name, buffer in (inputs | states).items():
        builder.values[graph.inputs[name]] = buffer.view()
    for op in graph.operators:
        builder.name = op.layer
        builder.shapes = _shapes(graph, op)
        with refusing_misfits(op):
            rule_of(op).lower(builder, op)
    for name, buffer in outputs.items():
        builder.name = name
        builder.copy(builder.view(graph.outputs[name]), buffer.view())
    _update_states(builder, graph, states)
    return replace(network, layers=tuple(builder.layers), inputs=inputs, outputs=outputs, states=states)


def _port(space: Literal["arena", "state"], tensor: Tensor) -> Buffer:
    return Buffer(space, tensor.dtype, tensor.shape, port=tensor.name)


def _shapes(graph: Graph, op: Operator) -> str:
    rule = rule_of(op)
    data = [index for role, index in zip(rule.inputs, op.inputs, strict=False) if role == DATA]
    operands = " and ".join(shape_text(graph.tensors[index].shape) for index in data)
    weights = f", weights {shape_text(graph.tensors[op.inputs[1]].shape)}" if rule.weights else ""
    return f"{operands} -> {shape_text(graph.tensors[op.outputs[0]].shape)}{weights}"


def _update_states(builder: Builder, graph: Graph, states: dict[str, Buffer]) -> None:
    """A new state that is still part of an old one is set aside first, since the old ones are about to change."""
    updates = []
    for source, target in graph.state_pairs:
        builder.name = target
        view = builder.view(graph.outputs[target])
        is_unchanged = view.buffer is states[source] and view.is_contiguous()
        if not is_unchanged:
            updates.append((target, builder.copied(view) if view.buffer.space == "state" else view, states[source]))
    for name, view, state in updates:
        builder.name = name
        builder.copy(view, state.view())
