"""Operators that only rearrange elements. Most become views and cost nothing."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from edgekit.compiler.builder import Builder, Joined, fresh, places
from edgekit.compiler.support import refuse, require_shape
from edgekit.compiler.views import View
from edgekit.graph.model import Operator

_RESHAPES = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS")


def pad(builder: Builder, value: View | Joined, widths: Sequence[Sequence[int]], zero_point: int) -> View:
    """A copy inside a border. The copy is later dropped if the value can be computed in place."""
    joined = value if isinstance(value, Joined) else Joined((value,), 0)
    shape = list(joined.parts[0].shape)
    shape[joined.axis] = sum(part.shape[joined.axis] for part in joined.parts)
    padded = fresh(joined.parts[0].buffer.dtype, [n + sum(width) for n, width in zip(shape, widths, strict=True)])
    inside, borders = padded.index, []
    for axis, (n, (before, _)) in enumerate(zip(shape, widths, strict=True)):
        first, inside, last = np.split(inside, [before, before + n], axis)
        borders += [np.concatenate([first, last], axis)] if first.shape == last.shape else [first, last]
    for part, place in zip(joined.parts, places(joined, padded.at(inside)), strict=True):
        builder.copy(part, place)
    for border in borders:
        builder.fill(padded.at(border), zero_point)
    return padded


def lower_pad(builder: Builder, op: Operator) -> None:
    x, widths, y = builder.operands(op, 2)
    assert widths.data is not None
    if widths.data.min() < 0:
        raise refuse(op, y, "has a negative width")
    require_shape(op, y, np.add(x.shape, widths.data.sum(axis=1)))
    builder.values[op.outputs[0]] = pad(builder, builder.view(op.inputs[0]), widths.data.tolist(), y.zero_point)


def lower_join(builder: Builder, op: Operator) -> None:
    y = builder.tensors[op.outputs[0]]
    axis = op.options["axis"] % len(y.shape)
    parts = [builder.view(index) for index in op.inputs]
    if op.name == "PACK":
        parts = [part.at(np.expand_dims(part.index, axis)) for part in parts]
    require_shape(op, y, np.concatenate([part.index for part in parts], axis).shape)
    builder.values[op.outputs[0]] = Joined(tuple(parts), axis)


def lower_view(builder: Builder, op: Operator) -> None:
    position = 1 if op.name == "SPLIT" else 0
    source = (builder.view if op.name in _RESHAPES else builder.strided)(op.inputs[position])
    constants = [builder.tensors[index].data for k, index in enumerate(op.inputs) if k != position]
    shapes = [builder.tensors[index].shape for index in op.outputs]
    results = VIEWS[op.name](source.index, constants, op.options, shapes)
    for output, index in zip(op.outputs, results, strict=True):
        require_shape(op, builder.tensors[output], index.shape)
        builder.values[output] = source.at(index)


def _strided_slice(x: np.ndarray, constants: Any, options: Any, _: Any) -> list[np.ndarray]:
    key: list[Any] = []
    for axis, (begin, end, stride) in enumerate(zip(*constants, strict=True)):
        masked = {name: options[f"{name}_mask"] >> axis & 1 for name in ("begin", "end", "shrink_axis")}
        if masked["shrink_axis"]:
            key.append(0 if masked["begin"] else begin)
        else:
            key.append(slice(None if masked["begin"] else begin, None if masked["end"] else end, stride))
    return [np.asarray(x[tuple(key)])]


def _slice(x: np.ndarray, constants: Any, *_: Any) -> list[np.ndarray]:
    return [x[tuple(slice(at, None if n == -1 else at + n) for at, n in zip(*constants, strict=True))]]


def _split(x: np.ndarray, constants: Any, _: Any, shapes: Any) -> list[np.ndarray]:
    axis = constants[-1].item()
    return np.split(x, np.cumsum([shape[axis] for shape in shapes])[:-1], axis)


def _reshape(x: np.ndarray, _: Any, __: Any, shapes: Any) -> list[np.ndarray]:
    return [x.reshape(shapes[0])]


VIEWS: dict[str, Callable[[np.ndarray, Any, Any, Any], list[np.ndarray]]] = {
    **dict.fromkeys(_RESHAPES, _reshape),
    "TRANSPOSE": lambda x, constants, *_: [x.transpose(constants[0])],
    "SLICE": _slice,
    "STRIDED_SLICE": _strided_slice,
    "SPLIT": _split,
    "SPLIT_V": _split,
    "UNPACK": lambda x, _, options, __: [np.asarray(part) for part in np.moveaxis(x, options["axis"], 0)],
}
