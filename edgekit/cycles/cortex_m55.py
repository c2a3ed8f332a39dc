"""The Cortex-M55's timings: Arm's scheduling model in LLVM, run by llvm-mca, and what that model leaves out.

llvm-mca schedules straight-line code over the core's pipes. A block costs the cycles by which it lengthens the schedule
of the instructions before it, so overlap and stalls across a branch count, and each distinct block is scheduled once.
"""

import re
from collections.abc import Collection, Sequence

from edgekit.cycles.disassembly import LABEL, Instruction
from edgekit.cycles.llvm import SKIP_UNSUPPORTED, find_llvm
from edgekit.errors import CheckError
from edgekit.runners.toolchain import run_program

# These are assumptions. docs/performance.md lists them.
_TAKEN_BRANCH_CYCLES = 2
_LISTED_WORDS_A_CYCLE = 2
_GATHERED_LANES_A_CYCLE = 2
_UNSUPPORTED_CYCLES = 1

_VECTOR_BITS, _VECTOR_CYCLES = 128, 2
_LOOP_ENDS = ("le", "letp")
_CALLS = ("bl", "blx")
_VECTOR_TRANSFER = re.compile(r"v(?:ldr|str)[bhwd][te]?\.[a-z]?(\d+)")
_VECTOR_OF_ADDRESSES = re.compile(r"\[[^]]*\bq\d")
_SUMMARY = re.compile(r"Code Region - (\d+)\s+Iterations:\s+1\s+Instructions:\s+(\d+)\s+Total Cycles:\s+(\d+)")
_OPTIONS = ("-mtriple=thumbv8.1m.main-none-eabi", "-mcpu=cortex-m55", "-iterations=1", f"{SKIP_UNSUPPORTED}=any")
_REGIONS_A_RUN = 4000

Lines = tuple[str, ...]


def _assembly(instructions: Sequence[Instruction]) -> Lines:
    """The end of a low-overhead loop is free. A call goes as a branch, as llvm-mca would charge it for the callee."""
    return tuple(
        f"b.w {LABEL}" if instruction.mnemonic in _CALLS else f"{instruction.mnemonic} {instruction.operands}"
        for instruction in instructions
        if instruction.mnemonic not in _LOOP_ENDS
    )


def _schedule(regions: Sequence[Lines]) -> dict[Lines, int]:
    """The cycles of each piece of code, from one run of llvm-mca."""
    source = [f"{LABEL}:"]
    for number, lines in enumerate(regions):
        # The first nop keeps a region from being empty. The last four close an IT or VPT block that it leaves open.
        source += [f"# LLVM-MCA-BEGIN {number}", "nop", *lines, "# LLVM-MCA-END", *["nop"] * 4]
    command = [find_llvm()[1], *_OPTIONS, "-all-views=false", "-summary-view"]
    summaries = _SUMMARY.findall(run_program(command, "llvm-mca", stdin="\n".join(source) + "\n"))
    if len(summaries) != len(regions):
        raise CheckError(f"llvm-mca scheduled {len(summaries)} of {len(regions)} pieces of code. Use that of LLVM 19.")
    return {
        lines: int(cycles) + _UNSUPPORTED_CYCLES * (1 + len(lines) - int(supported))
        for lines, (_, supported, cycles) in zip(regions, summaries, strict=True)
    }


def _schedule_all(regions: Collection[Lines]) -> dict[Lines, int]:
    """In batches, which bound llvm-mca's memory."""
    ordered = sorted(regions)
    cycles: dict[Lines, int] = {}
    for start in range(0, len(ordered), _REGIONS_A_RUN):
        cycles |= _schedule(ordered[start : start + _REGIONS_A_RUN])
    return cycles


def _transfer_cycles(instruction: Instruction) -> int:
    """What a register list, a gather or a scatter takes beyond the single access that llvm-mca charges."""
    if words := instruction.listed_words:
        return (words - 1) // _LISTED_WORDS_A_CYCLE
    transfer = _VECTOR_TRANSFER.match(instruction.mnemonic)
    if transfer and _VECTOR_OF_ADDRESSES.search(instruction.operands):
        lanes = _VECTOR_BITS // int(transfer[1])
        return max(0, lanes // _GATHERED_LANES_A_CYCLE - _VECTOR_CYCLES)
    return 0


def block_cycles(steps: Sequence[tuple[Sequence[Instruction], Sequence[Instruction]]]) -> list[int]:
    """The cycles of each block, given the instructions before it. A block pays for the branch that led to it."""
    pairs = [(_assembly(before), _assembly([*before, *block])) for before, block in steps]
    scheduled = _schedule_all({lines for pair in pairs for lines in pair})
    cycles = []
    for (before, block), (without, with_block) in zip(steps, pairs, strict=True):
        branched = bool(before) and before[-1].mnemonic not in _LOOP_ENDS and before[-1].jumps_to(block[0])
        added = _TAKEN_BRANCH_CYCLES * branched + sum(map(_transfer_cycles, block))
        cycles.append(scheduled[with_block] - scheduled[without] + added)
    return cycles
