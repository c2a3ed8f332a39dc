"""An independent model of the Cortex-M55, which schedules every instruction of a call in one run of llvm-mca."""

import re
import subprocess
import sys

import numpy as np

from edgekit.runners.toolchain import build_image

# The yardstick runs an image with semihosting, and needs the program to exit by it.
PROGRAM = """
#include "board.h"
#include "NAME_probe.h"

static NAME_ctx ctx;
static int16_t input[] = {INPUT};

__attribute__((noinline)) int call(void) { return CALL; }

int main(void)
{
    static const uint32_t application_exit[] = {0x20026, 0};
    NAME_init(&ctx);
    PREPARE;
    volatile int status = call();
    register uint32_t operation __asm__("r0") = 0x20;
    register const uint32_t *argument __asm__("r1") = application_exit;
    __asm__ volatile("bkpt 0xab" : : "r"(operation), "r"(argument) : "memory");
    return status;
}
"""


def yardstick_cycles(data, bundle, first_call, compiler, folder):
    """The cycles of the first call of a stream, built at -O3."""
    sources, stored = bundle.c_sources, first_call.tobytes()
    words = np.frombuffer(stored + bytes(len(stored) % 2), "<i2")
    audio = bool(sources.hop)
    text = PROGRAM.replace("CALL", "NAME_process(&ctx, input, input)" if audio else "NAME_probe_network(&ctx)")
    text = text.replace("PREPARE", "" if audio else "NAME_probe_set_inputs(&ctx, (const uint8_t *)input)")
    (folder / "main.c").write_text(text.replace("INPUT", ",".join(map(str, words))).replace("NAME", sources.name))
    files, flags = [*sources.files, folder / "main.c"], ["-O3", *sources.flags]
    image = build_image(files, folder / "main.elf", "cortex-m55", flags, compiler)
    command = [sys.executable, data / "tools/cycles.py", image, "call"]
    printed = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True, timeout=300).stdout
    return int(re.search(r"cycles ([\d,]+)", printed)[1].replace(",", ""))
