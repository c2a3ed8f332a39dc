"""What the compiler cannot take is refused with its name, and never compiled to something else."""

import contextlib

import numpy as np
import pytest

from edgekit.compiler import compile_network
from edgekit.errors import InputError
from tests.compiler import graphs
from tests.compiler.net import Net, schema

SHAPE = (1, 1, 4, 4)


def weights_with_zero_point(net, x):
    y = net.conv(x, 4)
    net.tensors[x + 1].quantization.zeroPoint[:] = 3
    return y


def untied(net, x):
    net.output(net.unary("RELU", net.input(SHAPE, (0.5, 0), "state_in_0"), (0.25, 0)), "state_out_0")
    return x


def half_a_state(net, _):
    return net.input(SHAPE, name="state_in_3")


def not_a_number(net, x):
    return net.binary("ADD", x, net.tensor([1], data=[np.nan]))


def wrong_shape(net, x):
    return net.op("TRANSPOSE", [x, net.ints([3, 2, 1, 0])], net.like(x, SHAPE))


def new_axis(net, x):
    y = net.slice(x, slice(None))
    net.operators[-1].builtinOptions.newAxisMask = 1
    return y


def joined(net, parts):
    return net.op("CONCATENATION", parts, net.like(parts[0], (len(parts), *SHAPE[1:])), "Concatenation")


REFUSALS = [
    ("int8", lambda net, x: net.unary("GELU", x), "lacks the operator GELU"),
    ("int16", lambda net, x: net.unary("HARD_SWISH", x), "HARD_SWISH .* int16 on TFLite Micro"),
    ("int16", lambda net, x: net.reduce("REDUCE_MAX", x, [2]), "REDUCE_MAX .* int16 on TFLite Micro"),
    ("float32", lambda net, x: net.op("RELU", [x], net.tensor(SHAPE, (1, 0), np.int8)), "float32 and int8"),
    ("uint8", lambda net, x: net.op("RELU", [x], net.like(x, SHAPE)), "RELU .* uint8, which TFLite Micro no longer"),
    ("int64", lambda net, x: x, "type int64"),
    ("int8", lambda net, x: net.conv(x, 4, activation=4), "CONV_2D .* fused activation"),
    ("int8", lambda net, x: net.op("FULLY_CONNECTED", [x, net.input((4, 4))], net.like(x, SHAPE)), "to be constants"),
    ("int8", weights_with_zero_point, "CONV_2D .* symmetric weights"),
    ("int8", lambda net, x: net.unary("HARD_SWISH", x, (99.0, 0)), "HARD_SWISH .* scales outside"),
    ("int16", lambda net, x: net.unary("RELU", x, (1e-15, 0)), "RELU .* scales outside"),
    ("int8", lambda net, x: net.binary("ADD", x, net.input(SHAPE), out=(1e-12, 0)), "ADD .* scales outside"),
    ("int16", lambda net, x: net.unary("RELU", x, (1.0, 7)), "zero point, 0 for int16"),
    ("int8", lambda net, x: joined(net, [x, net.input(SHAPE, (9.0, 0))]), "CONCATENATION .* changes the scale"),
    ("int8", lambda net, x: joined(net, [x] * 11), "CONCATENATION .* 10 inputs"),
    ("int8", lambda net, x: net.unary("SOFTMAX", net.input((1, 512))), "SOFTMAX .* 512 classes"),
    ("int8", lambda net, x: net.input((4096, 4096)), "16,777,216 elements"),
    ("int8", lambda net, x: net.conv(x, 4, (3, 3), dilation=(9999, 9999)), "CONV_2D .* reads more than"),
    ("int8", new_axis, "STRIDED_SLICE .* new_axis_mask"),
    ("int8", wrong_shape, r"TRANSPOSE .* gives shape \(4, 4, 1, 1\)"),
    ("float32", not_a_number, "ADD .* not finite"),
    ("int8", untied, "state_in_0 .* state_out_0 .* not tied"),
    ("int8", half_a_state, "lacks output state_out_3"),
]


@pytest.mark.parametrize(("dtype", "build", "message"), REFUSALS, ids=[case[2] for case in REFUSALS])
def test_a_graph_is_refused_by_name(dtype, build, message):
    net = Net(dtype)
    net.output(build(net, net.input(SHAPE, (0.1, 0))))
    with pytest.raises(InputError, match=message):
        compile_network(net.tflite())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda model: model.subgraphs.append(schema.SubGraphT()), "2 subgraphs"),
        (lambda model: model.signatureDefs.clear(), "one signature"),
        (lambda model: model.subgraphs[0].operators.reverse(), "out of order"),
        (lambda model: model.buffers.append(schema.BufferT(offset=16, size=16)), "outside its flatbuffer"),
        (lambda model: setattr(model.subgraphs[0].tensors[0], "isVariable", True), "is a variable"),
    ],
)
def test_a_file_is_refused_with_its_fault(change, message):
    net = Net("int8")
    graphs.enhancer(net)
    model = net.model()
    change(model)
    with pytest.raises(InputError, match=message):
        compile_network(net.tflite(model))


def test_a_cut_file_is_refused():
    net = Net("int8")
    graphs.enhancer(net)
    tflite = net.tflite()
    for length in (0, 6, 40, len(tflite) // 2, len(tflite) - 8):
        with pytest.raises(InputError, match=r"damaged|not a \.tflite"):
            compile_network(tflite[:length])


def damaged_files(seed, count):
    net = Net(graphs.DTYPES[seed % 3], seed)
    graphs.FAMILIES[seed % len(graphs.FAMILIES)](net)
    tflite = net.tflite()
    for _ in range(count):
        damaged = bytearray(tflite)
        damaged[net.between(0, len(tflite) - 1)] = net.pick(0, 1, 2, 127, 255, net.between(0, 255))
        yield bytes(damaged)


@pytest.mark.filterwarnings("error")
def test_a_changed_byte_gives_a_program_or_an_input_error():
    compiled = 0
    for seed in range(11):
        for tflite in damaged_files(seed, 40):
            with contextlib.suppress(InputError):
                compiled += bool(compile_network(tflite).render("n"))
    assert 0 < compiled < 11 * 40
