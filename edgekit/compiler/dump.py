"""A network as text, as it is after any pass. `edgekit dump` prints it."""

from edgekit.compiler.ir.layers import shape_text
from edgekit.compiler.ir.network import Network
from edgekit.compiler.names import Names
from edgekit.compiler.passes import run_passes
from edgekit.compiler.passes.memory import lifetimes
from edgekit.graph.model import ABSENT, Graph


def dump(graph: Graph, after: str | None = None) -> str:
    """The operators, or from lowering on the layers, after the pass that is named. By default after the last."""
    network = run_passes(graph, after)
    lines = _operators(network.graph) if network.layers is None else _layers(network)
    return "\n".join(lines)


def _operators(graph: Graph) -> list[str]:
    ports = {index: name for name, index in (*graph.outputs.items(), *graph.inputs.items())}

    def described(index: int) -> str:
        tensor = graph.tensors[index]
        name = "constant" if tensor.data is not None else ports.get(index, f"%{index}")
        return f"{name} {tensor.dtype}[{shape_text(tensor.shape)}]"

    lines = []
    for op in graph.operators:
        inputs = ", ".join(described(index) for index in op.inputs if index != ABSENT)
        lines.append(f"{op.layer}: {', '.join(map(described, op.outputs))} = {op.name}({inputs})")
    return lines


def _layers(network: Network) -> list[str]:
    assert network.layers is not None
    names, lines = Names(network), []
    for position, layer in enumerate(network.layers):
        assert layer.call
        inputs = ", ".join(dict.fromkeys(names.buffers.get(view.buffer, "constant") for view in layer.inputs))
        call = f"{names.buffers[layer.output.buffer]} = {layer.call.function}({inputs})"
        lines.append(f"{position}. {layer.name} ({layer.kind}, {layer.shapes}): {call}")
    if network.plan:
        lines += ["", f"The arena has {network.plan.arena_bytes} bytes:"]
        for buffer, block in lifetimes(network.layers, network.inputs.values()).items():
            place = f"{buffer.nbytes} bytes at {network.plan.offsets[buffer]}"
            lines.append(f"{names.buffers[buffer]}: {place}, {block.describe(len(network.layers))}")
    return lines
