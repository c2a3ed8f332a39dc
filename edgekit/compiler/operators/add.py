"""ADD and SUB."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from edgekit.compiler.ir import fixedpoint as fx
from edgekit.compiler.ir.fixedpoint import Factor
from edgekit.compiler.ir.layers import type_suffix
from edgekit.compiler.ir.records import Int32, Pointer, Record
from edgekit.compiler.ir.refusals import checked_factor
from edgekit.compiler.kernels.assembly import arithmetic
from edgekit.compiler.kernels.elementwise import ByLines, Lines, float_arithmetic
from edgekit.compiler.operators.builder import Builder
from edgekit.compiler.operators.elementwise import add_broadcasting
from edgekit.compiler.operators.real import at_equal_rank, tf
from edgekit.compiler.operators.rule import DATA, OperatorRule
from edgekit.graph.model import Graph, Operator
from edgekit.graph.scales import Range, portable_difference
from edgekit.graph.tensor import Tensor


class AddLayer(Record, c_type="ek_add_layer"):
    shape: Pointer[Lines]
    a_multiplier: Int32
    multiplier: Int32
    low: Int32
    high: Int32
    a_offset: Int32
    b_offset: Int32
    a_shift: Int32
    a_sign: Int32
    b_up: Int32
    shift: Int32
    zero_point: Int32


class LinearLayer(Record, c_type="ek_linear_layer"):
    shape: Pointer[Lines]
    a_factor: Int32
    b_factor: Int32
    offset: Int32
    shift: Int32


def _sign(op: Operator) -> int:
    """That of the second input."""
    return 1 if op.name == "ADD" else -1


@dataclass(frozen=True)
class _Sum:
    """TFLite Micro shifts both inputs up by `bits`, scales them to a common step, adds them, and scales the sum."""

    bits: int
    a: Factor
    b: Factor
    output: Factor

    @classmethod
    def of(cls, op: Operator, a: Tensor, b: Tensor, y: Tensor) -> "_Sum":
        bits = 20 if y.dtype == np.int8 else 15
        common = 2 * max(a.scale, b.scale)
        output = checked_factor(op, common / (y.scale * 2**bits), max_shift=0)
        return cls(bits, Factor.of(a.scale / common), Factor.of(b.scale / common), output)


def _on_int8(op: Operator, inputs: Sequence[Tensor], y: Tensor, values: Sequence[np.ndarray]) -> np.ndarray:
    a, b = inputs
    steps = _Sum.of(op, a, b, y)
    left = fx.scale(values[0] - a.zero_point << steps.bits, steps.a)
    right = fx.scale(values[1] - b.zero_point << steps.bits, steps.b)
    result = fx.wrap(fx.scale(left + _sign(op) * right, steps.output) + y.zero_point)
    return np.clip(result, *fx.activation_range(op.fused_activation, y))


def _lower(builder: Builder, op: Operator) -> None:
    a, b, y = builder.operands(op, 2)
    if y.is_float:
        add_broadcasting(builder, op, float_arithmetic(_sign(op), *fx.activation_range(op.fused_activation, y)))
    elif y.dtype == np.int8 and (linear := _as_linear_formula(op, a, b, y)):
        add_broadcasting(builder, op, linear)
    else:
        # The general kernel takes the input with the larger scale second.
        add_broadcasting(builder, op, _general(op, a, b, y), (1, 0) if a.scale > b.scale else (0, 1))


def _general(op: Operator, a: Tensor, b: Tensor, y: Tensor) -> ByLines:
    steps = _Sum.of(op, a, b, y)
    if a.scale > b.scale:
        fine, fine_sign, factor, coarse, coarse_sign = b, _sign(op), steps.b, a, 1
    else:
        fine, fine_sign, factor, coarse, coarse_sign = a, 1, steps.a, b, _sign(op)
    if factor.shift == 0:
        # The factor is a half or zero. These give the same results, with the negative shift that the kernel needs.
        factor = Factor(multiplier=fx.INT32_MAX, shift=-1) if factor.multiplier else Factor(multiplier=2**30, shift=-31)
    coarse_gain = coarse_sign << (steps.bits - 1)
    low, high = fx.activation_range(op.fused_activation, y)

    def layer_for(shape: Pointer[Lines]) -> AddLayer:
        return AddLayer(
            shape=shape,
            a_offset=-fine.zero_point << steps.bits,
            a_multiplier=factor.multiplier,
            a_shift=factor.shift,
            a_sign=fine_sign,
            b_up=coarse_gain,
            b_offset=-coarse.zero_point * coarse_gain,
            multiplier=steps.output.multiplier,
            shift=steps.output.shift,
            zero_point=y.zero_point,
            low=low,
            high=high,
        )

    formulas = partial(
        arithmetic.add,
        size=y.dtype.itemsize,
        a_factor=factor,
        signs=(fine_sign, coarse_sign),
        offsets=(-fine.zero_point << steps.bits, -coarse.zero_point * coarse_gain),
        factor=steps.output,
        zero_point=y.zero_point,
        clamp=(low, high),
    )
    return ByLines(f"ek_add_{type_suffix(y.dtype)}", layer_for, formulas)


def _as_linear_formula(op: Operator, a: Tensor, b: Tensor, y: Tensor) -> ByLines | None:
    """Looks for integers with which `(a * a_factor + b * b_factor + offset) >> shift`, saturated, is the sum.

    It must equal TFLite Micro's result for all 65,536 pairs of inputs.
    """
    left, right = fx.INT8_VALUES[:, None], fx.INT8_VALUES
    wanted = _on_int8(op, (a, b), y, (left, right))
    a_gain, b_gain = a.scale / y.scale, b.scale / y.scale * _sign(op)
    bound = 128 * (abs(a_gain) + abs(b_gain)) + abs(y.zero_point - a_gain * a.zero_point - b_gain * b.zero_point)
    shift = min(24, 30 - math.floor(math.log2(bound + 2)))
    if shift < 1 or wanted.min() == wanted.max():
        return None
    # Each pair of inputs bounds the offset from below and from above, unless its output is saturated.
    floors = np.where(wanted > -128, wanted << shift, -(2**40))
    ceilings = np.where(wanted < 127, (wanted + 1) << shift, 2**40)
    for a_nudge, b_nudge in sorted(np.ndindex(5, 5), key=lambda n: abs(n[0] - 2) + abs(n[1] - 2)):
        a_factor = round(a_gain * 2**shift) + a_nudge - 2
        b_factor = round(b_gain * 2**shift) + b_nudge - 2
        total = left * a_factor + right * b_factor
        offset = int((floors - total).max())
        if offset < (ceilings - total).min() and np.abs(total).max() + abs(offset) <= fx.INT32_MAX:
            break
    else:
        return None
    return ByLines(
        "ek_linear_s8",
        lambda shape: LinearLayer(shape=shape, a_factor=a_factor, b_factor=b_factor, offset=offset, shift=shift),
        partial(arithmetic.linear, a_factor=a_factor, b_factor=b_factor, offset=offset, shift=shift),
    )


def _portable_range(graph: Graph, op: Operator, ranges: Mapping[int, Range], bits: int) -> Range:
    """Versions of TFLite Micro divide a SUB's scales in different precisions. On this range they agree."""
    return portable_difference(ranges[op.outputs[0]], [ranges[i] for i in op.inputs if i in ranges], bits)


RULES = (
    OperatorRule(
        name="ADD",
        inputs=(DATA, DATA),
        evaluate=lambda op, inputs, shapes: tf.add(*at_equal_rank(inputs)),
        lower=_lower,
        on_int8=_on_int8,
        is_costly=True,
    ),
    OperatorRule(
        name="SUB",
        inputs=(DATA, DATA),
        evaluate=lambda op, inputs, shapes: tf.subtract(*at_equal_rank(inputs)),
        adjust_range=_portable_range,
        lower=_lower,
        on_int8=_on_int8,
        is_costly=True,
    ),
)
