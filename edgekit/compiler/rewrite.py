"""Rewrites of the operator list: chains become tables, SiLU becomes one operator, and the order saves memory."""

from collections.abc import Sequence

import numpy as np

from edgekit.compiler import pointwise
from edgekit.compiler.support import refusing_misfits
from edgekit.graph.model import Graph, Operator
from edgekit.graph.states import signals, state_pairs


def rewrite(graph: Graph) -> list[Operator]:
    """The operators to lower, in order. Two are new: TABLE, with the option `table`, and SILU."""
    return _schedule(graph, _fuse_silu(graph, _fuse_tables(graph)))


def _fuse_tables(graph: Graph) -> list[Operator]:
    """Every int8 tensor that is a function of one other becomes a table of that one. Unused links are dropped later."""
    pointwise_names = (*pointwise.UNARY, *pointwise.BINARY)
    stored = {index for op in graph.operators if op.name not in pointwise_names for index in op.inputs}
    stored |= set(graph.outputs.values())
    chains: dict[int, tuple[int, np.ndarray]] = {}
    result = []
    for op in graph.operators:
        with refusing_misfits(op, graph.tensors[op.outputs[0]]):
            table = _table(graph, op, chains) if op.name in pointwise_names else None
        if table and op.outputs[0] not in stored:
            chains[op.outputs[0]] = table
        result.append(Operator("TABLE", (table[0],), op.outputs, {"table": table[1]}) if table else op)
    return result


def _table(graph: Graph, op: Operator, chains: dict[int, tuple[int, np.ndarray]]) -> tuple[int, np.ndarray] | None:
    inputs, y = [graph.tensors[index] for index in op.inputs], graph.tensors[op.outputs[0]]
    if any(tensor.dtype != np.int8 for tensor in (*inputs, y)):
        return None
    roots, values = set(), []
    for index, tensor in zip(op.inputs, inputs, strict=True):
        if len(inputs) == 2 and tensor.data is not None and (tensor.data == tensor.data.flat[0]).all():
            values.append(np.asarray(tensor.data.flat[0], np.int64))
        else:
            root, table = chains.get(index, (index, pointwise.INT8_VALUES))
            roots.add(root)
            values.append(table)
    if len(roots) != 1 or graph.tensors[min(roots)].size != y.size:
        return None
    if len(inputs) == 1:
        return min(roots), pointwise.unary_int8(op, inputs[0], y, values[0])
    return min(roots), pointwise.binary(op, inputs[0], inputs[1], y, values[0], values[1])


def _fuse_silu(graph: Graph, operators: Sequence[Operator]) -> list[Operator]:
    """x * LOGISTIC(x) in int16 or float32; in int8 it is already a table."""
    gates = {op.outputs[0]: op.inputs[0] for op in operators if op.name == "LOGISTIC"}

    def fused(op: Operator) -> Operator:
        if op.name == "MUL" and not op.options.get("fused_activation_function"):
            for x, gate in (op.inputs, op.inputs[::-1]):
                if gates.get(gate) == x:
                    return Operator("SILU", (x,), op.outputs, {"gate": graph.tensors[gate]})
        return op

    return list(map(fused, operators))


def _schedule(graph: Graph, operators: Sequence[Operator]) -> list[Operator]:
    """Depth first from the outputs, the longest chain first, so that each tensor is made just before its use."""
    makers = {index: op for op in operators for index in op.outputs}
    heights: dict[int, int] = {}
    for op in operators:
        heights.update(dict.fromkeys(op.outputs, 1 + max(heights.get(index, 0) for index in op.inputs)))
    states = [graph.outputs[target] for _, target in state_pairs(graph.inputs, graph.outputs)]
    stack = [*reversed(states), *(graph.outputs[name] for name in reversed(signals(graph.outputs)))]
    order: dict[Operator, None] = {}
    while stack:
        maker = makers.get(stack[-1])
        if maker is None or maker in order:
            stack.pop()
            continue
        missing = [index for index in maker.inputs if index in makers and makers[index] not in order]
        if missing:
            stack.append(max(missing, key=heights.__getitem__))
            continue
        order[maker] = None
        # A state that is one step away is finished now, which frees what it is made from.
        stack += [
            k
            for k in states
            if k in makers
            and set(makers[k].inputs) & set(maker.outputs)
            and all(index not in makers or makers[index] in order for index in makers[k].inputs)
        ]
    return list(order)
