"""Replaces float operators that have no integer kernel with equal ones that have."""

import numpy as np

from edgekit.compiler.ir.refusals import refusing_misfits
from edgekit.graph.editor import GraphEditor
from edgekit.graph.model import ABSENT, Operator


def simplify(editor: GraphEditor) -> None:
    """PyTorch's layer normalization is the usual source of these: a square, and a division by a square root."""
    roots = {op.outputs[0]: op.inputs[0] for op in editor.operators if op.name == "SQRT" and op.inputs and op.outputs}

    def multiply(op: Operator, factor: int) -> bool:
        options = {"fused_activation_function": op.fused_activation}
        editor.add("MUL", [op.inputs[0], factor], op.outputs[0], "MulOptions", options)
        return True

    def pad_first(op: Operator, widths: np.ndarray) -> bool:
        """In int8, TFLite Micro's SPACE_TO_BATCH_ND leaves its border undefined."""
        border = np.array([[0, 0], *widths, [0, 0]])
        shape = (border.sum(axis=1) + editor.tensors[op.inputs[0]].shape).tolist()
        padded = editor.add("PAD", [op.inputs[0], editor.constant(border, np.int32)], editor.like(op.inputs[0], shape))
        editor.add(op.name, [padded, op.inputs[1], editor.constant(0 * widths, np.int32)], op.outputs[0])
        return True

    def replace(op: Operator) -> bool:
        if not op.inputs or len(op.outputs) != 1 or ABSENT in op.inputs:
            return False
        last = op.inputs[-1]
        constant = editor.tensors[last].data
        is_float = editor.tensors[last].is_float
        if op.name == "SQUARE" or (op.name == "POW" and constant is not None and constant.tolist() in (2, [2])):
            return multiply(op, op.inputs[0])
        if op.name == "NEG":
            return multiply(op, editor.constant(-1))
        if op.name == "DIV" and last in roots:
            return multiply(op, editor.add("RSQRT", [roots[last]], editor.like(last)))
        if op.name == "DIV" and is_float and constant is not None and (np.abs(constant) > 1e-30).all():
            return multiply(op, editor.constant(1 / constant))
        if op.name == "SPACE_TO_BATCH_ND" and len(op.inputs) == 3 and constant is not None and constant.any():
            with refusing_misfits(op):
                return pad_first(op, constant)
        return False

    editor.rewrite(replace)
