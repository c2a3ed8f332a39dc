"""Requantization of one accumulator at a time.

It reads the registers `multiplier` and `shift`, and those that `header_names` lists.
"""

import numpy as np

from edgekit.compiler.kernels.assembly.shapes import HEADER_BYTES, Requantizer
from edgekit.compiler.kernels.weights import IntegerWeights


def header_names(requantizer: Requantizer) -> list[str]:
    return ["zero_point", *["table"] * requantizer.has_table, *["low", "high"] * requantizer.has_clamp]


def from_header(name: str, register: str, pointer: str) -> str:
    """Sets a register to one of the `header_names`, given a pointer to the layer's packed constants."""
    if name == "table":
        return f"add {register}, {pointer}, #{HEADER_BYTES}"
    return f"ldr {register}, [{pointer}, #{4 * ('zero_point', 'low', 'high').index(name)}]"


def parameters(requantizer: Requantizer, weights: IntegerWeights) -> np.ndarray:
    """The core keeps the upper word of a product, so both multipliers get 32 fractional bits.

    The first then wraps by 2 ** 32, which adding the accumulator makes up for. The second is negated, so that it fits.
    """
    return requantizer.parameters(weights) * [1, 2, -2][: requantizer.parameter_count]


def parameter_names(requantizer: Requantizer) -> list[str]:
    """Those after the bias."""
    return ["multiplier", "shift"][: requantizer.parameter_count - 1]


def requantize(requantizer: Requantizer, x: str) -> list[str]:
    """Turns an accumulator that has its bias into an output."""
    if requantizer.shifts:
        steps = [f"{'smmla' if requantizer.rounds_once else 'smmlar'} {x}, {x}, multiplier, {x}"]
        steps += [f"add {x}, {x}, {x}, asr #31"] * requantizer.corrects_halves
        steps += [f"smmlsr {x}, {x}, shift, zero_point"]
    elif requantizer.left_shift is not None:
        steps = [f"lsl {x}, {x}, #{requantizer.left_shift}", f"smmlar {x}, {x}, multiplier, {x}"]
    else:
        steps = [f"smmulr {x}, {x}, multiplier"]
    if requantizer.has_table:
        return [*steps, f"usat {x}, #8, {x}", f"ldrb {x}, [table, {x}]"]
    return steps + (clamp(x) if requantizer.has_clamp else [f"ssat {x}, #{8 * requantizer.size}, {x}"])


def clamp(x: str) -> list[str]:
    return [f"cmp {x}, low", "it lt", f"movlt {x}, low", f"cmp {x}, high", "it gt", f"movgt {x}, high"]
