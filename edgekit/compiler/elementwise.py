"""Layers for the element-wise operators."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from edgekit.compiler import fixedpoint as fx
from edgekit.compiler import pointwise
from edgekit.compiler.builder import Builder
from edgekit.compiler.fixedpoint import Factor
from edgekit.compiler.layers import Array, Call, Struct, suffix
from edgekit.compiler.support import refuse_scales, require_shape
from edgekit.compiler.views import View, loops
from edgekit.graph.model import Operator
from edgekit.graph.tensor import Tensor

_SHORTEST_LINE = 16


@dataclass(frozen=True, eq=False)
class Contiguous:
    """Binds a kernel whose last two arguments are a contiguous input and output."""

    function: str
    arguments: tuple[Any, ...]
    in_place: bool = True

    def __call__(self, inputs: Sequence[View], output: View) -> Call | None:
        if not (inputs[0].is_contiguous() and output.is_contiguous()):
            return None
        arguments = (*self.arguments, inputs[0], output)
        return Call(self.function, arguments, in_order="elements" if self.in_place else None)


@dataclass(frozen=True, eq=False)
class _Lines:
    """Binds a kernel that walks the lines of two inputs."""

    function: str
    type: str
    fields: Mapping[str, Any]

    def __call__(self, inputs: Sequence[View], output: View) -> Call | None:
        nest = loops(*inputs, output)
        if not nest or len(nest) > 2 or set(nest[0][1:]) != {output.itemsize}:
            return None
        lines, *steps = nest[1] if len(nest) == 2 else (1, 0, 0, 0)
        shape = {"lines": lines, "count": nest[0][0], **dict(zip(("a_step", "b_step", "out_step"), steps, strict=True))}
        layer = Struct(self.type, {"shape": Struct("ek_lines", shape), **self.fields})
        return Call(self.function, (layer, *inputs, output), in_order="elements")


def lower_table(builder: Builder, op: Operator) -> None:
    _, y = builder.operands(op, 1)
    source, table = builder.view(op.inputs[0]).reshape(*y.shape), op.options["table"]
    if np.array_equal(table, pointwise.INT8_VALUES):
        builder.values[op.outputs[0]] = source
    else:
        bind = Contiguous("ek_table", (Array("table", table.astype(np.int8)), y.size))
        builder.add("table", bind, [source], builder.result(op.outputs[0]))


def lower_unary(builder: Builder, op: Operator) -> None:
    x, y = builder.operands(op, 1)
    require_shape(op, y, x.shape)
    name = op.name.lower()
    if y.dtype.kind == "f":
        bind = Contiguous(f"ek_{name}_f32", (float(op.options.get("alpha", 0)), y.size))
    elif op.name in pointwise.RESCALES:
        rescale = pointwise.Rescale.of(op, x, y)
        if x.dtype == y.dtype and rescale == pointwise.Rescale(Factor.of(1), Factor.of(1), 0, 0, -32768, 32767):
            builder.values[op.outputs[0]] = builder.view(op.inputs[0])
            return
        bind = _rescale(rescale, x, y)
    else:
        bind = Contiguous(f"ek_{name}_s16", (_sigmoid(op, x, y),))
    builder.add(name, bind, [builder.view(op.inputs[0])], builder.result(op.outputs[0]))


def _rescale(rescale: pointwise.Rescale, x: Tensor, y: Tensor) -> Contiguous:
    linear = x.dtype == y.dtype and rescale.factor == rescale.negative and rescale.negative_sign == 1
    sizes = {"count": y.size, "input_size": x.dtype.itemsize, "size": y.dtype.itemsize, "linear": linear}
    return Contiguous("ek_rescale", (Struct("ek_rescale_layer", {**vars(rescale), **sizes}),))


@cache
def _sigmoid_curve() -> Array:
    """TFLite Micro's points: the logistic function in steps of 1/24, each moved by half its chord's error."""
    at = np.arange(256.0)
    value, middle, following = (65536 / (1 + np.exp(-(at + offset) / 24)) for offset in (0, 0.5, 1))
    points = np.round(value + (middle - (value + following) / 2) / 2).astype(np.int64)
    points[-1] = 65535
    return Array("curve", (points << 16 | np.diff(points, append=65535)).astype(np.uint32))


def _sigmoid(op: Operator, x: Tensor, y: Tensor) -> Struct:
    gate = op.options.get("gate", y)
    exponent = math.log2(x.scale) + 12
    if abs(exponent - round(exponent)) < 1e-3 and round(exponent) in ((0, 1) if op.name == "TANH" else (0,)):
        multiplier, shift = 3.0 * 2 ** round(exponent), 0
    else:
        multiplier, shift = x.scale * 4096 * 3, 0
        while multiplier <= 32767 / 2:
            multiplier, shift = 2 * multiplier, shift + 1
    if shift > 30 or multiplier >= 65536 or abs(math.log2(gate.scale) + 15) >= 1e-3:
        raise refuse_scales(op, y)
    fields = {"curve": _sigmoid_curve(), "count": y.size, "multiplier": int(multiplier), "shift": shift}
    if op.name == "SILU":
        fields["factor"] = pointwise.product_factor(op, x, gate, y)
    return Struct("ek_sigmoid_layer", fields)


def lower_binary(builder: Builder, op: Operator) -> None:
    a, b, y = builder.operands(op, 2)
    require_shape(op, y, np.broadcast_shapes(a.shape, b.shape))
    views = [builder.strided(index) for index in op.inputs]
    low, high = pointwise.clamp_of(op, y)
    bind: _Lines | Contiguous
    if y.dtype.kind == "f":
        sign = {"ADD": 1.0, "SUB": -1.0, "MUL": 0.0}[op.name]
        bind = _Lines("ek_binary_f32", "ek_binary_layer_f32", {"sign": sign, "low": low, "high": high})
    elif op.name == "MUL":
        factor = pointwise.product_factor(op, a, b, y)
        ends = {"a_zero_point": a.zero_point, "b_zero_point": b.zero_point, "zero_point": y.zero_point}
        bind = _Lines(f"ek_mul_{suffix(y.dtype)}", "ek_mul_layer", {"factor": factor, **ends, "low": low, "high": high})
        for scalar, other in ((a, views[1]), (b, views[0])):
            if y.dtype == np.int16 and scalar.data is not None and scalar.size == 1:
                rescale = pointwise.Rescale(factor, factor, 0, 0, low, high, gain=scalar.data.item())
                bind, views = _rescale(rescale, y, y), [other]
                break
    elif y.dtype == np.int8 and (fields := _linear_form(op, a, b, y)):
        bind = _Lines("ek_linear_s8", "ek_linear_layer", fields)
    else:
        fields, swap = _sum_fields(op, a, b, y)
        bind = _Lines(f"ek_add_{suffix(y.dtype)}", "ek_add_layer", {**fields, "low": low, "high": high})
        views = views[::-1] if swap else views
    views = [_broadcast(builder, view, y.shape) for view in views]
    builder.add(op.name.lower(), bind, views, builder.result(op.outputs[0]))


def _broadcast(builder: Builder, view: View, shape: tuple[int, ...]) -> View:
    """A small operand that repeats is written out to one line of some length, not to the whole shape."""
    whole = np.broadcast_to(view.index, shape)
    if view.index.size < whole.size:
        for length in range(max(view.index.size, _SHORTEST_LINE), min(whole.size, 8 * _SHORTEST_LINE)):
            if whole.size % length == 0 and ((lines := whole.reshape(-1, length)) == lines[0]).all():
                line = builder.contiguous(view.at(lines[0]))
                return line.at(np.broadcast_to(line.index, lines.shape).reshape(shape))
    return view.at(whole)


def _sum_fields(op: Operator, a: Tensor, b: Tensor, y: Tensor) -> tuple[dict[str, Any], bool]:
    """The fields of ek_add_layer, and whether the operands change places to put the larger scale second."""
    s = pointwise.Sum.of(op, a, b, y)
    swap = a.scale > b.scale
    small, large, factor, signs = (b, a, s.b, (s.sign, 1)) if swap else (a, b, s.a, (1, s.sign))
    if factor.shift == 0:  # a half, or nothing: the same results with the negative shift that the kernel needs
        factor = Factor(fx.INT32_MAX, -1) if factor.multiplier else Factor(2**30, -31)
    b_up = signs[1] << (s.bits - 1)
    fields = {"a_offset": -small.zero_point << s.bits, "a_multiplier": factor.multiplier, "a_shift": factor.shift}
    fields |= {"a_sign": signs[0], "b_up": b_up, "b_offset": -large.zero_point * b_up}
    fields |= {**s.factor._asdict(), "zero_point": y.zero_point}
    return fields, swap


def _linear_form(op: Operator, a: Tensor, b: Tensor, y: Tensor) -> dict[str, int] | None:
    """Integers for which (a * a_factor + b * b_factor + offset) >> shift, saturated, is this sum for all inputs."""
    left, right = pointwise.INT8_VALUES[:, None], pointwise.INT8_VALUES
    wanted = pointwise.binary(op, a, b, y, left, right)
    gains = a.scale / y.scale, b.scale / y.scale * (1 if op.name == "ADD" else -1)
    reach = 128 * (abs(gains[0]) + abs(gains[1])) + abs(
        y.zero_point - gains[0] * a.zero_point - gains[1] * b.zero_point
    )
    shift = min(24, 30 - math.floor(math.log2(reach + 2)))
    if shift < 1 or wanted.min() == wanted.max():
        return None
    # Each pair of inputs bounds the offset from below and above, unless its output is saturated.
    floors = np.where(wanted > -128, wanted << shift, -(2**40))
    ceilings = np.where(wanted < 127, (wanted + 1) << shift, 2**40)
    for nudge_a, nudge_b in sorted(np.ndindex(5, 5), key=lambda n: abs(n[0] - 2) + abs(n[1] - 2)):
        a_factor, b_factor = round(gains[0] * 2**shift) + nudge_a - 2, round(gains[1] * 2**shift) + nudge_b - 2
        total = left * a_factor + right * b_factor
        offset = int((floors - total).max())
        if offset < (ceilings - total).min() and np.abs(total).max() + abs(offset) <= fx.INT32_MAX:
            return {"a_factor": a_factor, "b_factor": b_factor, "offset": offset, "shift": shift}
    return None
