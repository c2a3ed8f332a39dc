"""Which of the user's layers each operator belongs to, as far as the names in a .tflite tell.

LiteRT's converter names a tensor by the paths of the nodes that it fused: `model/layer/operation;model/...`.
Arithmetic between layers has no layer in its path, and is named for the layers before it.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import takewhile

from edgekit.graph.model import ABSENT, Graph, Operator

_LONGEST, _LONGEST_PORT = 40, 64
_HAS_WEIGHTS = re.compile("conv|matmul|depthwise", re.IGNORECASE)
_MADE_UP = re.compile(r"[A-Z]\w*(:\d+)?\d*|tfl\.\w+|arith\.\w+|transpose\w*|")
"""The names that TensorFlow and the converter give by themselves, such as Sigmoid_6 or StatefulPartitionedCall:0."""


def with_layer_names(graph: Graph) -> Graph:
    roots = Counter(tensor.name.split("/")[0] for tensor in graph.tensors if "/" in tensor.name)
    model_name = next((root for root, count in roots.most_common(1) if 2 * count > roots.total()), None)
    output_names = {index: name for name, index in graph.outputs.items()}
    # For each tensor: the position of the last operator with a name that it depends on, and that name.
    last_named = {index: (-1, name) for name, index in graph.inputs.items()}
    operators = []
    for position, op in enumerate(graph.operators):
        before = _merged([last_named[index] for index in op.inputs if index in last_named])
        own = _own_name(graph, op, model_name)
        last_named |= dict.fromkeys(op.outputs, (position, own) if own else before)
        output_name = next((output_names[index] for index in op.outputs if index in output_names), None)
        operators.append(replace(op, layer=own or output_name or f"{before[1]}/{op.name.lower()}"))
    return replace(graph, operators=tuple(operators))


def _merged(sources: list[tuple[int, str]]) -> tuple[int, str]:
    """The words that the names start with, such as gate for gate_x and gate_h. If there are none, the last name."""
    position, last = max(sources, default=(-1, "constant"))
    words = [re.split("(?=[_/])", name) for at, name in sources if at >= 0]
    shared = takewhile(lambda each: len(set(each)) == 1, zip(*words, strict=False))
    return position, "".join(each[0] for each in shared) or last


def _own_name(graph: Graph, op: Operator, model_name: str | None) -> str | None:
    """From the name of its output. A model's output has lost that name, but the layer's weights may have kept it."""
    weights = [k for k in op.inputs[1:2] if k != ABSENT and len(graph.tensors[k].shape) > 1]
    for index in (*op.outputs[:1], *(k for k in weights if graph.tensors[k].data is not None)):
        paths = [path.split("/") for path in graph.tensors[index].name.split(";")]
        if len(paths[0]) == 1 and index in op.outputs and not _MADE_UP.fullmatch(paths[0][0]):
            return paths[0][0][-_LONGEST:]
        paths = [path[1:] if path[0] == model_name else path for path in paths]
        # An ONNX graph is built inside one Keras layer, which is none of the user's.
        paths = [path[1:] if re.fullmatch(r"onnx(_\d+)?", path[0]) else path for path in paths if path]
        in_layers = [path for path in paths if len(path) > 1]
        if in_layers:
            path = next((path for path in in_layers if _HAS_WEIGHTS.match(path[-1])), in_layers[0])
            return "/".join(path[:-1])[-_LONGEST:]
    return None


def port_name(name: str) -> str:
    """The name of an input or output without what converters add to it, in letters, digits and underscores."""
    bare = re.sub(r"^serving_default_|:0$", "", name.split(";")[0])
    return re.sub(r"[^A-Za-z0-9]+", "_", bare).strip("_")[-_LONGEST_PORT:] if re.search(r"\W", name, re.ASCII) else name


def port_names(names: Sequence[str], side: str, taken: Collection[str] = ()) -> list[str]:
    """A different name for each port, in any letter case. `side` is input or output, and names a port that has none."""
    used, result = {name.lower() for name in taken}, []
    for position, name in enumerate(names):
        chosen = port_name(name) or (side if len(names) == 1 else f"{side}_{position}")
        while chosen.lower() in used:
            chosen += f"_{side}"
        used.add(chosen.lower())
        result.append(chosen)
    return result
