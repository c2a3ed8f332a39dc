"""The cycle model against loops that were counted by hand, and against the yardstick."""

import pytest

from edgekit.cycles.model import model_run
from edgekit.profile import sample_calls, worst_call
from edgekit.runners.emulator import EmulatorRunner
from edgekit.runners.toolchain import GCC, build_image
from edgekit.runners.trace import Step, read_spans
from tests.cycles.yardstick import yardstick_cycles
from tests.needs import require_emulator, require_llvm

# The body of each loop, and the cycles of one turn. r0 points at memory whose words point at it too.
# Each turn ends with a low-overhead loop's end, which is free.
M55_LOOPS = {
    "two multiplies queue for their pipe": ("vmlava.s8 r2, q0, q1; vmlava.s8 r4, q0, q1", 2 + 2),
    "loads hide between multiplies": (
        "vldrw.u32 q2, [r0]; vmlava.s8 r2, q0, q1; vldrw.u32 q3, [r0]; vmlava.s8 r4, q0, q1",
        2 + 2,
    ),
    "a gather of bytes": ("vldrb.u8 q2, [r0, q0]", 16 // 2),
    "a gather of halfwords, which hides its vpst": ("vpst; vldrht.u16 q2, [r0, q0]", 8 // 2),
    "a list of registers": ("ldm r0, {r1, r2, r3, r4}", 4 // 2),
    "a taken branch": ("b 2f; nop; 2:", 1 + 2),
}
# Each turn ends with a subtraction and a taken branch, which take 1 + 3 cycles more.
M4_LOOPS = {
    "multiplies": ("smlad r1, r2, r3, r1; smlal r1, r2, r3, r4", 1 + 1),
    "neighbouring loads": ("ldr r1, [r0]; ldr r2, [r0, #4]; ldrsb r3, [r0, #8]", 2 + 1 + 1),
    "a load that gives an address": ("ldr r1, [r0]; ldr r2, [r1]", 2 + 2),
    "a computed address": ("add r1, r0, #4; ldr r2, [r1]", 1 + 3),
    "stores": ("str r0, [r0, #4]; str r0, [r0, r6]", 1 + 2),
    "lists": ("ldrd r1, r2, [r0]; push {r1, r2, r3}; pop {r1, r2, r3}; vldm r0, {d0, d1}", 3 + 4 + 4 + 5),
    "a folded IT": ("cmp r1, r2; it eq; moveq r1, r2", 1 + 0 + 1),
    "a float that is needed at once": ("vmul.f32 s0, s1, s1; vadd.f32 s2, s0, s1", 2 + 1),
    "a float that is the addend": ("vmul.f32 s0, s1, s1; vfma.f32 s0, s1, s1; vdiv.f32 s2, s1, s1", 1 + 3 + 14),
}
LOOP = """
    board_mark();
    __asm__ volatile("mov r0, %0; movs r6, #0; {start}; 1: {body}; {end}" : : "r"(memory)
                     : "r0", "r1", "r2", "r3", "r4", "r6", "lr", "d0", "d1", "d4", "d5", "d6", "d7", "cc", "memory");
"""


def cycles_a_turn(loops, core, start, end, folder):
    """Each loop runs 10 and then 110 turns, so the difference leaves out what comes before and after it."""
    require_emulator()
    require_llvm()
    body = "".join(
        LOOP.format(start=start.format(turns), body=code, end=end) for code, _ in loops.values() for turns in (10, 110)
    )
    head = '#include "board.h"\nstatic void *memory[4] = {memory, memory, memory, memory};\n'
    (folder / "main.c").write_text(f"{head}int main(void) {{ {body} board_mark(); return 0; }}\n")
    costs = model_run(build_image([folder / "main.c"], folder / "main.elf", core), core, ["board_mark"])
    pairs = zip(loops, costs[::2], costs[1::2], strict=True)
    return {name: round((long.cycles - short.cycles) / 100, 1) for name, short, long in pairs}


def test_loops_on_the_cortex_m55(tmp_path):
    found = cycles_a_turn(M55_LOOPS, "cortex-m55", "vmov.i32 q0, #0; mov lr, #{}; dls lr, lr", "le lr, 1b", tmp_path)
    assert found == {name: cycles for name, (_, cycles) in M55_LOOPS.items()}


def test_loops_on_the_cortex_m4(tmp_path):
    found = cycles_a_turn(M4_LOOPS, "cortex-m4", "mov lr, #{}", "subs lr, #1; bne 1b", tmp_path)
    assert found == {name: cycles + 1 + 3 for name, (_, cycles) in M4_LOOPS.items()}


def test_a_hop_agrees_with_the_yardstick_and_with_the_boards_counter(bundle, data, tmp_path):
    require_emulator()
    require_llvm()
    runner = EmulatorRunner(bundle.c_sources, "cortex-m55")
    calls = sample_calls(bundle, runner)[:4]
    worst = worst_call(runner, calls)
    assert worst.cycles == pytest.approx(yardstick_cycles(data, bundle, calls[0], GCC, tmp_path), rel=0.01)
    [resumed] = model_run(runner.image, runner.core, runner.markers, runner.input_for_call(calls, 3))
    assert resumed.instructions == pytest.approx(worst.measurement.instructions[3], abs=12)


@pytest.mark.parametrize("piece", [1, 7, 10_000])
def test_a_log_is_read_in_any_pieces_and_an_interrupted_block_is_not_counted(piece):
    marker, loop = (f"Trace 0: 0x7f{at:x} [0080/{at:08x}/0050/ff00] f\n" for at in (0x100, 0x804))
    log = f"OP:\n ---- 00000100 0\n{marker} ---- 00000004 0\n ---- 00000006 0\n{loop}{loop}"
    log = f"{log}Stopped execution of TB chain before 0x7f804\n{loop}{marker}".encode()
    block = (0x804, 0x806)
    spans = read_spans((log[at : at + piece] for at in range(0, len(log), piece)), {0x100})
    assert spans == [{Step((), block): 1, Step(block, block): 1}]
