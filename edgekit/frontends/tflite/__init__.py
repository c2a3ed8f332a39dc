"""Any .tflite to one that the rest of edgekit takes: one subgraph, one signature, and explicit state pairs.

An integer model keeps its operators, its weights and its scales, and so gives the same bytes.
Its inputs and outputs keep their positions, and new states come after them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from edgekit.compiler.passes import run_passes
from edgekit.errors import InputError
from edgekit.frontends.states import Pair, StateChoice, choose_pairs, tie_pairs
from edgekit.frontends.tflite.constants import fold_constants
from edgekit.frontends.tflite.recurrent import write_out_recurrent_layers
from edgekit.frontends.tflite.simplify import simplify
from edgekit.frontends.tflite.variables import expose_resource_variables, expose_variable_tensors
from edgekit.graph.editor import GraphEditor
from edgekit.graph.model import Graph
from edgekit.graph.names import port_names
from edgekit.graph.reader import read_subgraphs
from edgekit.graph.states import signals
from edgekit.graph.tensor import Tensor
from edgekit.graph.writer import write_graph
from edgekit.models.presets import Precision


@dataclass(frozen=True)
class Normalized:
    tflite: bytes
    precision: Precision
    pairs: list[Pair]
    """The user's own names for the inputs and outputs that became states."""
    unpaired: list[Pair]
    """Inputs and outputs that could be states, but that the user's `--state` flags left out."""


def normalize(tflite: bytes, choice: StateChoice) -> Normalized:
    """Raises InputError for a file that cannot be compiled, before any runtime has seen it."""
    subgraphs = read_subgraphs(tflite)
    editor = GraphEditor(subgraphs[0])
    _clean_names(editor)
    pairs, unpaired = choose_pairs(editor, choice)
    tie_pairs(editor, pairs)
    fold_constants(editor)
    expose_resource_variables(editor, subgraphs)
    write_out_recurrent_layers(editor)
    expose_variable_tensors(editor)
    precision = precision_of(editor.graph())
    if precision == "float32":
        simplify(editor)
    editor.drop_unused_operators()
    if not (signals(editor.inputs) and signals(editor.outputs)):
        raise InputError("The model needs an input and an output besides its states. Check the --state flags.")
    run_passes(editor.graph(), "check")
    return Normalized(write_graph(editor.graph()), precision, pairs, unpaired)


def precision_of(graph: Graph) -> Precision:
    """By the integer type in which most values are computed. A model with float ends is still an integer one."""
    results = [graph.tensors[index] for op in graph.operators for index in op.outputs]
    ports = [graph.tensors[index] for index in graph.inputs.values()]
    counts = {name: _values_of_type(results or ports, name) for name in ("int8", "int16")}
    if not any(counts.values()):
        return "float32"
    return "int8" if counts["int8"] >= counts["int16"] else "int16x8"


def _values_of_type(tensors: Sequence[Tensor], name: str) -> int:
    return sum(tensor.size for tensor in tensors if tensor.dtype.name == name)


def _clean_names(editor: GraphEditor) -> None:
    inputs = port_names(list(editor.inputs), "input")
    outputs = port_names(list(editor.outputs), "output", taken=inputs)
    editor.inputs = dict(zip(inputs, editor.inputs.values(), strict=True))
    editor.outputs = dict(zip(outputs, editor.outputs.values(), strict=True))
