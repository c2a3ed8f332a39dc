"""The operators that only pick or rearrange elements. Each becomes a view of its input, and needs no call."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from edgekit.compiler.ir.refusals import refuse, require_shape
from edgekit.compiler.operators.builder import Builder
from edgekit.compiler.operators.real import tf
from edgekit.compiler.operators.rule import (
    ALL_TYPES,
    CONSTANT,
    DATA,
    OPTIONAL_CONSTANT,
    Micro,
    OperatorRule,
    Role,
    Scales,
    Shapes,
    Value,
)
from edgekit.graph.model import ABSENT, Operator
from edgekit.graph.tensor import Tensor

Move = Callable[[Operator, np.ndarray, Sequence[Any], Shapes], list[np.ndarray]]
"""The operator in NumPy. It gets the data, the other inputs and the outputs' shapes, and gives the outputs."""


def movement_rule(name: str, inputs: tuple[Role, ...], move: Move, **facts: Any) -> OperatorRule:
    """Both the lowering and the evaluation apply `move` to the positions of the data's elements."""
    position = inputs.index(DATA)

    def lower(builder: Builder, op: Operator) -> None:
        # A reshape works on any view. The others need strides, so that loops can walk the result.
        source = (builder.view if move is _reshape else builder.strided)(op.inputs[position])
        others = [index for k, index in enumerate(op.inputs) if k != position and index != ABSENT]
        constants = [builder.tensors[index].data for index in others]
        shapes = [builder.tensors[index].shape for index in op.outputs]
        for output, index in zip(op.outputs, move(op, source.index, constants, shapes), strict=True):
            require_shape(op, builder.tensors[output], index.shape)
            builder.values[output] = source.at(index)

    def evaluate(op: Operator, values: Sequence[Value], shapes: Shapes) -> list[Value]:
        data = values[position]
        if move is _reshape:
            return [data]
        constants = [value[0] for k, value in enumerate(values) if k != position]
        positions = np.arange(np.prod(data.shape[1:], dtype=int)).reshape(data.shape[1:])
        flat = tf.reshape(data, (data.shape[0], -1))
        return [tf.gather(flat, picked.ravel(), axis=1) for picked in move(op, positions, constants, shapes)]

    def rearrange(op: Operator, arrays: Sequence[Any], shapes: Shapes) -> list[np.ndarray]:
        return move(op, arrays[position], [array for k, array in enumerate(arrays) if k != position], shapes)

    rule = OperatorRule(
        name=name, inputs=inputs, evaluate=evaluate, scales=Scales.OF_INPUT, lower=lower, rearrange=rearrange
    )
    return replace(rule, **facts)


def _reshape(op: Operator, x: np.ndarray, constants: Sequence[Any], shapes: Shapes) -> list[np.ndarray]:
    return [x.reshape(shapes[0])]


def _transpose(op: Operator, x: np.ndarray, constants: Sequence[Any], shapes: Shapes) -> list[np.ndarray]:
    return [x.transpose(constants[0])]


def _slice(op: Operator, x: np.ndarray, constants: Sequence[Any], shapes: Shapes) -> list[np.ndarray]:
    key = [slice(start, None if size == -1 else start + size) for start, size in zip(*constants, strict=True)]
    return [x[tuple(key)]]


def _strided_slice(op: Operator, x: np.ndarray, constants: Sequence[Any], shapes: Shapes) -> list[np.ndarray]:
    key: list[Any] = []
    for axis, (begin, end, stride) in enumerate(zip(*constants, strict=True)):
        masked = {name: op.options[f"{name}_mask"] >> axis & 1 for name in ("begin", "end", "shrink_axis")}
        if masked["shrink_axis"]:
            key.append(0 if masked["begin"] else begin)
        else:
            key.append(slice(None if masked["begin"] else begin, None if masked["end"] else end, stride))
    return [np.asarray(x[tuple(key)])]


def _check_strided_slice(op: Operator, data: Sequence[Tensor], output: Tensor) -> None:
    for option in ("ellipsis_mask", "new_axis_mask", "offset"):
        if op.options.get(option):
            raise refuse(op, f"sets {option}, which TFLite Micro ignores")


def _split(op: Operator, x: np.ndarray, constants: Sequence[Any], shapes: Shapes) -> list[np.ndarray]:
    axis = constants[-1].item()
    return np.split(x, np.cumsum([shape[axis] for shape in shapes])[:-1], axis)


def _unpack(op: Operator, x: np.ndarray, constants: Sequence[Any], shapes: Shapes) -> list[np.ndarray]:
    return [np.asarray(part) for part in np.moveaxis(x, op.options["axis"], 0)]


_SMALL = Micro(has_few_options=True)
RULES = (
    movement_rule("RESHAPE", (DATA, OPTIONAL_CONSTANT), _reshape, types=(*ALL_TYPES, "uint8", "int32"), micro=_SMALL),
    movement_rule("SQUEEZE", (DATA,), _reshape, quantizes_as="RESHAPE", micro=_SMALL),
    movement_rule("EXPAND_DIMS", (DATA, CONSTANT), _reshape, quantizes_as="RESHAPE", micro=_SMALL),
    movement_rule("TRANSPOSE", (DATA, CONSTANT), _transpose, max_axes=5, micro=_SMALL),
    movement_rule("SLICE", (DATA, CONSTANT, CONSTANT), _slice, max_axes=5),
    movement_rule(
        "STRIDED_SLICE", (DATA, CONSTANT, CONSTANT, CONSTANT), _strided_slice, max_axes=4, check=_check_strided_slice
    ),
    movement_rule("SPLIT", (CONSTANT, DATA), _split, micro=_SMALL),
    movement_rule("SPLIT_V", (DATA, CONSTANT, CONSTANT), _split, quantizes_as="UNPACK", micro=_SMALL),
    movement_rule("UNPACK", (DATA,), _unpack),
)
