"""The Cortex-M4's timings, from sections 3.3 and 7.2 of its Technical Reference Manual (Arm DDI 0439D).

The core runs one instruction at a time, so an instruction's cycles depend only on itself and on the one before it.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from edgekit.cycles.disassembly import Instruction

# The manual gives 1 to 3 cycles for refilling the pipeline, and 2 to 12 for a division. These are the middles.
_REFILL_CYCLES = 2
_DIVIDE_CYCLES = 7

_CONDITION = r"(eq|ne|hs|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?(\.|$)"
_LOAD = re.compile(r"ldr(s?[bh])?" + _CONDITION)
_STORE = re.compile(r"str[bh]?" + _CONDITION)
_FLOAT_MULTIPLY_ADD = re.compile(r"v(n?ml|fn?m)[as]")
_FLOAT_ARITHMETIC = re.compile(r"v(add|sub|n?mul|div|sqrt|cvt|(n?ml|fn?m)[as])")
_WITHOUT_RESULT = re.compile(r"cmp|cmn|tst|teq|it|cb|tb|nop|st|push|pop|ld|v|b(l?x|l)?" + _CONDITION)
_FIXED_CYCLES = (
    (re.compile(r"(ldr|str)d"), 3),
    (re.compile(r"[su]div"), _DIVIDE_CYCLES),
    (re.compile(r"tb[bh]"), 2),
    (re.compile(r"v(div|sqrt)"), 14),
    (_FLOAT_MULTIPLY_ADD, 3),
)
_REGISTER = re.compile(r"\b(?:[rsd]\d+|sp|lr|pc)\b")


def _registers(instruction: Instruction) -> list[str]:
    return _REGISTER.findall(instruction.operands)


def _address_registers(instruction: Instruction) -> list[str]:
    return _REGISTER.findall(instruction.operands.partition("[")[2])


def _cycles_alone(instruction: Instruction) -> int:
    mnemonic = instruction.mnemonic
    if words := instruction.listed_words:
        return 1 + words
    if _LOAD.match(mnemonic):
        return 2
    if _STORE.match(mnemonic):
        # With an immediate offset, the data is written while the next instruction runs.
        return 2 if len(_address_registers(instruction)) > 1 else 1
    if mnemonic.startswith(("vldr", "vstr")):
        return 3 if instruction.operands.startswith("d") else 2
    if mnemonic.startswith("vmov"):
        return 2 if len(_registers(instruction)) > 2 else 1
    return next((cycles for pattern, cycles in _FIXED_CYCLES if pattern.match(mnemonic)), 1)


def _float_sources(instruction: Instruction) -> list[str]:
    """A multiply-add reads its addend a cycle late, so the addend is not among them."""
    registers = _registers(instruction)
    return registers if instruction.mnemonic.startswith(("vst", "vpush", "vcmp")) else registers[1:]


def _cycles_after(previous: Instruction, instruction: Instruction) -> int:
    cycles = _cycles_alone(instruction)
    if previous.jumps_to(instruction):
        return cycles + _REFILL_CYCLES
    if instruction.mnemonic.startswith("it") and previous.size == 2:
        return 0  # It is folded onto the 16-bit instruction before it.
    result = next(iter(_registers(previous)), None)
    if _FLOAT_ARITHMETIC.match(previous.mnemonic):
        return cycles + (result in _float_sources(instruction))
    needs_result = result in _address_registers(instruction)
    if _LOAD.match(previous.mnemonic):
        is_single_transfer = _LOAD.match(instruction.mnemonic) or _STORE.match(instruction.mnemonic)
        return 1 if is_single_transfer and not needs_result else cycles
    # An address that was only just computed is not forwarded.
    return cycles + (needs_result and not _WITHOUT_RESULT.match(previous.mnemonic))


def block_cycles(steps: Sequence[tuple[Sequence[Instruction], Sequence[Instruction]]]) -> list[int]:
    """The cycles of each block, given the instructions before it. A block pays for the branch that led to it."""
    return [
        (_cycles_after(before[-1], block[0]) if before else _cycles_alone(block[0]))
        + sum(_cycles_after(*pair) for pair in pairwise(block))
        for before, block in steps
    ]
