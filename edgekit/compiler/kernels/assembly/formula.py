"""Element-wise kernels. A formula gives the steps for one element or one vector, and this file loops over them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from edgekit.compiler.ir.layers import Assembly, Extension, Generated
from edgekit.compiler.ir.records import Array
from edgekit.compiler.kernels.assembly.code import (
    Access,
    Frame,
    Item,
    Step,
    first_lanes,
    listed,
    loop,
    low_overhead_loop,
)
from edgekit.compiler.kernels.assembly.function import SCALARS, VECTORS, Signature, assign, function, packed, words
from edgekit.compiler.kernels.assembly.schedule import schedule

_COPIES = 4
"""A turn of the loop has so many copies of the steps. On Helium they fill each other's gaps."""


@dataclass(frozen=True)
class Formula:
    """The steps find the inputs in `{a}` and `{b}`, and leave the result in the first of `variables`."""

    name: str
    sizes: tuple[int, int]
    """The bytes of an element of the inputs, and of the output."""
    steps: tuple[str, ...]
    variables: tuple[str, ...] = ("a", "b")
    lanes: int = 4
    """The elements of a vector on Helium."""
    scalars: Mapping[str, int] = field(default_factory=dict, compare=False)
    """The constants that the steps name. Layers that differ only in their values share a function."""
    vectors: Mapping[str, int] = field(default_factory=dict, compare=False)
    table: Array | None = field(default=None, compare=False)
    """The steps name it `table`."""


Formulas = Callable[[Extension], Formula | None]
"""Gives an operator's formula for an instruction set, if it has one."""


@dataclass(frozen=True)
class Walk:
    """Evenly spaced lines of contiguous elements."""

    lines: int
    count: int
    steps: tuple[int, ...]
    """The bytes from one line to the next, in each input and then in the output."""

    @property
    def pointers(self) -> tuple[str, ...]:
        return ("input", "output") if len(self.steps) == 2 else ("first", "second", "output")


def generate(formulas: Formulas, walk: Walk, extension: Extension) -> Generated | None:
    """Gives None if there is no formula, or if its constants do not fit the registers."""
    formula = formulas(extension)
    if formula is None:
        return None
    tables = (formula.table,) if formula.table else ()
    parameters = ("packed", *["table"] * len(tables), *walk.pointers)
    others = len(formula.variables) if extension == "EK_DSP" else 1
    if len(parameters) + len(formula.scalars) + others > len(SCALARS):
        return None
    signature = Signature(f"{formula.name}_{walk.count}", f"{walk.lines} x {walk.count} elements.", parameters)
    assembly = _function(signature, formula, tuple(formula.vectors), tuple(formula.scalars), walk, extension)
    return Generated(assembly, packed(words([*formula.vectors.values(), *formula.scalars.values()])), tables)


@lru_cache(maxsize=1024)
def _function(
    signature: Signature,
    formula: Formula,
    vectors: Sequence[str],
    scalars: Sequence[str],
    walk: Walk,
    extension: Extension,
) -> Assembly:
    """The register `spare` is that of `packed`, once the constants are loaded."""
    registers = {"spare": "r0"} | assign([*signature.parameters, *scalars], SCALARS)
    items: list[Item] = []
    for k, vector in enumerate(vectors):
        items += [Access("ldr lr", "packed", 4 * k), f"vdup.32 {vector}, lr"]
    items += [Access(f"ldm {listed(scalars)}", "packed", 4 * len(vectors))] * bool(scalars)
    if extension == "EK_HELIUM":
        sets = min(_COPIES, (len(VECTORS) - len(vectors)) // len(formula.variables))
        registers |= assign([*vectors, *(f"{name}_{k}" for k in range(sets) for name in formula.variables)], VECTORS)
        line = _in_vectors(formula, walk, registers, sets)
    else:
        registers |= assign(
            [f"{name}_0" for name in formula.variables], SCALARS[len(signature.parameters) + len(scalars) :]
        )
        line = _in_scalars(formula, walk)
    frame = Frame(*["lines"] * (walk.lines > 1))
    if walk.lines > 1:
        advances = dict(zip(walk.pointers, walk.steps, strict=True))
        line = loop(line, walk.lines, frame.counter("lines", walk.lines, "spare"), **advances)
    return function(signature, registers, items + line, frame.nbytes)


def _advances(formula: Formula, walk: Walk, elements: int) -> dict[str, int]:
    return dict.fromkeys(walk.pointers, elements * formula.sizes[0]) | {"output": elements * formula.sizes[1]}


def _in_vectors(formula: Formula, walk: Walk, registers: Mapping[str, str], sets: int) -> list[Item]:
    """There are `sets` sets of registers for the formula's variables."""
    bits, (input_letter, output_letter) = 128 // formula.lanes, ("bh"[size - 1] for size in formula.sizes)

    def vector(number: int) -> list[Step]:
        names = {name: f"{name}_{number % sets}" for name in formula.variables}
        positions, lanes = _advances(formula, walk, number * formula.lanes), walk.count - number * formula.lanes

        def access(instruction: str, name: str, pointer: str) -> Access:
            return Access(f"{instruction} {names[name]}", pointer, positions[pointer], is_predicated=bool(limit))

        limit = first_lanes(lanes, bits) if lanes < formula.lanes else []
        loads = [access(f"vldr{input_letter}.s{bits}", *pair) for pair in zip("ab", walk.pointers[:-1], strict=False)]
        store = access(f"vstr{output_letter}.{bits}", formula.variables[0], "output")
        # The steps may set predicates of their own.
        return [*limit, *loads, *(step.format(**names) for step in formula.steps), *limit[-1:], store]

    def scheduled(numbers: range) -> list[Step]:
        return schedule(registers, [step for number in numbers for step in vector(number)])

    turns, advances = walk.count // (_COPIES * formula.lanes), _advances(formula, walk, _COPIES * formula.lanes)
    items = low_overhead_loop(scheduled(range(_COPIES)), turns, **advances) if turns else []
    return [*items, *scheduled(range(turns * _COPIES, -(-walk.count // formula.lanes)))]


def _in_scalars(formula: Formula, walk: Walk) -> list[Item]:
    input_letter, output_letter = ("bh"[size - 1] for size in formula.sizes)
    names = {name: f"{name}_0" for name in formula.variables}

    def elements(numbers: range) -> list[Item]:
        items: list[Item] = []
        for positions in (_advances(formula, walk, number) for number in numbers):
            for name, pointer in zip("ab", walk.pointers[:-1], strict=False):
                items.append(Access(f"ldrs{input_letter} {names[name]}", pointer, positions[pointer]))
            items += [step.format(**names) for step in formula.steps]
            items.append(Access(f"str{output_letter} {names[formula.variables[0]]}", "output", positions["output"]))
        return items

    turns = walk.count // _COPIES
    items = loop(elements(range(_COPIES)), turns, "spare", **_advances(formula, walk, _COPIES))
    return items + elements(range(turns * _COPIES, walk.count))
