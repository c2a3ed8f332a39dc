"""What a compiled network promises: its ports, its symbols, and what fusion saves."""

import re
import subprocess
import sys

import numpy as np
import pytest

from edgekit.compiler import compile_network
from edgekit.graph.reader import read_graph
from edgekit.runners import toolchain
from tests.compiler import graphs
from tests.compiler.harness import write_files
from tests.compiler.net import Net
from tests.needs import require_emulator, require_programs


def built(family, dtype="int8"):
    net = Net(dtype)
    family(net)
    return net


def kinds(net):
    return [layer.kind for layer in compile_network(net.tflite()).layers]


def test_states_are_in_numeric_order_and_ports_are_aligned():
    net = Net("int16")
    net.output(net.input((1, 3)))
    for k in np.random.default_rng(0).permutation(12):
        net.output(net.input((1, 5), (k + 1.0, 0), f"state_in_{k}"), f"state_out_{k}")
    program = compile_network(net.tflite())
    assert list(program.state_offsets.items()) == [(f"state_in_{k}", 16 * k) for k in range(12)]
    assert (list(program.input_offsets), list(program.output_offsets), program.state_bytes) == (["x0"], ["y0"], 192)
    assert all(offset % 16 == 0 for offset in (*program.input_offsets.values(), *program.output_offsets.values()))


def test_positions_follow_the_subgraph_not_the_signature():
    net = Net("int8")
    net.output(net.binary("SUB", net.input([4]), net.input([4])))
    graph = read_graph(net.tflite())
    assert (graph.inputs, graph.input_positions) == ({"x0": 0, "x1": 1}, {"x0": 1, "x1": 0})
    assert [(op.name, op.options["fused_activation_function"]) for op in graph.operators] == [("SUB", 0)]


def test_an_enhancer_copies_only_its_input():
    layers = kinds(built(graphs.enhancer))
    assert layers[:3] == ["copy", "pad", "conv+table"]
    assert "copy" not in layers[1:]


def test_a_chain_of_int8_functions_is_one_table_and_an_identity_is_nothing():
    net = Net("int8")
    x = net.input((1, 40))
    same = net.unary("QUANTIZE", x, net.quantization(x))
    net.output(net.binary("ADD", net.unary("TANH", same), net.binary("MUL", same, net.constant(()))))
    assert kinds(net) == ["table"]
    net.outputs = {"y": net.unary("SOFTMAX", same)}
    assert kinds(net) == ["softmax"]


def test_a_stack_of_convolutions_works_in_place():
    net = Net("int8")
    x = net.input((1, 1, 512, 16))
    for _ in range(4):
        x = net.conv(x, 16)
    net.output(x)
    program = compile_network(net.tflite())
    assert program.macs == 4 * 512 * 16 * 16
    assert program.arena_bytes < 1.1 * 512 * 16


def test_a_dead_channel_leaves_its_layer_on_the_fast_kernel():
    net = Net("int16")
    net.output(net.conv(net.input((1, 1, 8, 4)), 4, biases=[np.int64]))
    net.tensors[1].quantization.scale[0] *= 2.0**-26
    net.buffers[net.tensors[2].buffer].data = np.array([2**44, 0, 0, 0]).view(np.uint8)
    assert [layer.call.function for layer in compile_network(net.tflite()).layers] == ["ek_conv_tiles_s16"]


def test_compiling_repeats_exactly_and_imports_no_tensorflow(tmp_path):
    tflite = built(graphs.enhancer).tflite()
    (tmp_path / "model.tflite").write_bytes(tflite)
    script = (
        "import sys; from edgekit.compiler import compile_network;"
        "print(compile_network(open('model.tflite', 'rb').read()).render('n')['n_network.c'], end='');"
        "assert not {'tensorflow', 'keras'} & set(sys.modules)"
    )
    text = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    ).stdout
    assert text == compile_network(tflite).render("n")["n_network.c"]


@pytest.mark.parametrize("dtype", graphs.DTYPES)
def test_the_object_exports_its_three_functions_and_has_no_variables(tmp_path, dtype):
    require_programs("gcc", "nm")
    net = built(graphs.enhancer, dtype)
    for tensor in net.tensors:
        tensor.name = '*/ #error "a name became code" ??/\n\\'
    write_files(compile_network(net.tflite()).render("demo"), tmp_path)
    subprocess.run(["gcc", *toolchain.STRICT, "-fno-pic", "-c", "demo_network.c"], cwd=tmp_path, check=True)
    symbols = subprocess.run(["nm", "demo_network.o"], cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert re.findall(r" [^rtU ] (\w+)", symbols) == [f"demo_network_{f}" for f in ("damaged", "invoke", "reset")]


def test_the_profile_hook_reports_each_layer_in_turn(tmp_path):
    program = compile_network(built(graphs.enhancer).tflite())
    main = f"""#include <stdio.h>
        #include "demo_network.c"
        static char arena[{program.arena_bytes}] EK_ALIGNED, state[{program.state_bytes}] EK_ALIGNED;
        void demo_layer_done(int layer) {{ printf("%d ", layer); }}
        int main(void) {{ demo_network_reset(state); demo_network_invoke(arena, state); return 0; }}"""
    write_files(program.render("demo") | {"main.c": main}, tmp_path)
    binary = toolchain.build_host([tmp_path / "main.c"], tmp_path / "main", ["-O1", "-DEK_PROFILE"])
    reported = subprocess.run([binary], capture_output=True, check=True).stdout.split()
    assert list(map(int, reported)) == list(range(len(program.layers)))


def test_constant_bytes_is_close_to_the_object(tmp_path):
    require_emulator()
    net = Net("int16")
    net.output(net.dense(net.dense(net.input((1, 64)), 256, biases=[np.int64]), 64))
    program = compile_network(net.tflite())
    write_files(program.render("demo"), tmp_path)
    flags = [*toolchain.CORES["cortex-m55"].flags, "-O2", "-c", "demo_network.c"]
    subprocess.run([toolchain.GCC, *flags], cwd=tmp_path, check=True)
    sizes = subprocess.check_output(["arm-none-eabi-size", "-A", "demo_network.o"], cwd=tmp_path, text=True)
    assert program.constant_bytes == pytest.approx(int(re.search(r"\.rodata +(\d+)", sizes)[1]), rel=0.01)
