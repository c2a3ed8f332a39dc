"""Softmax over short rows of int8, as softmax_s8.h computes it. Four rows share the vector of their reciprocals."""

from functools import lru_cache

from edgekit.compiler.ir.layers import Assembly
from edgekit.compiler.kernels.assembly.code import (
    Access,
    Frame,
    Item,
    Step,
    constant,
    first_lanes,
    low_overhead_loop,
    predicated,
)
from edgekit.compiler.kernels.assembly.function import SCALARS, VECTORS, Signature, assign, function
from edgekit.compiler.kernels.assembly.schedule import schedule

MAX_COUNT = 32
"""The code of a row is unrolled. The portable kernel's loops suit longer ones."""
_ROWS = 4
_FRAME = Frame(*(f"{name}{row}" for name in ("reciprocal", "shift") for row in range(_ROWS)))
_REGISTERS = {
    **{"table": "r0", "input": "r1", "output": "r2", "spare": "r3"},
    **assign([f"sum{row}" for row in range(_ROWS)], ["r4", "r6", "r8", "r10"]),
    **assign(["minus_128", "reciprocal", "power"], ["r4", "r6", "r8"]),
    **assign([f"exps{row}" for row in range(_ROWS)], [r for r in SCALARS[5:-1] if r not in ("r6", "r8", "r10")]),
    **assign([*(f"{name}{k}" for name in "xe" for k in range(3)), "shift0", "shift1"], VECTORS),
    **assign(["sums", "zeros", "estimate", "error", "one"], VECTORS),
}
_START, _SLOPE = 1515870810, -1010580540


@lru_cache(maxsize=1024)
def generate(rows: int, count: int) -> Assembly:
    whole, rest = divmod(rows, _ROWS)
    items: list[Item] = ["addw table, table, #1020"]
    items += (
        low_overhead_loop(_group(0, _ROWS, count), whole, input=_ROWS * count, output=_ROWS * count) if whole else []
    )
    items += _group(whole * _ROWS, rest, count) if rest else []
    signature = Signature(f"softmax_{count}", f"{rows} rows of {count} elements.", ("table", "input", "output"))
    return function(signature, _REGISTERS, items, _FRAME.nbytes)


def _group(first: int, rows: int, count: int) -> list[Step]:
    starts = [(first + row) * count for row in range(rows)]
    steps: list[Step] = first_lanes(count % 16, 8) if count % 16 else []
    for row, start in enumerate(starts):
        steps.append(f"mvn sum{row}, #127")
        for k in range(0, count, 16):
            steps.append(Access(f"vldrb.8 x{row % 3}", "input", start + k, is_predicated=k + 16 > count))
            steps.append(predicated(f"vmaxv.s8 sum{row}, x{row % 3}", k + 16 > count))
        steps += [f"sub exps{row}, table, sum{row}, lsl #2", f"movw sum{row}, #0"]
    steps += first_lanes(count % 4, 32) if count % 4 else []
    vectors = [(row, start + k, k + 4 > count) for row, start in enumerate(starts) for k in range(0, count, 4)]
    for number, (row, position, is_partial) in enumerate(vectors):
        e = f"e{number % 3}"
        steps += _exponentials(number, row, position, is_partial)
        steps += [f"vrshr.u32 {e}, {e}, #12", predicated(f"vaddva.u32 sum{row}, {e}", is_partial)]
    steps += [*_reciprocals(), "mvn minus_128, #127"]
    for number, (row, position, is_partial) in enumerate(vectors):
        e, shift = f"e{number % 3}", f"shift{row % 2}"
        if position == starts[row]:
            steps += [f"ldr reciprocal, {_FRAME[f'reciprocal{row}']}", f"ldr power, {_FRAME[f'shift{row}']}"]
            steps.append(f"vdup.32 {shift}, power")
        steps += _exponentials(number, row, position, is_partial)
        steps += [
            f"vqrdmulh.s32 {e}, {e}, reciprocal",
            f"vqrdmlash.s32 {e}, {shift}, minus_128",
            f"vqmovnb.s16 {e}, {e}",
        ]
        steps.append(Access(f"vstrb.32 {e}", "output", position, is_predicated=is_partial))
    return schedule(_REGISTERS, steps)


def _exponentials(number: int, row: int, position: int, is_partial: bool) -> list[Step]:
    x, e = f"x{number % 3}", f"e{number % 3}"
    load = Access(f"vldrb.s32 {x}", "input", position, is_predicated=is_partial)
    return [load, predicated(f"vldrw.u32 {e}, [exps{row}, {x}, uxtw #2]", is_partial)]


def _reciprocals() -> list[Step]:
    """Puts on the stack each row's reciprocal, and the power of two that stands for its shift."""
    newton = [
        "vqrdmulh.s32 error, sums, estimate",
        "vsub.i32 error, one, error",
        "vqrdmulh.s32 error, estimate, error",
        "vmla.s32 estimate, error, spare",
    ]
    return [
        *("vmov sums[2], sums[0], sum0, sum2", "vmov sums[3], sums[1], sum1, sum3"),
        *("vclz.i32 zeros, sums", "vshl.u32 sums, sums, zeros", "vshr.u32 sums, sums, #1"),
        *("vmov.i32 one, #1", "vshl.u32 zeros, one, zeros", "vshr.u32 zeros, zeros, #4"),
        f"vstrw.32 zeros, {_FRAME['shift0']}",
        *(*constant("spare", _SLOPE), "vqrdmulh.s32 estimate, sums, spare"),
        *(*constant("sum0", _START), "vadd.i32 estimate, estimate, sum0"),
        *("vmov.i32 one, #0x20000000", "movw spare, #4", *newton * 3),
        *("vqadd.s32 estimate, estimate, estimate", f"vstrw.32 estimate, {_FRAME['reciprocal0']}"),
    ]
