"""The product of two int16 tensors of a short depth. A row of the left one stays in registers."""

from functools import lru_cache

from edgekit.compiler.ir.layers import Assembly
from edgekit.compiler.kernels.assembly.code import Access, Frame, Item, Step, first_lanes, loop, low_overhead_loop
from edgekit.compiler.kernels.assembly.function import VECTORS, Signature, assign, function
from edgekit.compiler.kernels.assembly.schedule import schedule
from edgekit.compiler.kernels.assembly.shapes import Source

MAX_DEPTH = 56
"""A row of so many values fits seven vectors."""
_FRAME = Frame("batches", "rows")
_REGISTERS = {
    **assign(["packed", "first", "second", "output", "multiplier", "bits"], ["r0", "r1", "r2", "r3", "r8", "r12"]),
    # A 64-bit value takes an even register and an odd one.
    **assign(["low0", "high0", "low1", "high1", "spare"], ["r4", "r5", "r6", "r7", "r0"]),
    **assign(["upper0", "upper1"], ["r10", "r11"]),
    **assign(["w", *(f"x{k}" for k in range(7))], VECTORS),
}


@lru_cache(maxsize=1024)
def generate(sizes: tuple[int, int, int], depth: int, left: Source, right: Source, steps: tuple[int, ...]) -> Assembly:
    """`sizes` and `steps` are those of the output. The packed constants are the multiplier and the shift after it."""
    batches, rows, columns = sizes
    vectors = [(k, 8 * k + 8 > depth) for k in range(-(-depth // 8))]

    def column(number: int) -> list[Step]:
        low, high, upper = (f"{name}{number % 2}" for name in ("low", "high", "upper"))
        code: list[Step] = []
        for k, is_partial in vectors:
            code.append(Access("vldrh.16 w", "second", number * right.row_step + 16 * k, is_predicated=is_partial))
            code.append(f"vmlalv{'a' * (k > 0)}.s16 {low}, {high}, x{k}, w")
        code += [f"umull {low}, {upper}, {low}, multiplier", f"mla {high}, {high}, multiplier, {upper}"]
        code += [f"sqrshrl {low}, {high}, #64, bits", f"ssat {low}, #16, {low}"]
        return [*code, Access(f"strh {low}", "output", number * steps[2])]

    row: list[Item] = [Access(f"vldrh.16 x{k}", "first", 16 * k, is_predicated=partial) for k, partial in vectors]
    pair = schedule(_REGISTERS, column(0) + column(1))
    row += low_overhead_loop(pair, columns // 2, second=2 * right.row_step, output=2 * steps[2])
    row += column(columns - 1) if columns % 2 else []
    batch = loop(row, rows, _FRAME.counter("rows", rows, "spare"), first=left.row_step, output=steps[1])
    counter = _FRAME.counter("batches", batches, "spare")
    items = [
        "ldrd multiplier, bits, [packed]",
        *first_lanes(depth % 8, 16),
        *loop(batch, batches, counter, first=left.plane_step, second=right.plane_step, output=steps[0]),
    ]
    summary = f"{batches} products of a {rows} x {depth} matrix and a {depth} x {columns} matrix."
    signature = Signature(f"matmul_{rows}x{depth}x{columns}", summary, ("packed", "first", "second", "output"))
    return function(signature, _REGISTERS, items, _FRAME.nbytes)
