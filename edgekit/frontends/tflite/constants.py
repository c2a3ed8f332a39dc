"""Computes at once whatever does not depend on the model's input.

A converter that was given a free batch size leaves arithmetic on shapes in the file.
One that was asked for float16 leaves a DEQUANTIZE before each weight.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from edgekit.compiler.ir.refusals import refusing_misfits
from edgekit.compiler.operators import all_rules
from edgekit.compiler.passes.check import MAX_ELEMENTS
from edgekit.graph.editor import GraphEditor
from edgekit.graph.model import ABSENT, Operator

_ARITHMETIC: dict[str, Callable[..., np.ndarray]] = {
    "ADD": np.add,
    "SUB": np.subtract,
    "MUL": np.multiply,
    "FLOOR_DIV": np.floor_divide,
    "FLOOR_MOD": np.mod,
    "CAST": np.asarray,
    "FILL": lambda shape, value: value,
    "REDUCE_PROD": lambda x, axes: np.prod(x, tuple(axes.ravel())),
}
"""These are folded only on plain numbers. On quantized ones, TFLite Micro's own rounding decides."""
_SHAPE_INPUTS = {"RESHAPE": 1, "TRANSPOSE_CONV": 0}


def fold_constants(editor: GraphEditor) -> None:
    def fold(op: Operator) -> bool:
        if not op.inputs or not op.outputs or any(editor.tensors[k].size > MAX_ELEMENTS for k in op.outputs):
            return False
        with refusing_misfits(op), np.errstate(all="ignore"):
            results = _results(editor, op)
            for index, values in zip(op.outputs, results or (), strict=bool(results)):
                tensor = editor.tensors[index]
                filled = np.broadcast_to(values, tensor.shape) if np.size(values) == 1 else values
                editor.tensors[index] = replace(tensor, data=np.reshape(filled, tensor.shape).astype(tensor.dtype))
        return bool(results) or _fix_shape_input(editor, op)

    editor.rewrite(fold)


def _fix_shape_input(editor: GraphEditor, op: Operator) -> bool:
    """TFLite Micro takes the shape of these outputs from the file, however the model works it out."""
    position = _SHAPE_INPUTS.get(op.name)
    if position is None or position >= len(op.inputs) or editor.tensors[op.inputs[position]].data is not None:
        return False
    shape = editor.constant(editor.tensors[op.outputs[0]].shape, np.int32)
    editor.operators.append(replace(op, inputs=(*op.inputs[:position], shape, *op.inputs[position + 1 :])))
    return True


def _results(editor: GraphEditor, op: Operator) -> list[np.ndarray] | None:
    inputs = [editor.tensors[index] for index in op.inputs if index != ABSENT]
    outputs = [editor.tensors[index] for index in op.outputs]
    if op.name == "SHAPE":
        return [np.array(inputs[0].shape)]
    if op.name == "ZEROS_LIKE":
        return [np.zeros(())]
    arrays = [tensor.data for tensor in inputs]
    if any(array is None for array in arrays):
        return None
    if op.name == "DEQUANTIZE":
        return [inputs[0].real_data()]
    if (rule := all_rules().get(op.name)) and rule.rearrange:
        return rule.rearrange(op, arrays, [tensor.shape for tensor in outputs])
    is_quantized = any(tensor.scales for tensor in (*inputs, *outputs))
    are_small = all(tensor.size <= outputs[0].size or tensor.size <= 64 for tensor in inputs)
    if op.name in _ARITHMETIC and not (is_quantized or op.fused_activation) and are_small:
        return [_ARITHMETIC[op.name](*arrays)]
    return None
