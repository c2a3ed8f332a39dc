"""TFLite Micro's integer arithmetic on NumPy int64 arrays, for tables and proofs at compile time."""

import math
from typing import Any

import numpy as np

from edgekit.compiler.ir.records import Int32, Record
from edgekit.graph.model import Activation
from edgekit.graph.tensor import Tensor

INT32_MAX = 2**31 - 1
INT8_VALUES = np.arange(-128, 128)


class Factor(Record, c_type="ek_factor"):
    """A real number as `multiplier * 2 ** (shift - 31)`. LiteRT calls this a quantized multiplier."""

    multiplier: Int32
    shift: Int32

    @classmethod
    def of(cls, real: Any) -> "Factor":
        fraction, shift = math.frexp(real)
        multiplier = int(round_away(fraction * 2**31))
        if multiplier == 2**31:
            multiplier, shift = 2**30, shift + 1
        return cls(multiplier=0, shift=0) if shift < -31 else cls(multiplier=multiplier, shift=shift)

    def to_15_bits(self) -> "Factor":
        """Rounded to the bits that TFLite Micro keeps when it scales a 64-bit accumulator."""
        return Factor(multiplier=min((self.multiplier + 2**15) >> 16, 2**15 - 1) << 16, shift=self.shift)


def round_away(x: Any) -> Any:
    """C's round: halves go away from zero. The result has the type of the argument."""
    whole = np.trunc(x)
    return whole + np.sign(x) * (np.abs(x - whole) >= 0.5)


def wrap(x: Any) -> np.ndarray:
    """What a 32-bit register would keep of x."""
    return np.asarray(x, np.int64).astype(np.int32).astype(np.int64)


def saturate(x: Any, dtype: Any) -> np.ndarray:
    return np.clip(x, np.iinfo(dtype).min, np.iinfo(dtype).max)


def doubling_high_mul(a: Any, b: Any, bits: int = 31) -> np.ndarray:
    """a * b / 2 ** bits, halves rounded up."""
    return np.minimum((np.asarray(a, np.int64) * b + (1 << bits - 1)) >> bits, (1 << bits) - 1)


def round_shift(x: Any, bits: int) -> np.ndarray:
    """x / 2 ** bits, halves rounded away from zero."""
    return np.sign(x) * ((np.abs(x) + (1 << bits >> 1)) >> bits)


def scale(x: Any, factor: Factor) -> np.ndarray:
    """x times a factor, with the two roundings of a 32-bit accumulator."""
    shifted = wrap(np.asarray(x, np.int64) << max(factor.shift, 0))
    return round_shift(doubling_high_mul(shifted, factor.multiplier), max(-factor.shift, 0))


def scale_rounding_once(x: int, factor: Factor) -> int:
    """x times a factor of 15 bits, with the one rounding of a 64-bit accumulator."""
    return (((x * (factor.multiplier >> 16)) >> (14 - factor.shift)) + 1) >> 1


def activation_range(activation: int, output: Tensor) -> tuple[Any, Any]:
    """The least and the greatest stored value that an `Activation` lets through."""
    ends = np.array(Activation(activation).limits, np.float32)
    if output.is_float:
        return tuple(np.nan_to_num(ends))
    steps = round_away(np.clip(ends / np.float32(output.scale), -(2**20), 2**20))
    return tuple(saturate(steps.astype(int) + output.zero_point, output.dtype).tolist())


def exp_negative(x: np.ndarray, integer_bits: int) -> np.ndarray:
    """exp(x) with 31 fractional bits, for a fixed-point x <= 0.

    A Taylor series covers x modulo 1/4. Each higher bit of x then multiplies the result by a constant.
    """
    quarter = 1 << (29 - integer_bits)
    last = (x & (quarter - 1)) - quarter
    t = (last << integer_bits) + (1 << 28)
    t2 = doubling_high_mul(t, t)
    fourth_order = round_shift(doubling_high_mul(t2, t2), 2) + doubling_high_mul(t2, t)
    series = round_shift(doubling_high_mul(fourth_order, _q31(1 / 3)) + t2, 1)
    result = _q31(math.exp(-1 / 8)) + doubling_high_mul(_q31(math.exp(-1 / 8)), t + series)
    for bit in range(integer_bits + 2):
        result = np.where(
            (last - x) & (quarter << bit), doubling_high_mul(result, _q31(math.exp(-(2.0 ** (bit - 2))))), result
        )
    return np.where(x == 0, INT32_MAX, result)


def logistic(x: np.ndarray) -> np.ndarray:
    """The input has 27 fractional bits, and the result 31."""
    positive = saturate(2 * _two_over_one_plus(exp_negative(-np.abs(x), 4)), np.int32)
    return np.where(x == 0, 2**30, np.where(x > 0, positive, INT32_MAX - positive))


def tanh(x: np.ndarray) -> np.ndarray:
    """The input has 27 fractional bits, and the result 31."""
    return np.sign(x) * saturate(4 * (_two_over_one_plus(exp_negative(-np.abs(x), 5)) - 2**29), np.int32)


def _two_over_one_plus(x: np.ndarray) -> np.ndarray:
    """2 / (1 + x) by three steps of Newton's method. The input has 31 fractional bits, and the result 29."""
    half = (x + 2**31) >> 1
    result = _q31(12 / 17) + doubling_high_mul(half, _q31(-8 / 17))
    for _ in range(3):
        result = result + 4 * doubling_high_mul(result, 2**29 - doubling_high_mul(half, result))
    return result


def _q31(real: float) -> int:
    return round(real * 2**31)
