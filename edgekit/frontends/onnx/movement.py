"""ONNX's operators that only pick, join or rearrange elements."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from edgekit.compiler.operators.join import MOST_CONCATENATED
from edgekit.frontends.onnx.values import Builder, Computed, Node, Value, laid_out


def concatenated(parts: Sequence[Any], axis: int) -> Any:
    """TFLite Micro joins only a few tensors at once."""
    parts = [part for part in parts if part.shape[axis]]
    if len(parts) > MOST_CONCATENATED:
        groups = [parts[start : start + MOST_CONCATENATED] for start in range(0, len(parts), MOST_CONCATENATED)]
        return concatenated([concatenated(group, axis) for group in groups], axis)
    return tf.concat(parts, axis) if len(parts) > 1 else parts[0]


def picked(x: Any, axis: int, indices: Sequence[int]) -> Any:
    """These entries along one axis. Evenly spaced ones are a slice, which costs nothing."""
    before, after = int(np.prod(x.shape[:axis])), int(np.prod(x.shape[axis + 1 :]))
    steps = set(np.diff(indices).tolist())
    if list(indices) == list(range(x.shape[axis])):
        return x
    if len(indices) == 0:
        return np.zeros((*x.shape[:axis], 0, *x.shape[axis + 1 :]), np.float32)
    # TFLite Micro slices at most four axes, so the others are merged.
    flat = x if len(x.shape) <= 4 else tf.reshape(x, (before, x.shape[axis], after))
    along = axis if flat is x else 1
    if len(steps) > 1 or 0 in steps:
        result = tf.gather(flat, np.array(indices, np.int32), axis=along)
    else:
        step = min(steps, default=1)
        end = indices[-1] + (1 if step > 0 else -1)
        result = flat[(*[slice(None)] * along, slice(indices[0], end if end >= 0 else None, step))]
    return result if flat is x else tf.reshape(result, (*x.shape[:axis], len(indices), *x.shape[axis + 1 :]))


def _along(x: Computed, axis: int, indices: Iterable[int]) -> Computed:
    return Computed(picked(x.tensor, x.position(axis), [int(index) for index in indices]), x.order)


def _reshaped(x: Computed, shape: Sequence[int]) -> Computed:
    """Axes of size one come and go without any transpose."""
    shape = np.broadcast_to(0, x.shape).reshape(shape).shape
    old, new = ([axis for axis, size in enumerate(sizes) if size > 1] for sizes in (x.shape, shape))
    if [x.shape[axis] for axis in old] != [shape[axis] for axis in new]:
        return Computed.of(tf.reshape(laid_out(x), shape))
    long_axes = [new[old.index(axis)] for axis in x.order if axis in old]
    order = (*(axis for axis in range(len(shape)) if axis not in new), *long_axes)
    return Computed(tf.reshape(x.tensor, [shape[axis] for axis in order]), order)


def _reshape(node: Node) -> Value:
    x, sizes = node.inputs[0], node.constant(1).tolist()
    return _reshaped(x, [size or x.shape[axis] for axis, size in enumerate(sizes)])


def _flatten(node: Node) -> Value:
    x = node.inputs[0]
    return _reshaped(x, (int(np.prod(x.shape[: node.attributes.get("axis", 1)])), -1))


def _squeeze(node: Node) -> Value:
    x, axes = node.inputs[0], node.setting("axes", 1)
    return _reshaped(x, np.broadcast_to(0, x.shape).squeeze(None if axes is None else tuple(np.ravel(axes))).shape)


def _unsqueeze(node: Node) -> Value:
    x = node.inputs[0]
    return _reshaped(x, np.expand_dims(np.broadcast_to(0, x.shape), tuple(np.ravel(node.setting("axes", 1)))).shape)


def _transpose(node: Node) -> Value:
    x = node.inputs[0]
    permutation = list(node.attributes.get("perm", range(x.ndim)[::-1]))
    return Computed(x.tensor, tuple(permutation.index(axis) for axis in x.order))


def _concat(node: Node) -> Value:
    parts = [part for part in node.inputs if np.prod(part.shape)]
    first = max((part for part in node.inputs if isinstance(part, Computed)), key=lambda part: np.prod(part.shape))
    tensors = [laid_out(part, first.order) for part in parts]
    return Computed(tf.convert_to_tensor(concatenated(tensors, first.position(node.attributes["axis"]))), first.order)


def _split(node: Node) -> list[Value]:
    x, axis = node.inputs[0], node.attributes.get("axis", 0)
    sizes = node.setting("split", 1) or [-(-x.shape[axis] // node.outputs)] * node.outputs
    return [_along(x, axis, part) for part in np.split(np.arange(x.shape[axis]), np.cumsum(sizes)[:-1])]


def _slice(node: Node) -> Value:
    x, starts, ends = node.inputs[0], node.setting("starts", 1), node.setting("ends", 2)
    axes, steps = node.setting("axes", 3, range(len(starts))), node.setting("steps", 4, [1] * len(starts))
    for start, end, axis, step in zip(starts, ends, axes, steps, strict=True):
        x = _along(x, axis, range(x.shape[axis])[start:end:step])
    return x


def _gather(node: Node) -> Value:
    x, indices = node.inputs[0], node.constant(1)
    axis = node.attributes.get("axis", 0) % x.ndim
    chosen = _along(x, axis, np.arange(x.shape[axis])[indices.ravel()])
    return _reshaped(chosen, (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))


def _expand(node: Node) -> Value:
    x = node.inputs[0]
    shape = np.broadcast_shapes(x.shape, tuple(node.constant(1)))
    return (
        _reshaped(x, shape) if np.prod(shape) == np.prod(x.shape) else Computed.of(tf.broadcast_to(laid_out(x), shape))
    )


def _tile(node: Node) -> Value:
    x = node.inputs[0]
    for axis, repeats in enumerate(node.constant(1).tolist()):
        x = _along(x, axis, list(range(x.shape[axis])) * repeats)
    return x


def _pad(node: Node) -> Value:
    x, mode = node.inputs[0], node.attributes.get("mode", b"constant").decode()
    widths = np.zeros((x.ndim, 2), int)
    widths[node.setting("axes", 3, list(range(x.ndim)))] = np.reshape(node.setting("pads", 1), (2, -1)).T
    for axis, (before, after) in enumerate(np.maximum(-widths, 0)):
        x = _along(x, axis, range(before, x.shape[axis] - after))
    widths = np.maximum(widths, 0)
    if mode == "constant":
        value = float(np.ravel(node.setting("value", 2, 0.0))[0])
        return Computed(tf.pad(x.tensor, widths[list(x.order)], constant_values=value), x.order)
    for axis, width in enumerate(widths):
        # The border and the inside are picked apart, so that each is a slice.
        indices = np.split(np.pad(np.arange(x.shape[axis]), width, mode), [width[0], width[0] + x.shape[axis]])
        x = Computed(concatenated([_along(x, axis, part).tensor for part in indices], x.position(axis)), x.order)
    return x


def _resize(node: Node) -> Value:
    x, mode = node.inputs[0], node.attributes.get("mode", b"nearest")
    scales = node.constant(1 if len(node.inputs) == 2 else 2, np.zeros(0))
    factors = scales if scales.size else node.constant(3) / np.array(x.shape)
    if mode != b"nearest" or len(factors) != x.ndim or (factors % 1).any():
        raise node.refuse("interpolates, or scales by a fraction", "Use nearest neighbours and a whole factor")
    for axis, factor in enumerate(factors):
        x = _along(x, axis, np.arange(x.shape[axis]).repeat(int(factor)).tolist())
    return x


def _scatter(node: Node) -> Value:
    """PyTorch writes `cache[a:b] = new` so. The elements must form a box, which is then joined with the rest."""
    data, indices, updates = node.inputs[0], node.constant(1), node.inputs[2]
    places = np.arange(np.prod(data.shape)).reshape(data.shape)
    written = places[tuple(np.moveaxis(indices, -1, 0))].ravel()
    corners = np.array(np.unravel_index([written[0], written[-1]], data.shape))
    box = [slice(first, last + 1) for first, last in corners.tolist()]
    if node.attributes.get("reduction", b"none") != b"none" or not np.array_equal(places[tuple(box)].ravel(), written):
        raise node.refuse("writes elements that are not one slice", "Build the new value with a concatenation")
    old = tf.convert_to_tensor(laid_out(data))
    result = tf.reshape(laid_out(updates), places[tuple(box)].shape)
    for axis in reversed(range(data.ndim)):
        around = old
        for outer in range(axis):
            around = picked(around, outer, range(data.shape[outer])[box[outer]])
        before, after = range(box[axis].start), range(box[axis].stop, data.shape[axis])
        result = concatenated([picked(around, axis, before), result, picked(around, axis, after)], axis)
    return Computed.of(result)


BUILDERS: dict[str, Builder] = {
    "Identity": lambda node: node.inputs[0],
    "Dropout": lambda node: node.inputs[0],
    "Reshape": _reshape,
    "Flatten": _flatten,
    "Squeeze": _squeeze,
    "Unsqueeze": _unsqueeze,
    "Transpose": _transpose,
    "Concat": _concat,
    "Split": _split,
    "Slice": _slice,
    "Gather": _gather,
    "Expand": _expand,
    "Tile": _tile,
    "Pad": _pad,
    "Resize": _resize,
    "Upsample": _resize,
    "ScatterND": _scatter,
}
