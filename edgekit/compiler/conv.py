"""Lowers convolutions and dense layers: pads the input, and cuts its windows into runs that a kernel can walk."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from edgekit.compiler.builder import Builder, Joined
from edgekit.compiler.conv_kernels import Conv, Depthwise, sums_bytes
from edgekit.compiler.layers import Layer
from edgekit.compiler.movement import pad
from edgekit.compiler.support import refuse, require_shape
from edgekit.compiler.views import Buffer, View
from edgekit.compiler.weighted import Weighted, weighted
from edgekit.compiler.windows import Axis, axes_of, windows
from edgekit.graph.model import Operator
from edgekit.graph.tensor import Tensor

# With this many outputs for each input channel, a depthwise convolution is quicker as one small matrix per channel.
_GROUPED_MULTIPLIER = 4
_MAX_WINDOW_ELEMENTS = 1 << 24
_SMALL_SCRATCH = 512
_BUFFER_BITS = 32


def lower_conv(builder: Builder, op: Operator) -> None:
    x, w, y = builder.operands(op, 2)
    assert w.data is not None
    axes, channels = axes_of(op, x, w.shape[1:3]), w.shape[3 if op.name == "DEPTHWISE_CONV_2D" else 0]
    require_shape(op, y, (x.shape[0], axes[0].outputs, axes[1].outputs, channels))
    taps = axes[0].window * axes[1].window
    padded = x.shape[0] * x.shape[3] * math.prod(axis.size + sum(axis.padding) for axis in axes)
    if max(y.size // channels * taps * x.shape[3], padded) > _MAX_WINDOW_ELEMENTS:
        raise refuse(op, y, f"reads more than {_MAX_WINDOW_ELEMENTS:,} elements through its windows")
    value = builder.values.get(op.inputs[0]) or builder.view(op.inputs[0])
    if any(axes[0].padding + axes[1].padding):
        value = pad(builder, value, [(0, 0), axes[0].padding, axes[1].padding, (0, 0)], x.zero_point)
    if op.name == "CONV_2D":
        matrix = w.data.reshape(x.shape[3] // w.shape[3], -1, taps * w.shape[3])
        if x.shape[3] % w.shape[3]:
            raise ValueError("the weights do not fit the input's channels")
    else:
        matrix = w.data.reshape(taps, channels).T.reshape(x.shape[3], -1, taps)
    output = builder.result(op.outputs[0])
    if op.name == "DEPTHWISE_CONV_2D" and matrix.shape[1] < _GROUPED_MULTIPLIER:
        constants = weighted(op, x, w, _bias(builder, op), y, matrix.reshape(1, channels, taps))
        if not constants.deep:
            _add_depthwise(builder, constants, value, axes, output)
            return
    _add_conv(builder, "conv", weighted(op, x, w, _bias(builder, op), y, matrix), value, axes, output)


def lower_dense(builder: Builder, op: Operator, matrix: np.ndarray | None = None) -> None:
    """FULLY_CONNECTED, or a product with the constant `matrix` of [channel][depth]."""
    x, w, y = builder.operands(op, 2)
    assert w.data is not None
    matrix = w.data if matrix is None else matrix
    channels, depth = matrix.shape
    rows = x.size // depth
    if y.shape[-1] != channels:
        raise ValueError("the weights do not fit the output")
    value = builder.values.get(op.inputs[0]) or builder.view(op.inputs[0])
    if isinstance(value, Joined) and value.axis == len(x.shape) - 1 and x.shape[-1] == depth:
        value = Joined(tuple(part.reshape(1, 1, rows, -1) for part in value.parts), 3)
    else:
        value = builder.view(op.inputs[0]).reshape(1, 1, rows, depth)
    output = builder.result(op.outputs[0]).reshape(1, 1, rows, channels)
    constants = weighted(op, x, w, _bias(builder, op), y, matrix[None])
    _add_conv(builder, "dense", constants, value, (Axis(1, 1), Axis(rows, 1)), output)


def _bias(builder: Builder, op: Operator) -> Tensor | None:
    return builder.tensors[op.inputs[2]] if op.inputs[2:] not in ((), (-1,)) else None


def _add_depthwise(
    builder: Builder, constants: Weighted, value: View | Joined, axes: tuple[Axis, Axis], output: View
) -> None:
    view = value if isinstance(value, View) else _gathered(builder, value)
    multiplier = output.shape[3] // view.shape[3]
    for attempt in range(2):
        if attempt or multiplier > 1:
            view = builder.contiguous(view)
            view = builder.contiguous(view.at(np.repeat(view.index, multiplier, axis=3)))
            multiplier = 1
        layers = []
        for taps, out in zip(windows(view.index, axes), output.index, strict=True):
            inputs = tuple(map(view.at, np.moveaxis(taps, 2, 0)))
            layers.append(Layer(builder.name, "depthwise", taps.size, Depthwise(constants), inputs, output.at(out)))
        if all(layer.call for layer in layers):
            builder.layers += layers
            return
    raise AssertionError("a contiguous input always binds")


def _add_conv(
    builder: Builder, kind: str, constants: Weighted, value: View | Joined, axes: tuple[Axis, Axis], output: View
) -> None:
    input_groups = len(constants.matrix)
    constants = _within_scratch(constants, output)
    groups, channels, depth = constants.matrix.shape
    out = np.moveaxis(output.index.reshape(*output.shape[:3], groups, channels), 3, 0)
    for attempt in range(2):
        joined = value if isinstance(value, Joined) else Joined((value,), 0)
        buffers = list(dict.fromkeys(part.buffer for part in joined.parts))
        # An address is a buffer's number and a position in it.
        parts = [part.index + (np.int64(buffers.index(part.buffer)) << _BUFFER_BITS) for part in joined.parts]
        taken = windows(np.concatenate(parts, joined.axis), axes)
        rows = np.moveaxis(taken.reshape(*taken.shape[:4], input_groups, -1), 4, 0)
        rows = np.broadcast_to(rows.reshape(-1, *out.shape[1:4], depth), (*out.shape[:4], depth))
        for pieces in _loop_orders(rows, out, split=attempt > 0):
            layers = []
            for addresses, index in pieces:
                segments = _segments(addresses, buffers)
                layers.append(
                    Layer(builder.name, kind, index.size * depth, Conv(constants), segments, output.at(index))
                )
            if all(layer.call for layer in layers):
                builder.layers += layers
                return
        value = builder.contiguous(value) if isinstance(value, View) else _gathered(builder, value)
    raise AssertionError("a contiguous input always binds")


def _within_scratch(constants: Weighted, output: View) -> Weighted:
    """Cuts the channels of a line into groups while the sums of a tile would take more memory than the input."""
    groups, channels, depth = constants.matrix.shape
    if groups > 1 or not constants.plain or output.shape[:2] != (1, 1) or output.shape[2] == 1:
        return constants
    while channels % 8 == 0 and sums_bytes(channels) > max(_SMALL_SCRATCH, output.shape[2] * depth * output.itemsize):
        channels //= 2
    return constants.regrouped(channels)


def _gathered(builder: Builder, joined: Joined) -> View:
    return pad(builder, joined, [(0, 0)] * 4, 0)


def _loop_orders(rows: np.ndarray, out: np.ndarray, split: bool) -> Iterator[list[tuple[np.ndarray, np.ndarray]]]:
    """Ways to turn [group][batch][y][x][...] into calls over [plane][row][...], the fewest calls first."""
    groups, batches, height, width = rows.shape[:4]
    for calls in (1, batches, batches * height) if split else (1,):
        positions = batches * height * width // calls
        for planes in (groups,) if groups > 1 else (1, positions // width):
            a, b = (array.reshape(groups, calls, positions, -1).swapaxes(0, 1) for array in (rows, out))
            yield [
                (first.reshape(planes, -1, first.shape[-1]), second.reshape(planes, -1, second.shape[-1]))
                for first, second in zip(a, b, strict=True)
            ]


def _segments(addresses: np.ndarray, buffers: Sequence[Buffer]) -> tuple[View, ...]:
    """Cuts the last axis into runs with one buffer and one step each. Empty if an element changes its buffer."""
    numbers, first = addresses >> _BUFFER_BITS, addresses[0, 0]
    if (numbers != numbers[0, 0]).any():
        return ()
    moves = np.diff(first)
    moved = addresses - first
    cut = (np.diff(numbers[0, 0]) != 0) | (np.diff(moved) != 0).any(axis=(0, 1))
    segments, start = [], 0
    for end in range(1, len(first) + 1):
        if end == len(first) or cut[end - 1] or moves[end - 1] != moves[start]:
            index = (addresses[:, :, start:end] & (2**_BUFFER_BITS - 1)).astype(np.int32)
            segments.append(View(buffers[numbers[0, 0, start]], index))
            start = end
    return tuple(segments)
