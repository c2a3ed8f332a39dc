"""A kernel made of other generated kernels, which it calls in turn for each frame of a sequence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edgekit.compiler.ir.layers import Assembly, Generated
from edgekit.compiler.ir.records import Array
from edgekit.compiler.kernels.assembly.code import Frame, Item, add, loop
from edgekit.compiler.kernels.assembly.function import SCALARS, Signature, assign, function, stack_argument
from edgekit.compiler.kernels.weights import pad_axis

_FIRST_LABEL = 1000
"""Those of loops stay below it."""
_FRAME = Frame("fifth_argument", "frames")

Place = tuple[str, int]
"""A parameter of the whole kernel, and an offset from it in bytes."""


@dataclass(frozen=True)
class Part:
    kernel: Generated
    places: Sequence[Place]
    """Its arguments after its constants."""


def generate(
    signature: Signature, parts: Sequence[Part], table: Array, frames: int, steps: Mapping[str, int]
) -> Generated:
    """The signature starts with `packed` and `table`. `steps` says how far each frame moves some other parameters."""
    kept = {name: f"own_{name}" for name in signature.parameters}
    registers = assign(list(kept.values()), SCALARS[4:-2])
    start: list[Item] = [
        f"mov {name}, r{k}" if k < 4 else f"ldr {name}, {stack_argument(k)}" for k, name in enumerate(kept.values())
    ]
    labels: dict[Assembly, int] = {}
    frame: list[Item] = []
    constants: list[np.ndarray] = []
    for part in parts:
        assert part.kernel.packed is not None
        position = sum(array.nbytes for array in constants)
        constants.append(pad_axis(part.kernel.packed, 0, 4))  # The next part starts at a whole vector.
        places = [("packed", position), *[("table", 0)] * len(part.kernel.tables), *part.places]
        for k, (name, offset) in enumerate(places):
            register = f"r{k}" if k < 4 else "r12"
            frame += [f"mov {register}, {kept[name]}", *add(register, offset)]
        frame += [f"str r12, {_FRAME['fifth_argument']}"] * (len(places) > 4)
        frame.append(f"bl {labels.setdefault(part.kernel.function, _FIRST_LABEL + len(labels))}f")
    frame += [line for name, step in steps.items() for line in add(kept[name], step)]
    body = start + loop(frame, frames, _FRAME.counter("frames", frames, "r0"))
    whole = function(signature, registers, body, _FRAME.nbytes)
    lines = [*whole.lines, *(line for routine, label in labels.items() for line in (f"{label}:", *routine.lines))]
    return Generated(replace(whole, lines=tuple(lines)), np.concatenate(constants), (table,))
