"""Pools and reductions. Up to four vectors of channels stay in registers through all taps of a window."""

from dataclasses import replace
from functools import lru_cache

from edgekit.compiler.ir.layers import Assembly
from edgekit.compiler.kernels.assembly.code import (
    Access,
    Item,
    Step,
    constant,
    first_lanes,
    low_overhead,
    low_overhead_loop,
    predicated,
)
from edgekit.compiler.kernels.assembly.function import VECTORS, assign, function
from edgekit.compiler.kernels.assembly.pooling import FRAME, PoolShape, Window
from edgekit.compiler.kernels.assembly.schedule import schedule_between_loops

_TOTALS = ("total0", "total1", "total2", "total3")
_REGISTERS = {
    **assign(["input", "output", "spare", "blocks", "across", "height"], ["r0", "r1", "r2", "r3", "r12", "r4"]),
    **assign(["x0", "x1", *_TOTALS, "low", "high"], VECTORS),
}


@lru_cache(maxsize=1024)
def generate(shape: PoolShape) -> Assembly:
    """A largest value keeps its type, and a sum has 32 bits."""
    bits = 8 * shape.size if shape.takes_largest else 32
    items: list[Item] = []
    for name, limit in zip(("low", "high"), shape.clamp, strict=True):
        items += _splat(name, limit, bits)
    items += shape.walk(len(_TOTALS) * 128 // bits, lambda window: _pool(shape, window, bits))
    return function(shape.signature, _REGISTERS, items, FRAME.nbytes)


def _splat(vector: str, value: int, bits: int = 32) -> list[Step]:
    return [*constant("spare", value), f"vdup.{bits} {vector}, spare"]


def _pool(shape: PoolShape, window: Window, bits: int) -> list[Item]:
    lanes, letter = 128 // bits, "bh"[shape.size - 1]
    totals, rest = _TOTALS[: -(-window.channels // lanes)], window.channels % lanes
    limit = first_lanes(rest, bits) if rest else []

    def access(instruction: str, pointer: str, position: int, number: int) -> Access:
        is_partial = rest > 0 and number == len(totals) - 1
        return Access(instruction, pointer, position + number * lanes * shape.size, is_predicated=is_partial)

    def visit(positions: list[int]) -> list[Step]:
        load = "vldrw.32" if shape.takes_largest and shape.is_aligned and not rest else f"vldr{letter}.s{bits}"
        combine = f"vmax.s{bits}" if shape.takes_largest else "vadd.i32"
        steps: list[Step] = []
        for position in positions:
            for k, total in enumerate(totals):
                steps += [access(f"{load} x{k % 2}", "input", position, k), f"{combine} {total}, {total}, x{k % 2}"]
        return steps

    items: list[Item]
    if shape.layer.channels == 1 and (window.height == 1 or window.width == shape.layer.x.size):
        items = [*_along_one_line(shape, window, bits), *limit]
    else:
        if shape.takes_largest:
            start = [f"vmov {total}, low" for total in totals]
        else:
            start = [*constant("spare", shape.layer.offset), *(f"vdup.32 {total}, spare" for total in totals)]
        items = [*start, *limit, *shape.taps(window, visit, low_overhead)]
    items += [] if shape.takes_largest else _scale(shape, window, totals)
    for k, total in enumerate(totals):
        if not shape.takes_largest or shape.clamp[1] < 2 ** (bits - 1) - 1:
            items.append(f"vmin.s{bits} {total}, {total}, high")
        items.append(access(f"vstr{letter}.{bits} {total}", "output", window.output, k))
    return schedule_between_loops(_REGISTERS, items)


def _along_one_line(shape: PoolShape, window: Window, bits: int) -> list[Item]:
    """The window of a single channel is contiguous, so its taps fill the lanes."""
    element_bits, lanes = 8 * shape.size, 16 // shape.size
    whole, rest = divmod(window.height * window.width, lanes)
    load = Access(f"vldr{'bh'[shape.size - 1]}.{element_bits} x0", "input", window.input)
    combine = f"{'vmaxv' if shape.takes_largest else 'vaddva'}.s{element_bits} across, x0"
    items: list[Item] = [*constant("across", shape.clamp[0] if shape.takes_largest else shape.layer.offset)]
    items += low_overhead_loop([load, combine], whole, input=16)
    if rest:
        last = replace(load, position=window.input + 16 * whole, is_predicated=True)
        items += [*first_lanes(rest, element_bits), last, predicated(combine)]
    return [*items, f"vdup.{bits} total0, across"]


def _scale(shape: PoolShape, window: Window, totals: tuple[str, ...]) -> list[Step]:
    factor, zero_point = shape.factor(window), shape.layer.zero_point
    steps: list[Step] = [f"vshl.i32 {x}, {x}, #{factor.shift}" for x in totals if factor.shift > 0]
    steps += [*constant("spare", factor.multiplier), *(f"vqrdmulh.s32 {x}, {x}, spare" for x in totals)]
    for x in totals if factor.shift < 0 else ():
        steps += [f"vshr.s32 x0, {x}, #31", f"vadd.i32 {x}, {x}, x0", f"vrshr.s32 {x}, {x}, #{-factor.shift}"]
    if zero_point:
        steps += [*constant("spare", zero_point), *(f"vadd.i32 {x}, {x}, spare" for x in totals)]
    return steps + [f"vmax.s32 {x}, {x}, low" for x in totals]
