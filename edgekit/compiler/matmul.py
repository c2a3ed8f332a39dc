"""Layers for BATCH_MATMUL."""

from collections.abc import Sequence

import numpy as np

from edgekit.compiler.builder import Builder
from edgekit.compiler.conv import lower_dense
from edgekit.compiler.conv_kernels import MAX_TILE_DEPTH, TILE_ROWS, makes_words, sums_bytes, tile_fields
from edgekit.compiler.layers import Call, Dots, Struct, suffix
from edgekit.compiler.pointwise import factor_for
from edgekit.compiler.support import require_shape
from edgekit.compiler.views import View, round_up
from edgekit.compiler.weighted import PLAIN_SHIFTS, WIDE_MAX_SHIFT, Weighted
from edgekit.graph.model import Operator

_MAX_WIDE_ROW = 56


def lower_matmul(builder: Builder, op: Operator) -> None:
    a, b, y = builder.operands(op, 2)
    adjoint_a, adjoint_b = op.options.get("adj_x"), op.options.get("adj_y")
    rows, depth = a.shape[:-3:-1] if adjoint_a else a.shape[-2:]
    columns, other_depth = b.shape[-2:] if adjoint_b else b.shape[:-3:-1]
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    if depth != other_depth:
        raise ValueError("the two matrices do not fit")
    require_shape(op, y, (*batch, rows, columns))
    if b.data is not None and b.size == columns * depth and b.dtype != np.int16 and not (adjoint_a or b.zero_point):
        matrix = b.data.reshape(b.shape[-2:])
        lower_dense(builder, op, matrix if adjoint_b else matrix.T)
        return
    real = a.scale * b.scale / y.scale
    factor = factor_for(op, y, real, WIDE_MAX_SHIFT).short() if y.dtype == np.int16 else factor_for(op, y, real)
    padded = round_up(depth, 8)

    def bind(inputs: Sequence[View], output: View) -> Call | None:
        left, right, steps = inputs[0].steps(), inputs[1].steps(), output.steps()
        if not (left and right and steps and left[2] == right[2] == output.itemsize):
            return None
        shape = {
            "left": {"batch_step": left[0], "line_step": left[1], "zero_point": a.zero_point},
            "right": {"batch_step": right[0], "line_step": right[1], "zero_point": b.zero_point},
            "batches": output.shape[0],
            "rows": rows,
            "depth": depth,
            "batch_step": steps[0],
            "tile": tile_fields(output, steps),
        }
        if y.dtype != np.int8 or factor.shift not in PLAIN_SHIFTS or depth > MAX_TILE_DEPTH:
            row = Dots("EK_WIDE_ROW", depth) if y.dtype == np.int16 and depth <= _MAX_WIDE_ROW else None
            layer = Struct(
                "ek_matmul_layer", {"shape": shape, "factor": factor, "zero_point": y.zero_point, "row": row}
            )
            return Call(f"ek_matmul_{suffix(y.dtype)}", (layer, *inputs, output))
        zeros, factors = np.zeros((1, columns), np.int64), np.tile(factor, (1, columns, 1))
        reach = depth * (128 + abs(a.zero_point)) * (128 + abs(b.zero_point))
        finisher, finish = Weighted(zeros, zeros, y, -128, 127, factors, reach).tile_finish(makes_words(output, steps))
        fields = {"shape": shape, "dots": Dots("EK_DOTS_PAIRED", padded), "finisher": finisher, "finish": finish}
        scratch = sums_bytes(columns) + 2 * padded * (TILE_ROWS + round_up(columns, TILE_ROWS))
        return Call("ek_matmul_tiles", (Struct("ek_matmul_tiles_layer", fields), *inputs, output), scratch)

    inputs = []
    for index, swap in zip(op.inputs, (adjoint_a, not adjoint_b), strict=True):
        view = builder.strided(index)
        lines = view.index.swapaxes(-1, -2) if swap else view.index
        operand = view.at(np.broadcast_to(lines, batch + lines.shape[-2:]).reshape(-1, *lines.shape[-2:]))
        steps = operand.steps()
        inputs.append(operand if steps and steps[2] == operand.itemsize else builder.contiguous(operand))
    builder.add("matmul", bind, inputs, builder.result(op.outputs[0]).reshape(-1, rows, columns), y.size * depth)
