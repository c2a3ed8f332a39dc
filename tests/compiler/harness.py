"""Runs many compiled networks in one program, and the same files on TFLite Micro."""

import re
import subprocess
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from edgekit.compiler import Program, compile_network
from edgekit.frontends.states import StateChoice
from edgekit.frontends.tflite import normalize
from edgekit.graph.reader import read_subgraphs
from edgekit.graph.states import signals
from edgekit.runners import toolchain

SANITIZE = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all")
DEFINED = re.compile(r"^(?:static const \w+ (\w+)|    (\w+_at) = )", re.MULTILINE)

# Each frame starts from a whole arena of noise around its inputs, and reports its outputs and its state.
# The host's blocks have exactly their size, for the sanitizer. On the board, the memory protection unit makes any
# access just past their ends a fault: by a region without access on the M4, by two that overlap on the M55.
# An unaligned access is a fault there too.
MAIN = """
#include <stdio.h>
#include <stdlib.h>
#ifdef BOARD_COUNTER
#include "board.h"
static unsigned char memory[2][1 << 20] __attribute__((aligned(4096)));
static void *block(int k, size_t bytes)
{
    volatile uint32_t *mpu = (volatile uint32_t *)0xE000ED94;
    unsigned char *end = memory[k] + sizeof memory[k] - 4096;
    for (int copy = 0; copy < 2; copy++) {
        mpu[1] = 2 * k + copy;
        mpu[2] = (uintptr_t)end;
        mpu[3] = __ARM_ARCH >= 8 ? ((uintptr_t)end + 4064) | 1 : 11 << 1 | 1;
    }
    mpu[0] = 5;
    *(volatile uint32_t *)0xE000ED14 |= 8; /* CCR.UNALIGN_TRP */
    memset(end - bytes - 64, 0x5A, 64);
    return end - bytes;
}
static void release(unsigned char *p) { for (int i = 1; i <= 64; i++) if (p[-i] != 0x5A) __builtin_trap(); }
#else
#define board_read(to, bytes) (fread(to, 1, bytes, stdin) == bytes)
#define board_write(from, bytes) fwrite(from, 1, bytes, stdout)
static void *block(int k, size_t bytes) { (void)k; return malloc(bytes); }
#define release free
#endif
static int run(void (*reset)(void *), void (*invoke)(void *, void *), size_t arena_bytes, size_t state_bytes,
               int frames, const size_t *outputs)
{
    void *arena = block(0, arena_bytes), *state = block(1, state_bytes);
    reset(state);
    while (frames--) {
        if (!board_read(arena, arena_bytes)) return 1;
        invoke(arena, state);
        for (const size_t *span = outputs; span[1]; span += 2) board_write((char *)arena + span[0], span[1]);
        board_write(state, state_bytes);
    }
    release(arena);
    release(state);
    return 0;
}
"""


@dataclass
class Case:
    """`expected` has, for each frame, the signal outputs and then the states that the file shows."""

    label: str
    program: Program
    frames: list
    expected: list


def random_values(rng, shape, dtype):
    """Noise of a random loudness, at times nothing but the extremes."""
    if np.dtype(dtype).kind == "f":
        return rng.normal(size=shape).astype(dtype)
    info = np.iinfo(dtype)
    if rng.random() < 0.15:
        return np.asarray(rng.choice([info.min, info.max], shape), dtype)
    values = rng.normal(size=shape) * info.max * rng.choice([0.05, 0.3, 0.3, 1.0])
    return np.asarray(np.clip(values.round(), info.min, info.max), dtype)


def make_case(label, tflite, frames=4, seed=0):
    from tflite_micro.python.tflite_micro import runtime

    # TFLite Micro gets the file as it is, and the compiler what the front end makes of it.
    graph, rng = read_subgraphs(tflite)[0], np.random.default_rng(seed)
    has_variables = any(tensor.is_variable for tensor in graph.tensors)
    program = compile_network(normalize(tflite, StateChoice(no_others=True)).tflite if has_variables else tflite)
    micro = runtime.Interpreter.from_bytes(tflite, arena_size=1 << 22)
    pairs, tensors = graph.state_pairs, graph.input_tensors
    states = {name: tensors[name].start_value() for name, _ in pairs}
    case = Case(label, program, [], [])
    for _ in range(frames):
        inputs = {name: random_values(rng, tensors[name].shape, tensors[name].dtype) for name in signals(graph.inputs)}
        for name, values in (inputs | states).items():
            micro.set_input(values, graph.input_positions[name])
        micro.invoke()
        outputs = {name: micro.get_output(position).copy() for name, position in graph.output_positions.items()}
        states = {source: outputs[target] for source, target in pairs}
        case.frames.append(inputs)
        case.expected.append([outputs[name] for name in signals(outputs)] + list(states.values()))
    return case


def write_files(files, folder):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(content)


def output_spans(program):
    """The offset and the bytes of each output in the arena."""
    return [(offset, program.graph.output_tensors[name].nbytes) for name, offset in program.output_offsets.items()]


def write_sources(cases, folder):
    """One translation unit, so that the kernels compile once. Each network's constants get a prefix."""
    text, calls, definitions, headers = ["#include <string.h>"], [], set(), {}
    for k, case in enumerate(cases):
        files = case.program.render(f"n{k}")
        source = files.pop(f"n{k}_network.c")
        headers |= files
        own = {constant or offset for constant, offset in DEFINED.findall(source)}
        source = re.sub(r"(?<![.\w])[a-z]\w+", lambda word: f"n{k}_" * (word[0] in own) + word[0], source)  # noqa: B023
        for line in source.splitlines():
            if not (line.startswith("EK_") and line in definitions):
                text.append(line)
            definitions.add(line)
        text.append("#undef LAYER_DONE")
        sizes = f"{case.program.arena_bytes}, {case.program.state_bytes}, {len(case.frames)}"
        spans = "".join(f"{offset}, {nbytes}, " for offset, nbytes in output_spans(case.program))
        text.append(f"static const size_t n{k}_reported[] = {{{spans}0, 0}};")
        calls.append(f"run(n{k}_network_reset, n{k}_network_invoke, {sizes}, n{k}_reported)")
    write_files(headers, folder)
    source = folder / "main.c"
    source.write_text("\n".join([*text, MAIN, f"int main(void) {{ return {' || '.join(calls)}; }}\n"]))
    return source


def input_bytes(cases):
    rng, data = np.random.default_rng(1), bytearray()
    for case in cases:
        for inputs in case.frames:
            arena = bytearray(rng.bytes(case.program.arena_bytes))
            for name, offset in case.program.input_offsets.items():
                arena[offset : offset + inputs[name].nbytes] = inputs[name].tobytes()
            data += arena
    return bytes(data)


def mismatches(cases, data):
    """The labels of the cases whose results differ from TFLite Micro's: at all, or for float32 by rounding."""
    at, wrong = 0, {}
    for case in cases:
        program = case.program
        for frame, expected in enumerate(case.expected):
            *starts, at = accumulate((nbytes for _, nbytes in output_spans(program)), initial=at)
            starts += [at + offset for offset in program.state_offsets.values()]
            at += program.state_bytes
            for k, (start, wanted) in enumerate(zip(starts, expected, strict=False)):
                got = np.frombuffer(data, wanted.dtype, wanted.size, start)
                tolerance = 1e-4 * max(1, np.abs(wanted).max()) if wanted.dtype.kind == "f" else 0
                bad = ~(np.abs(got.astype(float) - wanted.ravel()) <= tolerance)
                if bad.any():
                    wrong.setdefault(case.label, f"frame {frame}, result {k}: {bad.sum()} of {bad.size} differ")
    assert at == len(data)
    return wrong


def run_on_host(cases, folder, compiler, flags):
    program = toolchain.build_host(
        [write_sources(cases, folder)], folder / "main", [*toolchain.STRICT, *flags], compiler
    )
    done = subprocess.run(
        [program], input=input_bytes(cases), capture_output=True, env={"ASAN_OPTIONS": "detect_leaks=0"}
    )
    assert done.returncode == 0, done.stderr.decode()[:3000]
    return mismatches(cases, done.stdout)


def build_for_core(cases, folder, core, compiler, flags, others=()):
    sources = [write_sources(cases, folder), *others]
    return toolchain.build_image(sources, folder / "main.elf", core, [*toolchain.STRICT, *flags], compiler)


def run_on_core(cases, folder, core, compiler, flags, others=()):
    if len(cases) > 1 and len(input_bytes(cases)) + 4 > toolchain.INPUT_BYTES:
        # The board holds only so much input, so each half gets an image of its own.
        first, second = (run_on_core(half, folder, core, compiler, flags, others) for half in (cases[::2], cases[1::2]))
        return first | second
    image = build_for_core(cases, folder, core, compiler, flags, others)
    return mismatches(cases, toolchain.run_image(image, core, input_bytes(cases)))
