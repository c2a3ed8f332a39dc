"""The instructions and functions of a linked image."""

import re
from dataclasses import dataclass
from pathlib import Path

from edgekit.cycles.llvm import find_llvm
from edgekit.runners.toolchain import run_program

_FUNCTION = re.compile(r"^([0-9a-f]+) <(\w+)>:$", re.MULTILINE)
# The operands stop at a symbol's name or a comment, so no text of the bundle's choosing goes on to llvm-mca.
# An encoding that LLVM does not know is listed as <unknown>.
_INSTRUCTION = re.compile(
    r"^ *([0-9a-f]+): [0-9a-f]{4}( [0-9a-f]{4})? *\t<?([a-z][\w.]*)>?\t?([-+\w ,.#!\[\]{}]*)(<?)", re.MULTILINE
)
_TARGET = re.compile(r"0x[0-9a-f]+$")
_LIST_TRANSFER = re.compile(r"v?(push|pop|ldm|stm)")
LABEL = "target"
"""It stands for the address in every branch."""


@dataclass(frozen=True)
class Instruction:
    address: int
    size: int
    mnemonic: str
    operands: str

    @property
    def listed_words(self) -> int:
        """The words that it moves if it pushes, pops, loads or stores a list of registers, and otherwise zero."""
        if not _LIST_TRANSFER.match(self.mnemonic):
            return 0
        registers = re.findall(r"\w+", self.operands.partition("{")[2])
        return sum(2 if register.startswith("d") else 1 for register in registers)

    def jumps_to(self, following: "Instruction") -> bool:
        """Whether a branch was taken, given the instruction that ran next."""
        return following.address != self.address + self.size


@dataclass(frozen=True)
class Disassembly:
    instructions: dict[int, Instruction]
    functions: dict[str, int]


def disassemble(image: Path, core: str) -> Disassembly:
    objdump, _ = find_llvm()
    listing = run_program([objdump, "--disassemble", f"--mcpu={core}", image], "llvm-objdump")
    instructions = {}
    for digits, second_half, mnemonic, operands, has_symbol in _INSTRUCTION.findall(listing):
        address = int(digits, 16)
        operands = _TARGET.sub(LABEL, operands.strip()) if has_symbol else operands.strip()
        instructions[address] = Instruction(address, 4 if second_half else 2, mnemonic, operands)
    return Disassembly(instructions, {name: int(digits, 16) for digits, name in _FUNCTION.findall(listing)})
