"""From a run of an image on the emulator to modelled cycles."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from edgekit.cycles import cortex_m4, cortex_m55
from edgekit.cycles.disassembly import disassemble
from edgekit.errors import CheckError
from edgekit.runners.toolchain import trace_image
from edgekit.runners.trace import instructions_in, read_spans

_BLOCK_CYCLES = {"cortex-m55": cortex_m55.block_cycles, "cortex-m4": cortex_m4.block_cycles}
# The Cortex-M55 multiplies 64 bits of lanes a cycle. The Cortex-M4 multiplies two halfwords in one instruction, and
# takes a cycle each for a float's product and its sum.
_MACS_A_CYCLE: dict[str, dict[str, float]] = {
    "cortex-m55": {"int8": 8, "int16x8": 4, "float32": 2},
    "cortex-m4": {"int8": 2, "int16x8": 2, "float32": 0.5},
}


@dataclass(frozen=True)
class Cost:
    instructions: int
    cycles: int


def multiply_limit(macs: int, core: str, precision: str) -> int:
    """The cycles that these multiply-adds would take if the multiply pipe never waited and did nothing else."""
    return math.ceil(macs / _MACS_A_CYCLE[core][precision])


def model_run(image: Path, core: str, markers: Collection[str], data: bytes = b"") -> list[Cost]:
    """Run an image on `data`, and give the cost of what ran between each call of a marker function and the next.

    Raises MissingToolError without LLVM.
    """
    code = disassemble(image, core)
    entries = {code.functions[name] for name in markers if name in code.functions}
    spans = trace_image(image, core, data, partial(read_spans, markers=entries))
    if not any(spans):
        raise CheckError("The emulator's log does not show the instructions that ran. Use QEMU 7.2 or later.")
    steps = list({step for span in spans for step in span})
    try:
        decoded = [
            ([code.instructions[at] for at in step.before], [code.instructions[at] for at in step.block])
            for step in steps
        ]
    except KeyError as error:
        raise CheckError(f"The emulated {core} ran {error.args[0]:#x}, where llvm-objdump shows no code.") from None
    cycles = dict(zip(steps, _BLOCK_CYCLES[core](decoded), strict=True))
    return [Cost(instructions_in(span), sum(cycles[step] * count for step, count in span.items())) for span in spans]
