"""What TFLite Micro's element-wise operators compute on integers. Scales combine in double precision."""

import math
from dataclasses import dataclass

import numpy as np

from edgekit.compiler import fixedpoint as fx
from edgekit.compiler.fixedpoint import Factor
from edgekit.compiler.support import refuse_scales
from edgekit.graph.model import Operator
from edgekit.graph.tensor import Tensor

BINARY = ("ADD", "SUB", "MUL")
RESCALES = ("QUANTIZE", "RELU", "RELU6", "LEAKY_RELU")
UNARY = (*RESCALES, "LOGISTIC", "TANH", "HARD_SWISH")
INT8_VALUES = np.arange(-128, 128)
_MAX_SHIFT = 30


def factor_for(op: Operator, output: Tensor, real: float, max_shift: int = _MAX_SHIFT) -> Factor:
    if not 0 <= real < 2.0**max_shift or Factor.of(real).shift > max_shift:
        raise refuse_scales(op, output)
    return Factor.of(real)


def clamp_of(op: Operator, output: Tensor) -> tuple:
    return fx.activation_range(op.options.get("fused_activation_function", 0), output)


@dataclass(frozen=True)
class Sum:
    """ADD or SUB: both inputs gain `bits`, are scaled to a common step, combined, and scaled to the output."""

    bits: int
    a: Factor
    b: Factor
    sign: int
    factor: Factor

    @classmethod
    def of(cls, op: Operator, a: Tensor, b: Tensor, y: Tensor) -> "Sum":
        bits = 20 if y.dtype == np.int8 else 15
        common = 2 * max(a.scale, b.scale)
        output = factor_for(op, y, common / (y.scale * 2**bits), max_shift=0)
        sign = 1 if op.name == "ADD" else -1
        return cls(bits, Factor.of(a.scale / common), Factor.of(b.scale / common), sign, output)


def product_factor(op: Operator, a: Tensor, b: Tensor, y: Tensor) -> Factor:
    return factor_for(op, y, a.scale * b.scale / y.scale)


def binary(op: Operator, a: Tensor, b: Tensor, y: Tensor, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    left, right = left - a.zero_point, right - b.zero_point
    if op.name == "MUL":
        result = fx.scale(left * right, product_factor(op, a, b, y))
    else:
        s = Sum.of(op, a, b, y)
        result = fx.scale(fx.scale(left << s.bits, s.a) + s.sign * fx.scale(right << s.bits, s.b), s.factor)
    return np.clip(fx.wrap(result + y.zero_point), *clamp_of(op, y))


@dataclass(frozen=True)
class Rescale:
    """The fields of ek_rescale_layer."""

    factor: Factor
    negative: Factor
    input_zero_point: int
    zero_point: int
    low: int
    high: int
    negative_sign: int = 1
    gain: int = 1

    @classmethod
    def of(cls, op: Operator, x: Tensor, y: Tensor) -> "Rescale":
        if op.name == "RELU6":  # TFLite Micro only clamps, whatever the output's scale
            return cls(Factor.of(1), Factor.of(1), 0, 0, *fx.activation_range(3, x))
        factor = factor_for(op, y, x.scale / y.scale)
        ends = (x.zero_point, y.zero_point, *fx.activation_range(int(op.name == "RELU"), y))
        if op.name != "LEAKY_RELU":
            return cls(factor, factor, *ends)
        alpha = op.options["alpha"]
        return cls(factor, factor_for(op, y, x.scale * abs(alpha) / y.scale), *ends, -1 if alpha < 0 else 1)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        x = values - self.input_zero_point
        scaled = np.where(x < 0, self.negative_sign * fx.scale(x, self.negative), fx.scale(x, self.factor))
        return np.clip(fx.wrap(scaled + self.zero_point), self.low, self.high)


def unary_int8(op: Operator, x: Tensor, y: Tensor, values: np.ndarray) -> np.ndarray:
    if op.name in RESCALES:
        return Rescale.of(op, x, y)(values)
    values = values - x.zero_point
    if op.name == "HARD_SWISH":
        return _hard_swish(op, x, y, values)
    factor = factor_for(op, y, x.scale * 2**27)
    if factor.shift < 0 or (op.name == "LOGISTIC" and y.zero_point != -128):
        raise refuse_scales(op, y)
    radius = math.floor(15 * 2.0 ** (27 - factor.shift))
    scaled = fx.scale(np.where(np.abs(values) < radius, values, 0), factor)
    curve = fx.round_shift(fx.tanh(scaled), 24) if op.name == "TANH" else fx.round_shift(fx.logistic(scaled), 23) - 128
    return np.where(values <= -radius, -128, np.where(values >= radius, 127, fx.saturate(curve, np.int8)))


def _hard_swish(op: Operator, x: Tensor, y: Tensor, values: np.ndarray) -> np.ndarray:
    fine = x.scale / 128
    output = factor_for(op, y, fine / y.scale, max_shift=0).short()
    ramp = factor_for(op, y, fine / (3 / 32768)).short()
    if min(output.shift, ramp.shift) < -15:  # TFLite Micro shifts an int16 by these
        raise refuse_scales(op, y)
    gate = fx.saturate(values << 7 << max(ramp.shift - 1, 0), np.int16)
    gate = fx.saturate(fx.high(gate, ramp.multiplier >> 16, 15) << (ramp.shift > 0), np.int16)
    gate = (fx.round_shift(gate, max(-ramp.shift, 0)) + 2**15) >> 1
    product = gate * fx.high(values << 7, output.multiplier >> 16, 15)
    truncated = np.sign(product) * (np.abs(product) >> 15)
    return fx.saturate(fx.round_shift(truncated, -output.shift) + y.zero_point, np.int8)
