"""The operators that pick elements by a pattern which strides may not describe. Each is one copy."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from edgekit.compiler.ir import fixedpoint as fx
from edgekit.compiler.ir.layers import Call
from edgekit.compiler.ir.records import Array
from edgekit.compiler.ir.refusals import require_shape
from edgekit.compiler.ir.views import View, loops
from edgekit.compiler.operators.builder import Builder
from edgekit.compiler.operators.movement import Move, movement_rule
from edgekit.compiler.operators.rule import ALL_TYPES, CONSTANT, DATA, Micro, OperatorRule, Shapes
from edgekit.graph.model import Operator

_NOT_INT16 = ("int8", "float32")
_REFLECT = 0


def _bind_gather(inputs: Sequence[View], output: View) -> Call | None:
    """The table has an entry for each run of elements that are contiguous in the input."""
    if not output.is_contiguous():
        return None
    positions = inputs[0].index.ravel()
    run = math.gcd(len(positions), *(np.flatnonzero(np.diff(positions) != 1) + 1).tolist())
    offsets = ((positions[::run] - positions[0]) * output.itemsize).astype(np.int32)
    return Call("ek_copy_runs", (Array("offsets", offsets), len(offsets), run * output.itemsize, inputs[0], output))


def _copy_picked(builder: Builder, op: Operator, source: View, move: Move) -> None:
    y = builder.tensors[op.outputs[0]]
    constants = [builder.tensors[index].data for index in op.inputs[1:]]
    picked = source.at(move(op, source.index, constants, [y.shape])[0])
    require_shape(op, y, picked.shape)
    if loops(picked):
        builder.copy(picked, builder.result(op.outputs[0]))
    else:
        builder.add("gather", _bind_gather, [picked], builder.result(op.outputs[0]))


def _rule(name: str, constants: int, move: Move, types: tuple[str, ...] = _NOT_INT16, **facts: Any) -> OperatorRule:
    def lower(builder: Builder, op: Operator) -> None:
        _copy_picked(builder, op, builder.view(op.inputs[0]), move)

    inputs = (DATA, *[CONSTANT] * constants)
    return movement_rule(name, inputs, move, types=types, lower=lower, **{"quantizes_as": "RESHAPE", **facts})


def _require_output_size(sizes: Any, shapes: Shapes) -> None:
    """Checked before the elements are picked, since the constants of a damaged file could ask for any number."""
    if math.prod(map(int, sizes)) != math.prod(shapes[0]):
        raise ValueError("the output has another size")


def _gather(op: Operator, x: np.ndarray, constants: Sequence[Any], shapes: Shapes) -> list[np.ndarray]:
    axis, indices = op.options.get("axis", 0), constants[0]
    if op.options.get("batch_dims") or indices.min(initial=0) < 0:
        raise ValueError("it has batch axes or a negative index")
    _require_output_size([x.size // x.shape[axis], indices.size], shapes)
    return [np.asarray(np.take(x, indices, axis))]


def _reverse(op: Operator, x: np.ndarray, constants: Sequence[Any], shapes: Shapes) -> list[np.ndarray]:
    return [np.flip(x, constants[0].ravel().tolist())]


def _broadcast(op: Operator, x: np.ndarray, constants: Sequence[Any], shapes: Shapes) -> list[np.ndarray]:
    return [np.broadcast_to(x, shapes[0])]


def _mirror_pad(op: Operator, x: np.ndarray, constants: Sequence[Any], shapes: Shapes) -> list[np.ndarray]:
    _require_output_size(np.add(x.shape, constants[0].sum(axis=1)), shapes)
    return [np.pad(x, constants[0], "reflect" if op.options.get("mode", _REFLECT) == _REFLECT else "symmetric")]


def _resize_nearest(op: Operator, x: np.ndarray, constants: Sequence[Any], shapes: Shapes) -> list[np.ndarray]:
    """TFLite Micro works out the positions in float32."""
    _require_output_size([x.shape[0], *constants[0], x.shape[3]], shapes)
    aligns_corners = bool(op.options.get("align_corners"))
    offset = np.float32(0.5 if op.options.get("half_pixel_centers") else 0)
    for axis, size in zip((1, 2), constants[0].tolist(), strict=True):
        ends = int(aligns_corners and size > 1)
        places = (np.arange(size, dtype=np.float32) + offset) * (np.float32(x.shape[axis] - ends) / (size - ends))
        nearest = fx.round_away(places) if aligns_corners else np.floor(places)
        x = np.take(x, np.minimum(nearest.astype(int), x.shape[axis] - 1), axis)
    return [x]


def _depth_to_space(op: Operator, x: np.ndarray, constants: Sequence[Any], shapes: Shapes) -> list[np.ndarray]:
    (batch, height, width, _), block = x.shape, op.options["block_size"]
    blocks = x.reshape(batch, height, width, block, block, -1)
    return [blocks.swapaxes(2, 3).reshape(batch, height * block, width * block, -1)]


def _space_to_depth(op: Operator, x: np.ndarray, constants: Sequence[Any], shapes: Shapes) -> list[np.ndarray]:
    (batch, height, width, depth), block = x.shape, op.options["block_size"]
    blocks = x.reshape(batch, height // block, block, width // block, block, depth)
    return [blocks.swapaxes(2, 3).reshape(batch, height // block, width // block, -1)]


def _padded_to_batch(op: Operator, x: np.ndarray, constants: Sequence[Any], shapes: Shapes) -> list[np.ndarray]:
    """SPACE_TO_BATCH_ND on an input that has its padding already. It has one axis of space, or two."""
    rows, columns = (*constants[0].tolist(), 1)[:2]
    blocks = x.reshape(x.shape[0], x.shape[1] // rows, rows, -1, columns, x.shape[-1]).transpose(2, 4, 0, 1, 3, 5)
    return [blocks.reshape(-1, *blocks.shape[3 : x.ndim + 1], x.shape[-1])]


def _batch_to_space(op: Operator, x: np.ndarray, constants: Sequence[Any], shapes: Shapes) -> list[np.ndarray]:
    rows, columns = (*constants[0].tolist(), 1)[:2]
    blocks = x.reshape(rows, columns, x.shape[0] // (rows * columns), x.shape[1], -1, x.shape[-1])
    sizes = np.multiply(x.shape[1:-1], constants[0])
    whole = blocks.transpose(2, 3, 0, 4, 1, 5).reshape(-1, *sizes, x.shape[-1])
    crops = [slice(start, size - end) for size, (start, end) in zip(sizes, constants[1], strict=True)]
    return [whole[(slice(None), *crops)]]


def _lower_space_to_batch(builder: Builder, op: Operator) -> None:
    """In int8, TFLite Micro leaves the border undefined. This gives the zero point, as LiteRT does."""
    x, _, widths, y = builder.operands(op, 3)
    assert widths.data is not None
    border = [[0, 0], *widths.data.tolist(), [0, 0]]
    _require_output_size(np.add(x.shape, np.sum(border, axis=1)), [y.shape])
    if widths.data.min() < 0:
        raise ValueError("a width is negative")
    _copy_picked(builder, op, builder.padded(builder.view(op.inputs[0]), border, y.zero_point), _padded_to_batch)


RULES = (
    _rule("GATHER", 1, _gather),
    _rule("REVERSE_V2", 1, _reverse, ALL_TYPES),
    _rule("BROADCAST_TO", 1, _broadcast, ALL_TYPES, max_axes=5),
    _rule("MIRROR_PAD", 1, _mirror_pad, micro=Micro(scratch_bytes=lambda op, inputs, output: [64, 0])),
    _rule("RESIZE_NEAREST_NEIGHBOR", 1, _resize_nearest, ALL_TYPES, max_axes=4),
    _rule("DEPTH_TO_SPACE", 0, _depth_to_space),
    _rule("SPACE_TO_DEPTH", 0, _space_to_depth),
    _rule("BATCH_TO_SPACE_ND", 2, _batch_to_space, max_axes=4),
    # The front end moves a float model's padding into a PAD, so the evaluation needs none.
    replace(_rule("SPACE_TO_BATCH_ND", 2, _padded_to_batch, max_axes=4), lower=_lower_space_to_batch, rearrange=None),
)
