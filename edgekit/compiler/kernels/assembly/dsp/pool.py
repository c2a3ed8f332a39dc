"""Pools and reductions. Four registers hold the totals of a block of channels through all taps of a window.

Where all is aligned, a register holds the largest values of a whole word of channels.
"""

from functools import lru_cache

from edgekit.compiler.ir.layers import Assembly
from edgekit.compiler.kernels.assembly.code import Access, Item, Step, constant, counter_in
from edgekit.compiler.kernels.assembly.dsp.requantize import clamp
from edgekit.compiler.kernels.assembly.function import SCALARS, assign, function
from edgekit.compiler.kernels.assembly.pooling import FRAME, PoolShape, Window

_TOTALS = ("total0", "total1", "total2", "total3")
_REGISTERS = assign(["input", "output", "x", "spare", *_TOTALS, "blocks", "height", "width", "low", "high"], SCALARS)


@lru_cache(maxsize=1024)
def generate(shape: PoolShape) -> Assembly:
    items: list[Item] = []
    for name, limit in zip(("low", "high"), shape.clamp, strict=True):
        in_each_lane = int.from_bytes(limit.to_bytes(shape.size, signed=True) * (4 // shape.size))
        items += constant(name, in_each_lane if shape.takes_largest else limit)
    if shape.takes_largest:
        unit = 4 if shape.is_aligned else shape.size
        items += shape.walk(len(_TOTALS) * unit // shape.size, lambda window: _largest(shape, window, unit))
    else:
        items += shape.walk(len(_TOTALS), lambda window: _sum(shape, window))
    return function(shape.signature, _REGISTERS, items, FRAME.nbytes)


def _largest(shape: PoolShape, window: Window, unit: int) -> list[Item]:
    """`unit` is the bytes of a load. A subtraction sets a flag for each lane, by which `sel` chooses."""
    totals, suffix = _TOTALS[: window.channels * shape.size // unit], {1: "b", 2: "h", 4: ""}[unit]
    compare = f"ssub{8 * shape.size} spare"

    def visit(positions: list[int]) -> list[Step]:
        steps: list[Step] = []
        for position in positions:
            for k, total in enumerate(totals):
                steps.append(Access(f"ldr{suffix} x", "input", position + k * unit))
                steps += [f"{compare}, x, {total}", f"sel {total}, x, {total}"]
        return steps

    items: list[Item] = [f"mov {total}, low" for total in totals]
    items += shape.taps(window, visit, lambda turns: counter_in("width", turns))
    for k, total in enumerate(totals):
        if shape.clamp[1] < 2 ** (8 * shape.size - 1) - 1:
            items += [f"{compare}, high, {total}", f"sel {total}, {total}, high"]
        items.append(Access(f"str{suffix} {total}", "output", window.output + k * unit))
    return items


def _sum(shape: PoolShape, window: Window) -> list[Item]:
    totals, letter, factor = _TOTALS[: window.channels], "bh"[shape.size - 1], shape.factor(window)
    in_a_load = 4 // shape.size if shape.is_aligned else 1

    def visit(positions: list[int]) -> list[Step]:
        steps: list[Step] = []
        for position in positions:
            for k, total in enumerate(totals):
                if k % in_a_load == 0:
                    steps.append(
                        Access(f"ldr{'' if shape.is_aligned else letter} x", "input", position + k * shape.size)
                    )
                steps.append(
                    f"sxta{letter} {total}, {total}, x, ror #{8 * shape.size * (k % in_a_load)}".removesuffix(
                        ", ror #0"
                    )
                )
        return steps

    items: list[Item] = [*constant("x", shape.layer.offset), *(f"mov {total}, x" for total in totals)]
    items += shape.taps(window, visit, lambda turns: counter_in("width", turns))
    items += [*constant("x", factor.multiplier), *constant("spare", shape.layer.zero_point)]
    for k, total in enumerate(totals):
        items += [f"lsl {total}, {total}, #{1 + max(factor.shift, 0)}", f"smmulr {total}, {total}, x"]
        if factor.shift < 0:
            # The last bit that the shift drops is the carry, which rounds the result.
            items += [f"add {total}, {total}, {total}, asr #31", f"asrs {total}, {total}, #{-factor.shift}"]
        items += [f"{'adc' if factor.shift < 0 else 'add'} {total}, {total}, spare", *clamp(total)]
        items.append(Access(f"str{letter} {total}", "output", window.output + k * shape.size))
    return items
