"""Turns the memory that a .tflite keeps inside itself into explicit state pairs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgekit.compiler.ir.refusals import refuse, refusing_misfits
from edgekit.compiler.passes.check import MAX_ELEMENTS
from edgekit.frontends.states import add_state
from edgekit.graph.editor import GraphEditor
from edgekit.graph.model import ABSENT, Graph, Operator
from edgekit.graph.tensor import Tensor


def expose_variable_tensors(editor: GraphEditor) -> None:
    """A fused LSTM or SVDF updates its state in place, so one tensor is both the input and the output."""
    used = [index for op in editor.operators for index in op.inputs if index != ABSENT]
    for index in dict.fromkeys(used):
        if editor.tensors[index].is_variable and index not in editor.inputs.values():
            add_state(editor, index, index)


def expose_resource_variables(editor: GraphEditor, subgraphs: Sequence[Graph]) -> None:
    """TFLite Micro copies a variable's bytes in and out whatever their scales are, and so does the RESHAPE here."""
    names: dict[int, tuple] = {}
    initial: dict[tuple, np.ndarray] = {}
    old: dict[tuple, int] = {}
    current: dict[tuple, int] = {}

    def expose(op: Operator) -> bool:
        with refusing_misfits(op):
            if op.name == "CALL_ONCE":
                initial.update(_initial_values(op, subgraphs[op.options["init_subgraph_index"]]))
            elif op.name == "VAR_HANDLE":
                names[op.outputs[0]] = _variable_name(op)
            elif op.name == "ASSIGN_VARIABLE":
                current[names[op.inputs[0]]] = op.inputs[1]
            elif op.name == "READ_VARIABLE":
                name, value = names[op.inputs[0]], op.outputs[0]
                if name in current:
                    editor.reshape(current[name], value)
                else:
                    old[name] = current[name] = value
                    editor.tensors[value] = _starting_at(editor.tensors[value], initial.get(name))
            else:
                return False
        return True

    editor.rewrite(expose)
    for name, index in old.items():
        editor.layer = "state"
        add_state(editor, index, editor.reshape(current[name], editor.like(index)))


def _variable_name(op: Operator) -> tuple:
    return op.options.get("container") or b"", op.options["shared_name"]


def _starting_at(state: Tensor, values: np.ndarray | None) -> Tensor:
    """A variable that nothing initializes holds zero bytes."""
    if state.dtype.kind not in "iuf" or state.data is not None or state.size > MAX_ELEMENTS:
        raise ValueError("its value is not a tensor of numbers that a state can hold")
    stored = np.zeros(state.shape, state.dtype) if values is None else values.reshape(state.shape)
    if stored.dtype != state.dtype or not np.isfinite(stored).all():
        raise ValueError("its first value has another type, or is not finite")
    return state if (stored == state.zero_point).all() else replace(state, initial=stored)


def _initial_values(call: Operator, initializer: Graph) -> dict[tuple, np.ndarray]:
    names, values = {}, {}
    for op in initializer.operators:
        if op.name == "VAR_HANDLE":
            names[op.outputs[0]] = _variable_name(op)
        elif op.name == "ASSIGN_VARIABLE" and (data := initializer.tensors[op.inputs[1]].data) is not None:
            values[names[op.inputs[0]]] = data
        else:
            raise refuse(call, f"computes a variable's first value with {op.name}", "Give it a constant one")
    return values
