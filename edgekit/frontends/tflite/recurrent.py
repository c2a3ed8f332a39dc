"""Writes the fused LSTM and SVDF of a float model out as ordinary operators, which can be quantized."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgekit.compiler.ir.refusals import refuse, refusing_misfits
from edgekit.compiler.operators.join import MOST_CONCATENATED
from edgekit.compiler.operators.lstm import LstmInputs
from edgekit.compiler.operators.svdf import check_svdf_shapes
from edgekit.frontends.states import add_state
from edgekit.graph.editor import GraphEditor
from edgekit.graph.model import ABSENT, Operator
from edgekit.graph.reader import MAX_OPERATORS

_OPERATORS_A_STEP = 20


def write_out_recurrent_layers(editor: GraphEditor) -> None:
    def write_out(op: Operator) -> bool:
        write = {"UNIDIRECTIONAL_SEQUENCE_LSTM": _lstm, "SVDF": _svdf}.get(op.name)
        if not write or not op.inputs or not editor.tensors[op.inputs[0]].is_float:
            return False
        if not all(editor.tensors[index].is_float for index in op.inputs if index != ABSENT):
            cause = "has float inputs and integer weights, which TFLite Micro does not combine"
            raise refuse(op, cause, "Give edgekit the float model, or one that is quantized in full")
        with refusing_misfits(op):
            write(_FloatOperators(editor), op)
        return True

    editor.rewrite(write_out)


class _FloatOperators:
    """Each method appends one operator, or a few, and gives the index of the result."""

    def __init__(self, editor: GraphEditor) -> None:
        self.editor = editor

    def shape(self, x: int) -> tuple[int, ...]:
        return self.editor.tensors[x].shape

    def weights(self, index: int) -> np.ndarray:
        data = self.editor.tensors[index].data
        if data is None:
            raise ValueError("its weights are not constants")
        return data

    def reshape(self, x: int, *shape: int) -> int:
        return self.editor.reshape(x, self.editor.like(x, shape))

    def unary(self, name: str, x: int) -> int:
        return self.editor.add(name, [x], self.editor.like(x))

    def binary(self, name: str, a: int, b: int, activation: int = 0) -> int:
        """The result has the shape of `a`."""
        options_type = f"{name.title()}Options" if name in ("ADD", "MUL") else "MaximumMinimumOptions"
        return self.editor.add(
            name, [a, b], self.editor.like(a), options_type, {"fused_activation_function": activation}
        )

    def dense(self, x: int, matrix: np.ndarray, bias: np.ndarray | None = None) -> int:
        offsets = np.zeros(len(matrix)) if bias is None else bias
        inputs = [x, self.editor.constant(matrix), self.editor.constant(offsets)]
        output = self.editor.like(x, (self.shape(x)[0], len(matrix)))
        return self.editor.add("FULLY_CONNECTED", inputs, output, "FullyConnectedOptions")

    def part(self, x: int, axis: int, start: int, size: int) -> int:
        begin, shape = [0] * len(self.shape(x)), list(self.shape(x))
        begin[axis], shape[axis] = start, size
        constants = [self.editor.constant(values, np.int32) for values in (begin, shape)]
        return self.editor.add("SLICE", [x, *constants], self.editor.like(x, shape))

    def join(self, parts: Sequence[int], axis: int) -> int:
        if len(parts) > MOST_CONCATENATED:
            groups = [parts[start : start + MOST_CONCATENATED] for start in range(0, len(parts), MOST_CONCATENATED)]
            return self.join([self.join(group, axis) for group in groups], axis)
        shape = list(self.shape(parts[0]))
        shape[axis] = sum(self.shape(part)[axis] for part in parts)
        output = self.editor.like(parts[0], shape)
        return self.editor.add("CONCATENATION", parts, output, "ConcatenationOptions", {"axis": axis})

    def make_state(self, variable: int, new: int) -> None:
        tensor = self.editor.tensors[variable]
        if not tensor.is_variable:
            raise ValueError("its state is not a variable of its own")
        self.editor.tensors[variable] = replace(tensor, is_variable=False)
        add_state(self.editor, variable, self.editor.reshape(new, self.editor.like(variable)))


def _lstm(ops: _FloatOperators, op: Operator) -> None:
    found = LstmInputs.of(op, ops.editor.tensors)
    time_axis = 0 if op.options.get("time_major") else 1
    steps, depth = ops.shape(found.x)[time_axis], ops.shape(found.x)[2]
    if len(ops.editor.operators) + steps * _OPERATORS_A_STEP > MAX_OPERATORS:
        raise refuse(op, f"has {steps:,} time steps, too many to write out", "Convert it for one step a call")
    batch, units = ops.shape(found.hidden)
    input_weights, recurrent_weights, biases = (
        np.concatenate([ops.weights(index) for index in indices])
        for indices in (found.input_weights, found.recurrent_weights, found.biases)
    )
    from_inputs = ops.dense(ops.reshape(found.x, steps * batch, depth), input_weights, biases)
    from_inputs = ops.reshape(from_inputs, *ops.shape(found.x)[:2], 4 * units)
    recurrent, no_bias = ops.editor.constant(recurrent_weights), ops.editor.constant(np.zeros(4 * units))
    hidden, cell, outputs = found.hidden, found.cell, []
    for step in range(steps):
        from_state = ops.editor.like(hidden, (batch, 4 * units))
        ops.editor.add("FULLY_CONNECTED", [hidden, recurrent, no_bias], from_state, "FullyConnectedOptions")
        sums = ops.binary("ADD", from_state, ops.reshape(ops.part(from_inputs, time_axis, step, 1), batch, 4 * units))
        input_gate, forget_gate, candidate, output_gate = (
            ops.unary("TANH" if gate == 2 else "LOGISTIC", ops.part(sums, 1, gate * units, units)) for gate in range(4)
        )
        cell = ops.binary("ADD", ops.binary("MUL", cell, forget_gate), ops.binary("MUL", candidate, input_gate))
        if (clip := op.options.get("cell_clip", 0)) > 0:
            cell = ops.binary("MINIMUM", cell, ops.editor.constant(clip))
            cell = ops.binary("MAXIMUM", cell, ops.editor.constant(-clip))
        hidden = ops.binary("MUL", ops.unary("TANH", cell), output_gate)
        outputs.append(ops.reshape(hidden, *np.insert([batch, units], time_axis, 1).tolist()))
    ops.editor.reshape(ops.join(outputs, time_axis), op.outputs[0])
    ops.make_state(found.hidden, hidden)
    ops.make_state(found.cell, cell)


def _svdf(ops: _FloatOperators, op: Operator) -> None:
    editor = ops.editor
    check_svdf_shapes(op, editor.tensors)
    x, features, times, bias, state = op.inputs
    (batch, units), (filters, memory) = ops.shape(op.outputs[0]), ops.shape(times)
    history = ops.reshape(ops.dense(x, ops.weights(features)), batch, filters, 1)
    if memory > 1:
        history = ops.join([ops.part(ops.reshape(state, batch, filters, memory), 2, 1, memory - 1), history], 2)
    products = ops.reshape(ops.binary("MUL", history, times), batch, units, filters // units * memory)
    sums = editor.add(
        "SUM", [products, editor.constant([2], np.int32)], editor.like(x, (batch, units)), "ReducerOptions"
    )
    offsets = editor.constant(np.zeros(units)) if bias == ABSENT else bias
    editor.reshape(ops.binary("ADD", sums, offsets, op.fused_activation), op.outputs[0])
    ops.make_state(state, history)
