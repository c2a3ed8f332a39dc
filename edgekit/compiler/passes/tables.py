"""The passes that replace several element-wise operators with one."""

from dataclasses import dataclass, replace

import numpy as np

from edgekit.compiler.ir.fixedpoint import INT8_VALUES
from edgekit.compiler.ir.network import Network
from edgekit.compiler.ir.refusals import refusing_misfits
from edgekit.compiler.operators import rule_of
from edgekit.compiler.operators.sigmoid import with_silu
from edgekit.graph.model import Graph, Operator


@dataclass(frozen=True)
class _Function:
    """A tensor as a function of one other: its value is `table[source's value + 128]`."""

    source: int
    table: np.ndarray


def make_tables(network: Network) -> Network:
    """Every int8 tensor that is a function of one other becomes a TABLE of that one.

    The inner links of a chain are then unused, and scheduling drops them.
    """
    graph = network.graph
    # These tensors must exist in memory anyway, so a chain starts anew from each.
    stored = {index for op in graph.operators if not rule_of(op).on_int8 for index in op.inputs}
    stored |= set(graph.outputs.values())
    functions: dict[int, _Function] = {}
    operators = []
    for op in graph.operators:
        with refusing_misfits(op):
            function = _as_function(graph, op, functions)
        if function:
            op = replace(op, name="TABLE", inputs=(function.source,), options={"table": function.table})
            if op.outputs[0] not in stored:
                functions[op.outputs[0]] = function
        operators.append(op)
    return network.with_operators(operators)


def _as_function(graph: Graph, op: Operator, functions: dict[int, _Function]) -> _Function | None:
    on_int8 = rule_of(op).on_int8
    if on_int8 is None:
        return None
    inputs, y = [graph.tensors[index] for index in op.inputs], graph.tensors[op.outputs[0]]
    if any(tensor.dtype != np.int8 for tensor in (*inputs, y)):
        return None
    sources, values = set(), []
    for index, tensor in zip(op.inputs, inputs, strict=True):
        if len(inputs) == 2 and tensor.data is not None and (tensor.data == tensor.data.flat[0]).all():
            values.append(np.asarray(tensor.data.flat[0], np.int64))
        else:
            function = functions.get(index, _Function(index, INT8_VALUES))
            sources.add(function.source)
            values.append(function.table)
    if len(sources) != 1 or graph.tensors[min(sources)].size != y.size:
        return None
    return _Function(min(sources), on_int8(op, inputs, y, values))


def fuse_silu(network: Network) -> Network:
    """`x * LOGISTIC(x)` becomes one operator in int16 and float32. In int8 it is a table already."""
    return network.with_operators(with_silu(network.graph))
