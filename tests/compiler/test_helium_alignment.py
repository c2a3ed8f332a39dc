"""A Helium load or store faults on a real core unless each element's address is a multiple of its size.

QEMU 7.2 does not check that. So it logs the registers before every such instruction, and they are checked here.
"""

import os
import re
import shutil
import subprocess
from contextlib import suppress
from dataclasses import replace

import pytest

from edgekit.errors import CheckError
from edgekit.runners.toolchain import GCC, build_image, run_image
from tests.compiler.corners import cases_of_every_kernel, edge_cases
from tests.compiler.harness import build_for_core, input_bytes
from tests.compiler.settings import disassembly
from tests.needs import require_emulator, require_module

QEMU, M55 = "qemu-system-arm", "cortex-m55"
MISALIGNED = r"""
#include <stdint.h>
static uint32_t words[16] __attribute__((aligned(16)));
int main(void)
{
    __asm__ volatile("%s" : : "l"(words), "l"((char *)words + 2) : "q0", "q1", "memory");
    return 0;
}
"""


def element_bytes(mnemonic):
    """In memory, for a vector load or store of more than single bytes."""
    if found := re.match(r"v(?:ldr|str)([hw])[te]?\.", mnemonic):
        return {"h": 2, "w": 4}[found[1]]
    found = re.match(r"v(?:ld|st)[24]\d\.(16|32)", mnemonic)
    return found and int(found[1]) // 8


def addresses(mnemonic, operands, registers):
    """Of each lane of a gather or scatter, or else of the first. Immediate and shifted offsets keep the alignment."""
    base, *rest = re.search(r"\[(.*)\]", operands)[1].split(", ")

    def lanes(vector, bits):
        words = [int(registers[f"s{4 * int(vector[1]) + k:02}"], 16) for k in range(4)]
        return [word >> shift & (1 << bits) - 1 for word in words for shift in range(0, 32, bits)]

    if base.startswith("q"):
        return lanes(base, 32)
    start = int(registers[f"R{int({'sp': 'r13', 'lr': 'r14'}.get(base, base)[1:]):02}"], 16)
    if len(rest) == 1 and rest[0].startswith("q"):
        return [start + offset for offset in lanes(rest[0], 16 if mnemonic.endswith("16") else 32)]
    return [start]


def worth_watching(code):
    """The accesses to log, by address. One is left out if an earlier one in its straight line vouches for its base.

    An immediate keeps the alignment of a base, and any other mention of that register ends the vouching.
    """
    branches = {at: found for at, _, operands in code if (found := re.search(r"([0-9a-f]+) <", operands))}
    targets = {int(found[1], 16) for found in branches.values()}
    watched, vouched, has_jump_table = {}, {}, False
    for at, name, operands in code:
        has_jump_table = name.startswith("tb") or (has_jump_table and not name.startswith(("push", "stmdb")))
        if at in targets or at in branches or has_jump_table or name.startswith(("bx", "blx")) or "pc" in operands:
            vouched = {}
        size, base = element_bytes(name), re.search(r"\[(r\d+|sp|lr)(, #-?\d+)?\]", operands)
        if size and not (base and vouched.get(base[1], 0) >= size):
            watched[at] = name, operands
        if size and base:
            vouched[base[1]] = size
        elif "{" in operands:
            vouched = {}
        else:
            vouched = {register: size for register, size in vouched.items() if register not in operands}
    return watched


def logging_emulator(folder, log, watched):
    """A folder for PATH, whose emulator writes the registers to `log` before each instruction at these addresses."""
    emulator = shutil.which(QEMU)
    is_old = b"-singlestep" in subprocess.run([emulator, "-help"], capture_output=True, check=True).stdout
    one_at_a_time = "-singlestep" if is_old else "-accel tcg,one-insn-per-tb=on"
    options = f"{one_at_a_time} -d cpu,fpu,nochain -D '{log}' -dfilter {','.join(f'{at}+1' for at in watched)}"
    (folder / QEMU).write_text(f'#!/bin/sh\nexec "{emulator}" {options} "$@"\n')
    (folder / QEMU).chmod(0o755)
    return folder


def misaligned(image, data=b""):
    """The instructions that make a misaligned access in a run of this image."""
    watched = worth_watching(disassembly(image))
    log = image.with_suffix(".log")
    with pytest.MonkeyPatch.context() as patch, suppress(CheckError):  # a newer QEMU faults at the first
        patch.setenv("PATH", str(logging_emulator(image.parent, log, watched)), prepend=os.pathsep)
        run_image(image, M55, data)
    wrong, dumps = set(), log.read_text().split("R00=")[1:]
    log.unlink()
    assert dumps
    for dump in dumps:
        registers = dict(re.findall(r"([Rs]\d\d)=(\w+)", f"R00={dump}"))
        name, operands = watched[int(registers["R15"], 16)]
        if any(address % element_bytes(name) for address in addresses(name, operands, registers)):
            wrong.add(f"{name} {operands}")
    return wrong


@pytest.mark.parametrize(
    "code",
    [
        "vldrw.32 q0, [%1]",
        "vldrw.32 q0, [%0]\\n vldrb.8 q0, [%0, #2]!\\n vldrw.32 q0, [%0, #4]",
        "vld20.32 {q0, q1}, [%1]",
        "vmov.i16 q1, #1\\n vldrh.u16 q0, [%0, q1]",
        "vdup.32 q1, %1\\n vstrw.32 q0, [q1, #4]!",
    ],
)
def test_the_check_finds_each_kind_of_misaligned_access(tmp_path, code):
    require_emulator()
    (tmp_path / "main.c").write_text(MISALIGNED % code)
    assert len(misaligned(build_image([tmp_path / "main.c"], tmp_path / "main.elf", M55))) == 1


def test_no_kernel_makes_a_misaligned_access(tmp_path):
    require_emulator()
    require_module("tflite_micro")
    cases = [replace(case, frames=case.frames[:1]) for case in cases_of_every_kernel() + edge_cases()[::4]]
    image, data = build_for_core(cases, tmp_path, M55, GCC, ["-O2"]), input_bytes(cases)
    run_image(image, M55, data)
    assert misaligned(image, data) == set()
