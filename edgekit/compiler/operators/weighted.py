"""What the operators with weights share: their constants, and the layers that multiply rows by a matrix."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from edgekit.compiler.ir import fixedpoint as fx
from edgekit.compiler.ir.refusals import checked_factor, refuse
from edgekit.compiler.ir.views import Buffer, View
from edgekit.compiler.kernels.conv import Conv
from edgekit.compiler.kernels.requantize import tile_sums_bytes
from edgekit.compiler.kernels.weights import MAX_SHIFT_ROUNDING_ONCE, FloatWeights, IntegerWeights, Weights
from edgekit.compiler.kernels.windows import Axis, windows
from edgekit.compiler.operators.builder import Builder, Joined
from edgekit.compiler.operators.rule import WeightLayout
from edgekit.graph.model import ABSENT, Operator
from edgekit.graph.tensor import Tensor

_SCHEMA_INT32 = 2
_SMALL_SCRATCH = 512
_BUFFER_BITS = 32
"""An address is a buffer's number above these bits, and a position in that buffer below them."""


def weights_of(builder: Builder, op: Operator, layout: WeightLayout, matrix: np.ndarray) -> Weights:
    """The operator's constants. `matrix` is the data of its weights as [group][channel][depth]."""
    x, w, y = builder.operands(op, 2)
    bias = builder.tensors[op.inputs[2]] if op.inputs[2:] not in ((), (ABSENT,)) else None
    _check_types(op, layout, x, w, bias)
    shape = matrix.shape[:2]
    offsets = np.zeros(shape) if bias is None or bias.data is None else bias.data.reshape(shape)
    low, high = fx.activation_range(op.fused_activation, y)
    if y.is_float:
        return FloatWeights(matrix, offsets.astype(np.float32), low, high)

    has_32_bit_bias = bias.dtype == np.int32 if bias else op.options.get("quantized_bias_type") == _SCHEMA_INT32
    rounds_once = x.dtype == np.int16 and not has_32_bit_bias
    reals = x.scale * np.broadcast_to(w.scales, offsets.size) / y.scale
    if rounds_once:
        factors = [checked_factor(op, real, MAX_SHIFT_ROUNDING_ONCE).to_15_bits() for real in reals]
    else:
        factors = [checked_factor(op, real) for real in reals]
    if np.abs(offsets.astype(float)).max() >= 2**46:
        raise refuse(op, "has a bias too large for TFLite Micro", "Check the weights")
    weights = IntegerWeights(
        matrix=matrix,
        bias=offsets.astype(np.int64) - x.zero_point * matrix.sum(axis=2, dtype=np.int64),
        multipliers=np.reshape([factor.multiplier for factor in factors], shape),
        shifts=np.reshape([factor.shift for factor in factors], shape),
        bounds=np.abs(matrix.astype(np.int16)).sum(axis=2, dtype=np.int64) * -np.iinfo(x.dtype).min,
        output=y,
        low=low,
        high=high,
        rounds_once=rounds_once,
    ).with_dead_channels_as_constants()
    if y.dtype == np.int8 and (low, high) != (-128, 127):
        # The int8 kernels only saturate, so a narrower clamp becomes a table.
        return replace(weights, low=-128, high=127).followed_by(np.clip(fx.INT8_VALUES, low, high))
    return weights


def _check_types(op: Operator, layout: WeightLayout, x: Tensor, w: Tensor, bias: Tensor | None) -> None:
    biases_of_int16 = ["int64"] if layout.is_depthwise else ["int64", "int32"]
    biases = {"float32": ["float32"], "int8": ["int32"], "int16": biases_of_int16}[x.dtype.name]
    if w.dtype != (np.float32 if x.is_float else np.int8) or (bias and bias.dtype.name not in biases):
        types = f"{x.dtype} inputs, {w.dtype} weights and {f'an {bias.dtype}' if bias else 'no'} bias"
        raise refuse(
            op,
            f"has {types}, which TFLite Micro does not combine",
            "Give edgekit the float model, or one that is quantized in full",
        )
    is_scaled_otherwise = len(w.scales) > 1 and w.axis != layout.channel_axis
    if not x.is_float and (not w.scales or any(w.zero_points) or is_scaled_otherwise):
        raise refuse(op, "needs symmetric weights, scaled by tensor or by output channel", "Quantize the model again")


def in_one_buffer(builder: Builder, value: View | Joined) -> View:
    """A contiguous copy of an image, unless it is contiguous already."""
    return builder.contiguous(value) if isinstance(value, View) else builder.padded(value, [(0, 0)] * 4, 0)


def add_conv(
    builder: Builder, kind: str, weights: Weights, value: View | Joined, axes: tuple[Axis, Axis], output: View
) -> None:
    """Add the calls for a convolution over a padded [batch][y][x][channel].

    The input is read where it lies if one call can do that. Otherwise it is made contiguous first.
    """
    input_groups = len(weights.matrix)
    weights = _within_scratch(weights, output)
    groups, channels, depth = weights.matrix.shape
    outputs = np.moveaxis(output.index.reshape(*output.shape[:3], groups, channels), 3, 0)
    for is_contiguous in (False, True):
        joined = Joined.of(in_one_buffer(builder, value) if is_contiguous else value)
        buffers = list(dict.fromkeys(part.buffer for part in joined.parts))
        parts = [part.index + (np.int64(buffers.index(part.buffer)) << _BUFFER_BITS) for part in joined.parts]
        taken = windows(np.concatenate(parts, joined.axis), axes)
        rows = np.moveaxis(taken.reshape(*taken.shape[:4], input_groups, -1), 4, 0)
        rows = np.broadcast_to(rows.reshape(-1, *outputs.shape[1:4], depth), (*outputs.shape[:4], depth))
        for calls in _ways_to_call(rows, outputs, may_split=is_contiguous):
            layers = [
                builder.layer(kind, Conv(weights), _segments(addresses, buffers), output.at(index), index.size * depth)
                for addresses, index in calls
            ]
            if builder.try_to_add(layers):
                return
    raise AssertionError("a contiguous input always binds")


def _within_scratch(weights: Weights, output: View) -> Weights:
    """Cuts the channels of a line into groups while the sums of a tile would take more memory than the input."""
    groups, channels, depth = weights.matrix.shape
    is_one_line = output.shape[:2] == (1, 1) and output.shape[2] > 1
    if groups > 1 or not is_one_line or isinstance(weights, FloatWeights) or not weights.in_fast_range:
        return weights
    input_bytes = output.shape[2] * depth * output.itemsize
    while channels % 8 == 0 and tile_sums_bytes(channels) > max(_SMALL_SCRATCH, input_bytes):
        channels //= 2
    return weights.regrouped(channels)


def _ways_to_call(
    rows: np.ndarray, outputs: np.ndarray, may_split: bool
) -> Iterator[list[tuple[np.ndarray, np.ndarray]]]:
    """Ways to turn [group][batch][y][x][...] into calls over [plane][row][...], the fewest calls first."""
    groups, batches, height, width = rows.shape[:4]
    for calls in (1, batches, batches * height) if may_split else (1,):
        positions = batches * height * width // calls
        for planes in (groups,) if groups > 1 else (1, positions // width):
            read, written = (array.reshape(groups, calls, positions, -1).swapaxes(0, 1) for array in (rows, outputs))
            yield [
                (addresses.reshape(planes, -1, addresses.shape[-1]), index.reshape(planes, -1, index.shape[-1]))
                for addresses, index in zip(read, written, strict=True)
            ]


def _segments(addresses: np.ndarray, buffers: Sequence[Buffer]) -> tuple[View, ...]:
    """Cuts the last axis into runs with one buffer and one stride each.

    Gives no runs if an element of that axis lies in different buffers for different rows.
    """
    numbers, first_row = addresses >> _BUFFER_BITS, addresses[0, 0]
    if (numbers != numbers[0, 0]).any():
        return ()
    strides = np.diff(first_row)
    must_cut = (np.diff(numbers[0, 0]) != 0) | (np.diff(addresses - first_row) != 0).any(axis=(0, 1))
    segments, start = [], 0
    for end in range(1, len(first_row) + 1):
        if end == len(first_row) or must_cut[end - 1] or strides[end - 1] != strides[start]:
            index = (addresses[:, :, start:end] & (2**_BUFFER_BITS - 1)).astype(np.int32)
            segments.append(View(buffers[numbers[0, 0, start]], index))
            start = end
    return tuple(segments)
