"""Turns a graph into layers, from its pinned inputs and states to its pinned outputs and new states."""

from collections.abc import Callable
from dataclasses import dataclass

from edgekit.compiler import conv, elementwise, matmul, movement, pointwise, reductions
from edgekit.compiler.builder import Builder
from edgekit.compiler.layers import Layer
from edgekit.compiler.rewrite import rewrite
from edgekit.compiler.support import refusing_misfits
from edgekit.compiler.views import Buffer, View
from edgekit.graph.model import Graph, Operator
from edgekit.graph.states import signals, state_pairs
from edgekit.graph.tensor import Tensor

_LOWERINGS: dict[str, Callable[[Builder, Operator], None]] = {
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D"), conv.lower_conv),
    **dict.fromkeys(pointwise.BINARY, elementwise.lower_binary),
    **dict.fromkeys((*pointwise.UNARY, "SILU"), elementwise.lower_unary),
    **dict.fromkeys(("AVERAGE_POOL_2D", "MAX_POOL_2D"), reductions.lower_pool),
    **dict.fromkeys(("MEAN", "REDUCE_MAX"), reductions.lower_reduce),
    **dict.fromkeys(movement.VIEWS, movement.lower_view),
    **dict.fromkeys(("CONCATENATION", "PACK"), movement.lower_join),
    "FULLY_CONNECTED": conv.lower_dense,
    "BATCH_MATMUL": matmul.lower_matmul,
    "TABLE": elementwise.lower_table,
    "SOFTMAX": reductions.lower_softmax,
    "PAD": movement.lower_pad,
}


@dataclass(frozen=True)
class Lowered:
    """Buffers go by signature name, and a state's by that of its input. Only copies at the very end write states."""

    layers: list[Layer]
    inputs: dict[str, Buffer]
    outputs: dict[str, Buffer]
    states: dict[str, Buffer]


def lower(graph: Graph) -> Lowered:
    builder, pairs = Builder(graph), state_pairs(graph.inputs, graph.outputs)
    inputs = {name: _pinned(graph.tensors[graph.inputs[name]]) for name in signals(graph.inputs)}
    outputs = {name: _pinned(graph.tensors[graph.outputs[name]]) for name in signals(graph.outputs)}
    states = {name: _pinned(graph.tensors[graph.inputs[name]], is_state=True) for name, _ in pairs}
    for name, buffer in (inputs | states).items():
        builder.values[graph.inputs[name]] = buffer.view(graph.tensors[graph.inputs[name]].shape)
    names = {index: name for name, index in graph.outputs.items()}
    for op in rewrite(graph):
        y = graph.tensors[op.outputs[0]]
        builder.name = names.get(op.outputs[0]) or _short_name(y.name)
        with refusing_misfits(op, y):
            _LOWERINGS[op.name](builder, op)
    for name, buffer in outputs.items():
        builder.name = name
        view = builder.view(graph.outputs[name])
        builder.copy(view, buffer.view(view.shape))
    # A new state that is still part of an old one is set aside first, since the old ones are about to change.
    updates: list[tuple[str, View, View]] = []
    for source, target in pairs:
        builder.name = target
        view = builder.view(graph.outputs[target])
        if view.buffer is states[source] and view.is_contiguous():
            continue
        if view.buffer.space == "state":
            view = builder.copied(view)
        updates.append((target, view, states[source].view(view.shape)))
    for builder.name, view, state in updates:
        builder.copy(view, state)
    return Lowered(builder.layers, inputs, outputs, states)


def _pinned(tensor: Tensor, is_state: bool = False) -> Buffer:
    return Buffer("state" if is_state else "arena", tensor.dtype, tensor.size, pinned=True)


def _short_name(name: str) -> str:
    """The converter joins the paths of fused nodes with semicolons: model/layer/operation;..."""
    path = max(name.split(";"), key=lambda part: part.count("/")).split("/")
    return "/".join(path[1:-1] or path[-1:])[-40:] or "layer"
