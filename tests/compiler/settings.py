"""Compiler settings that real firmware uses, and what such firmware provides for them."""

import re
import subprocess
from dataclasses import dataclass

from edgekit.runners.toolchain import CORES, GCC

CLANG = "clang-19"

# In assembly, so that no setting changes them. The hooks spoil every register that their callers must allow for.
# The program's main is renamed, so that this one can first point r9 at the global offset table.
FIRMWARE = r"""
unsigned long __stack_chk_guard = 0x5AFEC0DE;
__asm__(".text\n .syntax unified\n"
        ".macro function name\n .global \\name\n .thumb_func\n \\name:\n .endm\n"
        "function __stack_chk_fail\n udf #0\n"
        "function __gnu_mcount_nc\n mov r12, lr\n pop {lr}\n bx r12\n"
        ".irp hook, __cyg_profile_func_enter, __cyg_profile_func_exit, mcount, __gcov_init, __gcov_exit, "
        "__gcov_merge_add, llvm_gcov_init, llvm_gcda_start_file, llvm_gcda_emit_function, llvm_gcda_emit_arcs, "
        "llvm_gcda_summary_info, llvm_gcda_end_file\n function \\hook\n .endr\n"
        "movs r0, #1\n movs r1, #1\n movs r2, #1\n movs r3, #1\n mov r12, r0\n bx lr\n"
        "function main\n push {r9, lr}\n ldr r9, 2f\n 1: add r9, pc\n bl program_main\n pop {r9, pc}\n"
        ".p2align 2\n 2: .word _GLOBAL_OFFSET_TABLE_ - (1b + 4)\n");
"""


@dataclass(frozen=True)
class Setting:
    name: str
    core: str
    compiler: str
    options: str

    def __str__(self):
        return f"{self.name}-{self.core}-{self.compiler}-{self.options.split()[0]}"

    @property
    def flags(self):
        return [*self.options.split(), "-Dmain=program_main"]

    @property
    def reserves_r9(self):
        return self.name == "registers"

    def firmware(self, folder):
        (folder / "firmware.c").write_text(FIRMWARE)
        return folder / "firmware.c"


_INSTRUMENTED = "-O2 -fstack-protector-all -finstrument-functions -pg --coverage"
_REGISTERS = {
    GCC: "-fno-omit-frame-pointer -fPIC -msingle-pic-base -mpic-register=r9",
    CLANG: "-fno-omit-frame-pointer -mframe-chain=aapcs -ffixed-r9",
}
SETTINGS = [
    *(Setting("instrumented", core, compiler, _INSTRUMENTED) for core in CORES for compiler in _REGISTERS),
    *(
        Setting("registers", core, compiler, f"{level} {options}")
        for core in CORES
        for compiler, options in _REGISTERS.items()
        for level in ("-O0", "-O2")
    ),
    *(Setting("fpv5", "cortex-m55", CLANG, f"{level} -mfpu=fpv5-sp-d16") for level in ("-O0", "-O2")),
]


def disassembly(file):
    """(address, mnemonic, operands) of each instruction."""
    command = ["arm-none-eabi-objdump", "-d", "--no-show-raw-insn", "-Mreg-names-std", "-marmv8.1-m.main", file]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    found = re.findall(r"^ *([0-9a-f]+):\t([a-z]\S*)\t([^@;\n]*)", text, re.MULTILINE)
    assert found
    return [(int(address, 16), mnemonic, operands.strip()) for address, mnemonic, operands in found]


def writes_to_r9(file):
    """Every instruction that names r9, unless it only reads it as a base or as a source. An interrupt handler relies
    on that register at any moment, so to save and restore it is not enough."""
    writes = r"^r9\b|\{[^}]*\br9\b|\[r9[^]]*\](!|,)"
    two_results = r"ldrd|[su]m(ull|l[as]l)|vml[as]ldav|vmov|\w+sh[lr]l"
    return [
        f"{mnemonic} {operands}"
        for _, mnemonic, operands in disassembly(file)
        if re.search(writes, operands) or (re.match(two_results, mnemonic) and re.match(r"\w+, r9\b", operands))
    ]
