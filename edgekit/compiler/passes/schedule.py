"""Puts the operators in an order that needs little memory, and drops those that no output depends on."""

from edgekit.compiler.ir.network import Network
from edgekit.graph.model import ABSENT, Operator
from edgekit.graph.states import signals


def schedule(network: Network) -> Network:
    """Goes depth first from the outputs, the longest chain first, so that each tensor is made just before its use."""
    graph = network.graph
    producers = {index: op for op in graph.operators for index in op.outputs}
    # An operator that updates a state in place must run, even if nothing reads its output.
    updaters = [op for op in graph.operators if any(k != ABSENT and graph.tensors[k].is_variable for k in op.inputs)]
    chain_lengths: dict[int, int] = {}
    for op in graph.operators:
        chain_lengths |= dict.fromkeys(op.outputs, 1 + max(chain_lengths.get(index, 0) for index in op.inputs))
    states = [graph.outputs[name] for _, name in graph.state_pairs]
    order: dict[Operator, None] = {}

    def missing_inputs(op: Operator) -> list[int]:
        return [index for index in op.inputs if index in producers and producers[index] not in order]

    wanted = [*reversed(states), *(graph.outputs[name] for name in reversed(signals(graph.outputs)))]
    wanted[:0] = [op.outputs[0] for op in updaters]
    while wanted:
        producer = producers.get(wanted[-1])
        if producer is None or producer in order:
            wanted.pop()
        elif missing := missing_inputs(producer):
            wanted.append(max(missing, key=chain_lengths.__getitem__))
        else:
            order[producer] = None
            # A state that now lacks only its own operator is computed next, which frees what it is made from.
            for state in states:
                last_step = producers.get(state)
                if last_step and set(last_step.inputs) & set(producer.outputs) and not missing_inputs(last_step):
                    wanted.append(state)
    return network.with_operators(order)
