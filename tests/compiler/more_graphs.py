"""Seeded random graphs for the operators that users' models bring. A family adds no output where it has no type."""

import numpy as np

from tests.compiler.harness import random_values
from tests.compiler.net import SAME, VALID


def some_shape(net):
    return [net.pick(1, 2), net.between(1, 5), net.between(1, 6), net.pick(1, 3, 8)]


def positive(net, x):
    """At least a little above zero."""
    floor = 0.1 if net.dtype.kind == "f" else net.quantization(x)[1] + net.pick(0, 1)
    return net.op("MAXIMUM", [x, net.tensor((), net.quantization(x), data=min(floor, 127))], net.like(x, net.shape(x)))


def ends(net):
    """Each conversion between the type of a model's end and that of its layers."""
    shape = (1, net.between(1, 300))
    if net.dtype.kind == "f":
        for dtype in (np.int8, np.int16):
            net.output(net.op("QUANTIZE", [net.input(shape)], net.tensor(shape, net.near(2, dtype), dtype)))
        return
    x, is_int8 = net.input(shape), net.dtype == np.int8
    scale = net.quantization(x)[0]
    net.output(net.op("DEQUANTIZE", [x], net.tensor(shape, dtype=np.float32)))
    counts = net.op("QUANTIZE", [x], net.tensor(shape, (scale / net.pick(1, 3.7, 256), 0), np.int32))
    net.output(counts)
    net.output(net.op("QUANTIZE", [counts], net.tensor(shape, net.near(net.magnitude(x)))))
    if is_int8:
        unsigned = net.tensor(shape, (scale * net.pick(1, 1, 0.7), net.quantization(x)[1] + 128), np.uint8)
        net.output(net.op("QUANTIZE", [x], unsigned))
        net.output(net.op("QUANTIZE", [unsigned], net.tensor(shape, net.near(net.magnitude(x)))))
        net.output(net.op("DEQUANTIZE", [unsigned], net.tensor(shape, dtype=np.float32)))
        shares = net.op("SOFTMAX", [x], net.tensor(shape, (2**-16, -32768), np.int16), "Softmax", beta=1.0)
        net.output(net.op("QUANTIZE", [shares], net.tensor(shape, (2**-15, 0), np.int32)))


def functions(net):
    x = net.input((1, net.between(200, 400)))
    names = {"int8": ["ABS", "ELU"], "int16": ["ABS"]}.get(
        net.dtype.name, ["ABS", "ELU", "SQUARE", "NEG", "EXP", "SIN", "COS"]
    )
    for name in names:
        net.output(net.unary(name, x))
    for name in ("SQRT", "LOG") if net.dtype.kind == "f" else ():
        net.output(net.unary(name, positive(net, x)))
    if net.dtype != np.int16:
        shape, axis = some_shape(net), net.between(0, 3)
        result = net.tensor(np.delete(shape, axis), dtype=np.int32)
        net.output(net.op("ARG_MAX", [net.input(shape), net.ints([axis])], result, "ArgMax", outputType=2))


def normalization(net):
    shape = some_shape(net)
    x = net.input(shape)
    other = net.pick(net.reduce("MEAN", x, [-1]), net.input(shape))
    net.output(net.op("SQUARED_DIFFERENCE", [x, other], net.tensor(shape, net.near(net.magnitude(x) ** 2))))
    net.output(net.unary("RSQRT", positive(net, net.input((1, 300))), net.near(3)))
    total = net.tensor(shape[:1] + shape[3:], net.near(2 * net.magnitude(x)))
    net.output(net.op("SUM", [x, net.ints([1, 2])], total, "Reducer"))
    slope_shape = net.pick(shape[1:], shape[3:], (1, 1, 1))
    slope_type = np.float32 if net.dtype.kind == "f" else np.int8
    slopes = net.tensor(
        slope_shape, net.near(1, slope_type), slope_type, random_values(net.rng, slope_shape, slope_type)
    )
    net.output(net.op("PRELU", [x, slopes], net.tensor(shape, net.near(net.magnitude(x)))))
    if net.dtype != np.int16:
        net.output(net.op("L2_NORMALIZATION", [x], net.tensor(shape, (1 / 128, 0)), "L2Norm"))
        divisors = net.rng.integers(1, 120, shape[3:]) * net.rng.choice([-1, 1], shape[3:])
        # With a coarser output, TFLite Micro shifts by more than 31 bits, and its result depends on the processor.
        quotient = net.like(x, shape)
        net.output(net.op("DIV", [x, net.tensor(shape[3:], (0.011, 0), data=divisors)], quotient, "Div"))


def transposed(net):
    x = net.input(some_shape(net))
    window, stride = ([net.pick(*choices) for _ in "hw"] for choices in ((1, 2, 3, 5), (1, 2, 2, 3)))
    padding, channels = net.pick(SAME, VALID), net.pick(1, 4, 6)
    sizes = [
        n * s + (0 if padding == SAME else max(k - s, 0))
        for n, k, s in zip(net.shape(x)[1:3], window, stride, strict=True)
    ]
    shape = (net.shape(x)[0], *sizes, channels)
    w, bias, out = net.weights(x, (channels, *window, net.shape(x)[3]), biases=(np.int64, None))
    fields = {"padding": padding, "strideH": stride[0], "strideW": stride[1], "fusedActivationFunction": net.pick(0, 1)}
    inputs = [net.ints(shape), w, x, bias][: 3 + (bias >= 0)]
    y = net.op("TRANSPOSE_CONV", inputs, net.tensor(shape, out), "TransposeConv", **fields)
    net.output(net.pick(y, net.unary("LEAKY_RELU", y)))


def picking(net):
    shape = (1, 2 * net.between(1, 3), 2 * net.between(2, 3), 4 * net.pick(1, 2))
    _, height, width, depth = shape
    x = net.input(shape)

    def add(name, constants, result, options=None, source=x, **fields):
        y = net.op(name, [source, *map(net.ints, constants)], net.like(x, result), options, **fields)
        net.output(y)
        return y

    add("REVERSE_V2", [[net.between(1, 3)]], shape)
    add("BROADCAST_TO", [(3, *shape[1:])], (3, *shape[1:]))
    size = [net.between(1, 9), net.between(1, 9)]
    corners, centres = net.pick((False, False), (True, False), (False, True))
    resize = {"alignCorners": corners, "halfPixelCenters": centres}
    add("RESIZE_NEAREST_NEIGHBOR", [size], (1, *size, depth), "ResizeNearestNeighbor", **resize)
    widths = np.array([[0, 0], [net.pick(0, 1), 1], [2, net.pick(0, 1)], [0, 0]])
    padded = widths.sum(axis=1) + shape
    value = net.tensor([1], net.quantization(x), data=random_values(net.rng, [1], net.dtype))
    net.output(net.op("PADV2", [x, net.ints(widths), value], net.like(x, padded)))
    if net.dtype != np.int16:
        add("MIRROR_PAD", [widths], padded, "MirrorPad", mode=net.pick(0, 1))
        add("GATHER", [net.rng.integers(0, width, 5)], (1, height, 5, depth), "Gather", axis=2)
        add("DEPTH_TO_SPACE", [], (1, 2 * height, 2 * width, depth // 4), "DepthToSpace", blockSize=2)
        add("SPACE_TO_DEPTH", [], (1, height // 2, width // 2, 4 * depth), "SpaceToDepth", blockSize=2)
        # In int8, TFLite Micro leaves the border undefined.
        extra = int(net.dtype.kind == "f")
        result = (4, height // 2 + extra, width // 2 + extra, depth)
        batched = add("SPACE_TO_BATCH_ND", [[2, 2], extra * np.array([[1, 1], [2, 0]])], result)
        cropped = (1, 2 * result[1] - 1, 2 * result[2] - 2, depth)
        add("BATCH_TO_SPACE_ND", [[2, 2], [[0, 1], [1, 1]]], cropped, source=batched)


def variable(net, shape, quantization, dtype=None):
    index = net.tensor(shape, quantization, dtype)
    net.tensors[index].isVariable = True
    return index


def lstm(net):
    batch, steps, depth, units = net.pick(1, 1, 2), net.pick(1, 3), net.between(1, 20), net.pick(1, 5, 16, 23)
    time_major, is_float = net.pick(False, True), net.dtype.kind == "f"
    x = net.input((steps, batch, depth) if time_major else (batch, steps, depth))
    hidden = variable(net, (batch, units), net.near(1))
    cell = variable(net, (batch, units), (2.0 ** -net.between(9, 14), 0), None if is_float else np.int16)
    forward = [net.weights(x, (units, depth), per_channel=False, biases=[np.int64]) for _ in range(4)]
    recurrent = [net.weights(hidden, (units, units), per_channel=False, biases=[None])[0] for _ in range(4)]
    weights, biases = [each[0] for each in forward], [each[1] for each in forward]
    inputs = [x, *weights, *recurrent, -1, -1, -1, *biases, -1, -1, hidden, cell, -1, -1, -1, -1]
    fields = {"fusedActivationFunction": 4, "cellClip": net.pick(0.0, 10.0, 0.7), "timeMajor": time_major}
    y = net.like(hidden, (*net.shape(x)[:2], units))
    net.output(net.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, y, "UnidirectionalSequenceLSTM", **fields))


def svdf(net):
    if net.dtype == np.int16:
        return
    batch, depth, units, rank, memory = (
        net.pick(1, 2),
        net.between(1, 30),
        net.between(1, 9),
        net.pick(1, 2),
        net.between(1, 5),
    )
    x = net.input((batch, depth))
    state_type = net.dtype if net.dtype.kind == "f" else net.pick(np.int8, np.int16)
    state = variable(net, (batch, units * rank * memory), net.near(net.magnitude(x), state_type), state_type)
    features = net.weights(x, (units * rank, depth), per_channel=False, biases=[None])[0]
    time_values = random_values(net.rng, (units * rank, memory), np.int8 if state_type == np.int16 else state_type)
    times = net.tensor(time_values.shape, (1 / 128, 0), state_type, time_values)
    bias_type = np.float32 if net.dtype.kind == "f" else np.int32
    bias = net.tensor([units], (net.quantization(state)[0] / 128, 0), bias_type, net.rng.normal(size=units) * 9)
    y = net.tensor((batch, units), net.near(net.magnitude(x)))
    net.output(
        net.op("SVDF", [x, features, times, bias, state], y, "SVDF", rank=rank, fusedActivationFunction=net.pick(0, 1))
    )


MORE_FAMILIES = (ends, functions, normalization, transposed, picking, lstm, svdf)
