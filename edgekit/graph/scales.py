"""Scales on which every runtime computes the same bytes.

LiteRT and the versions of TFLite Micro combine an operator's scales in float32 in some places and in float64 in
others. The results differ in a rare last step, which then spreads through the states. These scales give the same
multiplier either way.
"""

import math

import numpy as np

Range = tuple[float, float]
_MANTISSA_BITS = 12
_SEARCHED = 8192


def scale_of(span: Range, bits: int) -> float:
    low, high = span
    return (high - low) / 255 if bits == 8 else max(-low, high) / 32767


def _with_scale(span: Range, scale: float, bits: int) -> Range:
    if bits == 16:
        return 0.0, 32767 * scale
    below = round(-span[0] / scale_of(span, bits))
    return -below * scale, (255 - below) * scale


def portable_range(span: Range, bits: int) -> Range:
    """The nearest range with a scale so short that the product of two is exact in float32."""
    mantissa, exponent = math.frexp(scale_of(span, bits))
    return _with_scale(span, math.ldexp(round(mantissa * 2**_MANTISSA_BITS), exponent - _MANTISSA_BITS), bits)


def portable_difference(span: Range, operands: list[Range], bits: int) -> Range:
    """A slightly wider range for a SUB, whose scale divides its coarser operand's as exactly in float32."""
    start = np.float32(scale_of(span, bits))
    scales = (start.view(np.int32) + np.arange(_SEARCHED, dtype=np.int32)).view(np.float32).astype(float)
    quotients = float(np.float32(max(scale_of(operand, bits) for operand in operands))) / scales
    return _with_scale(span, float(scales[np.argmin(np.abs(quotients.astype(np.float32) - quotients))]), bits)
