"""The generated kernels: which layers get one, how their text reads, and the steps that make it."""

import re

import pytest

from edgekit.compiler import compile_network
from edgekit.compiler.ir.layers import EXTENSIONS
from edgekit.compiler.kernels.assembly.addressing import resolve
from edgekit.compiler.kernels.assembly.code import Access, add, loop
from edgekit.compiler.kernels.assembly.schedule import schedule
from tests.compiler.edges import last_weights
from tests.compiler.net import SAME, Net


def mobile_block(dtype):
    net = Net(dtype, 1)
    x = net.conv(net.input((1, 6, 6, 3)), 16, (3, 3), biases=[None])
    y = net.binary("ADD", x, net.conv(net.conv(x, 16, (3, 3), groups=0), 16, biases=[None]))
    net.output(net.reduce("MEAN", net.pool("MAX_POOL_2D", net.binary("MUL", y, x), (2, 2), (2, 2), SAME), [1, 2]))
    return compile_network(net.tflite())


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_every_layer_that_computes_is_generated_for_both_cores(dtype):
    calls = [layer.call for layer in mobile_block(dtype).layers if layer.kind not in ("copy", "pad")]
    assert len(calls) == 7 and all(call.generate(extension) for call in calls for extension in EXTENSIONS)


def test_the_assembly_has_one_instruction_a_line_and_names_its_registers():
    lines = re.findall(r'^ +"(.*)\\n"$', mobile_block("int8").render("n")["n_assembly.h"], re.MULTILINE)
    assert len(lines) > 500 and not any("\\n" in line or ";" in line for line in lines)
    arithmetic = [line for line in lines if re.match(r" +(vml|vq|sml|smm)", line)]
    assert arithmetic and not any(re.search(r"\b[rq]\d", line) for line in arithmetic)


def test_dead_channels_are_neither_computed_nor_stored():
    net = Net("int8")
    x = net.conv(net.conv(net.input((1, 4, 4, 8)), 32), 32, (3, 3), groups=0)
    net.output(net.conv(x, 4))
    last_weights(net)[..., 5:] = 0
    assert compile_network(net.tflite()).macs == 16 * 8 * (8 + 9 + 4)


def test_the_m4_skips_the_zeros_of_a_banded_matrix():
    net = Net("int8")
    net.output(net.dense(net.input((1, 8, 64)), 16))
    for channel, weights in enumerate(last_weights(net)):
        weights[: 4 * channel] = weights[4 * channel + 4 :] = 0
    [layer] = compile_network(net.tflite()).layers
    assert layer.call.generate("EK_DSP").packed.nbytes < 16 * 64 / 2


def test_the_scheduler_fills_the_gap_between_multiplies_and_keeps_dependences():
    multiplies = ["vmlav.s8 r0, q0, q1", "vmlav.s8 r2, q0, q2"]
    assert schedule({}, multiplies, ["vadd.i32 q3, q3, q4"])[1] == "vadd.i32 q3, q3, q4"
    assert schedule({"x": "q2"}, multiplies, ["vadd.i32 x, q3, q4"])[2] == "vadd.i32 x, q3, q4"


def test_a_loop_moves_its_pointer_by_a_write_back():
    body = [Access("ldr r1", "r0", 4), Access("ldr r2", "r0", 8)]
    lines = resolve([*loop(body, 3, "r3", r0=8), Access("ldr r1", "r0", 28)])
    assert lines[1:] == ["1:", "ldr r1, [r0, #4]", "ldr r2, [r0, #8]!", "subs r3, #1", "bne 1b", "ldr r1, [r0, #4]"]


@pytest.mark.parametrize("value", [0, 1, -4095, 4096, 70_001, -8_388_607])
def test_an_addition_of_any_size_is_cut_into_immediates(value):
    parts = [(-1 if line.startswith("sub") else 1) * int(line.split("#")[1]) for line in add("r0", value)]
    assert sum(parts) == value
    assert all(abs(part) < 4096 or abs(part) // (abs(part) & -abs(part)) < 256 for part in parts)
