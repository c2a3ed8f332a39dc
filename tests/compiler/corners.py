"""Graphs made by hand, for what random ones seldom magnitude."""

import itertools
from functools import cache

import numpy as np

from tests.compiler.edges import EDGE_FAMILIES
from tests.compiler.graphs import dense, matmul, random_cases
from tests.compiler.harness import make_case
from tests.compiler.net import Net


def rounding(dtype, bias, channels, rows, bits):
    """Sums that step by one over all outputs, so that they meet every tie of both roundings."""
    net = Net(dtype, bits)
    x = net.input((1, rows, 2), (1.0, 0))
    scales = net.rng.uniform(0.5, 1, channels) * 2.0**-bits
    scales[0] = 2.0 ** -(bits + 1)
    w = net.tensor((channels, 2), (scales, 0), np.int8, [(1, 127)] * channels)
    offsets = net.tensor([channels], (scales, 0), bias, net.rng.uniform(-120, 120, channels) / scales)
    y = net.tensor((1, rows, channels), (1.0, net.pick(-128, 5) if dtype == "int8" else 0))
    net.output(net.op("FULLY_CONNECTED", [x, w, offsets], y, "FullyConnected", keepNumDims=True))
    return net


def long_operands(dtype, name):
    """Enough values to notice a multiplier that is wrong in its last bits."""
    net, shape = Net(dtype, 3), (1, 1000, 16)
    x = net.input(shape)
    net.output(net.binary(name, x, net.input(shape)) if name in ("ADD", "SUB", "MUL") else net.unary(name, x))
    return net


def full_scale_sum(depth):
    """With inputs at their extremes, the longer sums pass 32 bits."""
    net = Net("int16")
    x = net.input((1, 2, depth), (1.0, 0))
    x = net.unary("RELU", x, (2.0**-14, 0))
    w = net.tensor((3, depth), (1.0, 0), np.int8, np.full((3, depth), 127) * [[1], [-1], [1]])
    bias = net.tensor([3], (2.0**-14, 0), np.int64, [0, 2**33, -(2**34)])
    net.output(
        net.op("FULLY_CONNECTED", [x, w, bias], net.tensor((1, 2, 3), (64.0, 0)), "FullyConnected", keepNumDims=True)
    )
    return net


def one_row(depth):
    """A matrix times a vector of int16, which Helium splits into bytes when the padded depth is a multiple of 16."""
    net = Net("int16", depth)
    net.output(net.dense(net.input((1, 1, depth)), 7))
    return net


@cache
def corner_cases():
    nets = {f"sum64-{depth}": full_scale_sum(depth) for depth in (500, 2400)}
    nets |= {f"row-{depth}": one_row(depth) for depth in (13, 32, 48, 494)}
    for (dtype, bias), channels, bits in itertools.product(
        (("int8", np.int32), ("int16", np.int32), ("int16", np.int64)), (8, 3), (0, 1, 2, 7, 11, 12, 16, 17)
    ):
        nets[f"rounding-{dtype}-{bias.__name__}-{channels}-{bits}"] = rounding(dtype, bias, channels, 2001, bits)
    names = ("ADD", "SUB", "MUL", "RELU", "QUANTIZE", "LEAKY_RELU", "LOGISTIC", "TANH", "SOFTMAX")
    nets |= {f"{name}-{dtype}": long_operands(dtype, name) for name in names for dtype in ("int8", "int16")}
    return [make_case(label, net.tflite()) for label, net in nets.items()]


@cache
def edge_cases():
    """No option of a compiler changes generated assembly, so these need only one build for each core and assembler."""
    return random_cases(range(8), ["int8", "int16"], EDGE_FAMILIES)


@cache
def cases_of_every_kernel():
    """A short list in which each kernel is called. A test keeps it whole."""
    rare = random_cases([4], ["int16"], [dense]) + random_cases([5], ["int8"], [matmul])
    return random_cases(range(2)) + rare + [case for case in corner_cases() if case.label.startswith(("sum64", "row"))]
