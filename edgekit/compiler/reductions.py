"""Layers for softmax, pooling, MEAN and REDUCE_MAX."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from edgekit.compiler import fixedpoint as fx
from edgekit.compiler.builder import Builder
from edgekit.compiler.elementwise import Contiguous
from edgekit.compiler.fixedpoint import Factor
from edgekit.compiler.layers import Array, Struct, suffix
from edgekit.compiler.pointwise import clamp_of, factor_for
from edgekit.compiler.support import refuse, refuse_scales, require_shape
from edgekit.compiler.views import View
from edgekit.compiler.windows import Axis, axes_of
from edgekit.graph.model import Operator
from edgekit.graph.tensor import Tensor

_MAX, _AVERAGE, _MEAN = range(3)
# Past these, TFLite Micro's 32-bit sums overflow or it aborts.
_LONGEST_SOFTMAX = {1: 511, 2: 65535}
_LARGEST_WINDOW = {1: 2**22, 2: 65535}


def lower_softmax(builder: Builder, op: Operator) -> None:
    x, y = builder.operands(op, 1)
    require_shape(op, y, x.shape)
    beta, count = op.options["beta"], y.shape[-1]
    sizes = {"rows": y.size // count, "count": count}
    if count > _LONGEST_SOFTMAX.get(y.dtype.itemsize, count):
        raise refuse(op, y, f"has {count} classes, more than TFLite Micro can sum in {y.dtype}", "Use a wider type")
    arguments: tuple[Any, ...]
    if y.dtype.kind == "f":
        arguments = (float(beta), *sizes.values())
    elif y.dtype == np.int8:
        factor = Factor.of(min(beta * x.scale * 2**26, fx.INT32_MAX))
        if beta * x.scale * 2**26 <= 1 or (y.scale, y.zero_point) != (1 / 256, -128):
            raise refuse_scales(op, y)
        gaps = np.arange(-255, 1)
        near = gaps >= -(31 * 2**26 >> factor.shift)
        exps = near * fx.exp_negative(fx.scale(gaps * near, factor), 5)
        arguments = (Struct("ek_softmax_layer_s8", {"exps": Array("exps", exps.astype(np.int32)), **sizes}),)
    else:
        if abs(y.scale * 32768 - 1) > 1e-3:
            raise refuse_scales(op, y)
        factor = factor_for(op, y, x.scale * beta / (10 / 65535), max_shift=15)
        arguments = (Struct("ek_softmax_layer_s16", {**_softmax_curves(), **sizes, "factor": factor}),)
    bind = Contiguous(f"ek_softmax_{suffix(y.dtype)}", arguments)
    builder.add("softmax", bind, [builder.view(op.inputs[0])], builder.result(op.outputs[0]))


@cache
def _softmax_curves() -> dict[str, Array]:
    return {
        "exps": Array("exps", _curve(lambda x: np.exp(x.astype(np.float64)).astype(np.float32), 10, 32767)),
        "reciprocals": Array("reciprocals", _curve(lambda x: 1 / (1 + x), 1, -32768)),
    }


def _curve(function: Callable[[np.ndarray], np.ndarray], span: int, zero_point: int) -> np.ndarray:
    """TFLite Micro's 513 points, in its float32 arithmetic. Each is moved by half its chord's error."""
    unit, output_unit = np.float32(span) / 65535, np.float32(2) / 65535
    first, last = unit * (-32768 - zero_point), unit * (32767 - zero_point)
    gain = 65536 / (output_unit * 32767 - output_unit * -32768)
    step = (last - first) / 512
    at = first + np.arange(513, dtype=np.float32) * step
    points = fx.round_away(function(at[:-1]) * gain)
    chord = fx.round_away((function(at[1:]) * gain + points) / 2)
    error = chord - fx.round_away(function(at[:-1] + step / 2) * gain)
    end = fx.round_away(function(np.array([last])) * gain)
    return fx.saturate(np.append(points - fx.round_away(error / 2), end), np.int16).astype(np.int16)


def lower_pool(builder: Builder, op: Operator) -> None:
    x, y = builder.operands(op, 1)
    axes = axes_of(op, x, (op.options["filter_height"], op.options["filter_width"]))
    require_shape(op, y, (x.shape[0], axes[0].outputs, axes[1].outputs, x.shape[3]))
    if abs(x.scale - y.scale) > 1e-6 or x.zero_point != y.zero_point:
        raise refuse(op, y, "changes the scale, which TFLite Micro cannot", "Give its input and output one range")
    _add_pool(builder, op, builder.view(op.inputs[0]), axes, {"mode": _MAX if op.name == "MAX_POOL_2D" else _AVERAGE})


def lower_reduce(builder: Builder, op: Operator) -> None:
    x, chosen, y = builder.operands(op, 2)
    assert chosen.data is not None
    reduced = sorted({range(len(x.shape))[axis] for axis in chosen.data.ravel()})
    kept = [axis for axis in range(len(x.shape)) if axis not in reduced]
    ones = [1 if axis in reduced else n for axis, n in enumerate(x.shape)]
    require_shape(op, y, ones if op.options.get("keep_dims") else [x.shape[axis] for axis in kept])
    inner = [axis for axis in kept if axis > max(reduced, default=-1)]
    count, channels = x.size // y.size, int(np.prod([x.shape[axis] for axis in inner]))
    view = builder.strided(op.inputs[0])
    view = view.at(view.index.transpose([axis for axis in kept if axis not in inner] + reduced + inner))
    fields = {"mode": _MAX} if op.name == "REDUCE_MAX" else {"mode": _MEAN, **_mean(op, x, y, count)}
    _add_pool(builder, op, view.reshape(-1, count, 1, channels), (Axis(count, count), Axis(1, 1)), fields)


def _mean(op: Operator, x: Tensor, y: Tensor, count: int) -> dict[str, Any]:
    multiplier, shift = factor_for(op, y, x.scale / y.scale)
    bits = min(count.bit_length() - 1, 31 + shift)
    factor = Factor((multiplier << bits) // count, shift - bits)
    return {"factor": factor, "offset": -x.zero_point * count, "zero_point": y.zero_point}


def _add_pool(builder: Builder, op: Operator, view: View, axes: tuple[Axis, Axis], fields: dict[str, Any]) -> None:
    y = builder.tensors[op.outputs[0]]
    window = min(axes[0].window, axes[0].size) * min(axes[1].window, axes[1].size)
    if window > _LARGEST_WINDOW.get(y.dtype.itemsize, window):
        raise refuse(op, y, f"covers {window:,} elements, more than a 32-bit sum holds")
    for name, axis in zip("yx", axes, strict=True):
        sizes = {"size": axis.size, "outputs": axis.outputs, "window": axis.window}
        fields[name] = {**sizes, "stride": axis.stride, "padding": axis.padding[0]}
    low, high = map(float, clamp_of(op, y))
    layer = Struct(
        "ek_pool_layer", {**fields, "batches": view.shape[0], "channels": view.shape[3], "low": low, "high": high}
    )
    bind = Contiguous(f"ek_pool_{suffix(y.dtype)}", (layer,), in_place=False)
    builder.add(op.name.lower().removesuffix("_2d"), bind, [view], builder.result(op.outputs[0]))
