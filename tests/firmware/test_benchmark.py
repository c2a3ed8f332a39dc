"""The benchmark's choice of a counter. QEMU has no DWT, so the board's own counter stands in for one that runs."""

import re

import pytest

from tests.firmware.building import M55, build, run, source

SYSTICKS_AN_INSTRUCTION = 32e6 * 128e-9  # the board's clock, and the time that the emulator gives an instruction
MAIN = """
#include <stdio.h>
#include "board.h"
static char line[200];
#define EK_PRINTF(...) board_write(line, (size_t)snprintf(line, sizeof line, __VA_ARGS__))
#define SYSTICK ((volatile uint32_t *)0xE000E010)
uint32_t powered, reads;
uint32_t am_hal_debug_enable(void) { powered++; return 0; }
uint32_t am_hal_debug_disable(void) { powered--; return 0; }
#include "benchmark.c"
int main(void)
{
    SYSTICK[1] = 1234567;
    SYSTICK[0] = SYSTICK_CONTROL;
    small_benchmark();
    return (SYSTICK[0] & 7) != SYSTICK_CONTROL || SYSTICK[1] != 1234567 || powered;
}
"""


@pytest.fixture
def printed(small, tmp_path):
    """What the benchmark prints when the DWT reads as `dwt`. It must leave SysTick and the debug power as they were."""

    def get(dwt, *flags, systick_in_use=False):
        text, count = re.subn(
            r"(#define EK_DWT_CYCLES) .*", rf"\1 ({dwt})", small().read("examples/benchmark.c").decode()
        )
        assert count == 1
        source(tmp_path, "benchmark.c", text)
        flags = ["-O1", f"-DSYSTICK_CONTROL={4 + systick_in_use}", *flags]
        return run(build([small()], [source(tmp_path, "main.c", MAIN)], tmp_path, M55, flags), M55).decode()

    return get


def cycles(text):
    return int(re.match(r"small: (\d+) cycles", text)[1])


def test_systick_stands_in_for_a_counter_that_is_still_slow_or_stops(printed):
    working = printed("board_instructions(BOARD_TICKS())")
    assert "SysTick" not in working and cycles(working) > 10_000
    for dwt in ("0", "BOARD_TICKS() / 160", "reads++ < 20 ? BOARD_TICKS() : 0"):
        text = printed(dwt)
        assert "by SysTick" in text and cycles(text) == pytest.approx(
            SYSTICKS_AN_INSTRUCTION * cycles(working), rel=0.02
        )


def test_it_gives_no_figure_when_no_counter_serves(printed):
    text = printed("BOARD_TICKS() / 160", systick_in_use=True)
    assert "does not run" in text and "EK_CYCLES" in text and not re.search(r"\d", text)


def test_it_powers_the_debug_domain_of_an_apollo510(printed):
    text = printed("powered ? BOARD_TICKS() : 0", "-DAM_PART_APOLLO510", systick_in_use=True)
    assert cycles(text) > 10_000
