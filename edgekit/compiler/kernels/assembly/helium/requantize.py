"""Requantization in vectors, whose lanes are channels.

It reads the pointer `weights`, and the registers that `load_header` sets. It overwrites the vector `parameter`.
"""

from collections.abc import Sequence

import numpy as np

from edgekit.compiler.kernels.assembly.code import Access, Step
from edgekit.compiler.kernels.assembly.function import words
from edgekit.compiler.kernels.assembly.shapes import HEADER_BYTES, Requantizer


def scalar_registers(first: str, second: str) -> dict[str, str]:
    """int8 needs two scalars, and int16 two others. Only the low half of the first one counts."""
    return {"zero_point": first, "low": first, "table": second, "high": second}


def load_header(requantizer: Requantizer) -> list[Step]:
    """`weights` must point at the layer's packed constants."""
    if requantizer.size == 2:
        return ["ldrh low, [weights, #4]", "ldr high, [weights, #8]"]
    return ["ldrh zero_point, [weights]", *[f"add table, weights, #{HEADER_BYTES}"] * requantizer.has_table]


def pack_parameters(parameters: np.ndarray) -> np.ndarray:
    """From [...][4 channels][parameter] to the bytes of one vector for each parameter."""
    return words(parameters.swapaxes(-1, -2).reshape(*parameters.shape[:-2], -1))


def scale(requantizer: Requantizer, sums: Sequence[str], position: int, spare: str = "parameter") -> list[Step]:
    """Scales accumulators that have their bias and belong to the same channels. `position` is that of the bias.

    An output that fits 16 bits gets its zero point here.
    """
    truncates = requantizer.rounds_once and requantizer.shifts
    steps: list[Step] = [Access(f"vldrw.32 {spare}", "weights", position + 16)]
    steps += [f"vshl.i32 {x}, {x}, #{requantizer.left_shift}" for x in sums if requantizer.left_shift]
    steps += [f"{'vqdmulh' if truncates else 'vqrdmulh'}.s32 {x}, {x}, {spare}" for x in sums]
    if requantizer.corrects_halves:
        steps += [step for x in sums for step in (f"vshr.s32 {spare}, {x}, #31", f"vadd.i32 {x}, {x}, {spare}")]
    if requantizer.shifts:
        steps.append(Access(f"vldrw.32 {spare}", "weights", position + 32))
        shift = "vqrdmlash.s32 {0}, {1}, zero_point" if requantizer.fits_16_bits else "vqrdmulh.s32 {0}, {0}, {1}"
        steps += [shift.format(x, spare) for x in sums]
    return steps


def to_halfwords(requantizer: Requantizer, even: str, odd: str | None = None) -> list[Step]:
    """Narrows scaled values into the even halfwords of `even`, and those of `odd` into its odd ones.

    The results are final for int16. For int8 they have their zero point, and remain to be saturated.
    """
    if requantizer.fits_16_bits:
        return [f"vmovnt.i32 {even}, {odd}"] if odd else []
    steps: list[Step] = [f"vqmovnb.s32 {even}, {even}", *[f"vqmovnt.s32 {even}, {odd}"] * bool(odd)]
    if requantizer.size == 1:
        steps.append(f"vqadd.s16 {even}, {even}, zero_point")
    if requantizer.has_clamp:
        for name, limit in (("vmax", "low"), ("vmin", "high")):
            steps += [f"vdup.16 parameter, {limit}", f"{name}.s16 {even}, {even}, parameter"]
    return steps
