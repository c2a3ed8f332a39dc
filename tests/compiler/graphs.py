"""Seeded random graphs, a family to a function."""

import numpy as np

from edgekit.errors import InputError
from tests.compiler.edges import EDGE_FAMILIES
from tests.compiler.harness import make_case
from tests.compiler.more_graphs import MORE_FAMILIES
from tests.compiler.net import SAME, VALID, Net

DTYPES = ("int8", "int16", "float32")


def activation(net):
    return net.pick(0, 0, 0, 1, 2, 3)


def pointwise(net, x):
    names = ["LOGISTIC", "TANH", "RELU", "RELU6", "LEAKY_RELU", "SILU", "SCALAR"]
    name = net.pick(*names, *["HARD_SWISH"] * (net.dtype != np.int16), *["QUANTIZE"] * (net.dtype.kind == "i"))
    if name == "SILU":
        return net.binary("MUL", *net.pick(list, reversed)([x, net.unary("LOGISTIC", x)]))
    if name == "SCALAR":
        return net.binary(
            net.pick("ADD", "SUB", "MUL"), *net.pick(list, reversed)([x, net.constant(())]), activation(net)
        )
    return net.unary(name, x)


def window_on(net, x, dilate=True):
    window, stride, dilation = (
        [net.pick(*choices) for _ in "hw"] for choices in ((1, 2, 3, 5), (1, 1, 2, 3), (1, 1, 2))
    )
    dilation = dilation if dilate else (1, 1)
    fits = min(net.positions(x, window, stride, dilation, VALID)) > 0
    return window, stride, dilation, net.pick(SAME, VALID) if fits else SAME


def image(net, channels=None):
    shape = net.pick(1, 1, 1, 2), net.pick(1, 1, 2, 5), net.between(1, 13), channels or net.pick(1, 2, 3, 8, 13, 20, 37)
    return net.input(shape)


def conv(net):
    groups = net.pick(1, 1, 1, 2, 3)
    x = image(net, groups * net.between(1, 9) if groups > 1 else None)
    y = net.conv(x, groups * net.pick(1, 3, 4, 8, 10, 12), *window_on(net, x), groups, activation=activation(net))
    net.output(pointwise(net, y) if net.pick(0, 1) else y)


def depthwise(net):
    x = image(net, net.pick(1, 3, 8, 13, 70))
    y = net.conv(x, net.shape(x)[3] * net.pick(1, 1, 1, 2, 5), *window_on(net, x), 0, activation=activation(net))
    net.output(pointwise(net, y) if net.pick(0, 1) else y)


def dense(net):
    """Every depth matters, since the inner loops are unrolled for it."""
    depth = net.pick(net.between(1, 40), net.between(41, 300), net.between(300, 1500), 16 * net.between(1, 32))
    y = net.dense(net.input((1, net.pick(1, 1, 2, 4, 7), depth)), net.pick(1, 4, 7, 16, 67), activation(net))
    net.output(pointwise(net, y) if net.pick(0, 1) else y)


def matmul(net):
    rows, depth, columns = net.between(1, 9), net.pick(5, 16, 70, net.between(1, 60)), net.pick(1, 4, 5, 8, 11)
    left, right = net.pick(((), ()), ((3,), (3,)), ((2, 3), (2, 3)), ((2, 1), (2, 3)), ((1, 2), ()), ((1,), (2,)))
    adjoint_a, adjoint_b = net.pick(False, True), net.pick(False, True)
    a = net.input((*left, *((depth, rows) if adjoint_a else (rows, depth))))
    b = net.pick(net.input, net.input, net.constant)((*right, *((columns, depth) if adjoint_b else (depth, columns))))
    if net.dtype == np.int8 and net.pick(0, 1):
        net.tensors[b].quantization.zeroPoint[:] = 0
    net.output(net.matmul(a, b, adjoint_a, adjoint_b))


def binary(net):
    shape = [net.pick(1, 2, 3), net.pick(1, 4), net.between(1, 9), net.pick(1, 3, 8, 21)]
    for name in ("ADD", "SUB", "MUL"):
        shapes = [shape, [net.pick(1, n, n) for n in shape][net.between(0, 3) :]]
        a, b = net.input(net.pick(*shapes)), net.pick(net.input, net.input, net.constant)(net.pick(*shapes))
        if net.pick(0, 0, 1):
            net.tensors[b].quantization = net.tensors[a].quantization
        net.output(net.binary(name, *net.pick((a, b), (b, a)), activation(net)))


def extremum(net):
    shape = [net.pick(1, 2), net.between(1, 9), net.pick(1, 3, 8, 21)]
    x = net.input(shape)
    for name in ("MINIMUM", "MAXIMUM"):
        other = net.pick(net.input, net.constant)(net.pick(shape, shape[-1:], ()))
        net.output(net.op(name, net.pick([x, other], [other, x]), net.like(x, shape)))


def unary(net):
    x = net.input((1, net.between(250, 700)), net.pick(None, None, (2**-12, 0), (2**-11, 0)))
    for _ in range(3):
        y = pointwise(net, x)
        net.output(pointwise(net, y) if net.pick(0, 1) else y)
    if net.dtype.kind == "i":
        other = np.int16 if net.dtype == np.int8 else np.int8
        net.output(net.op("QUANTIZE", [x], net.tensor(net.shape(x), net.near(net.magnitude(x), other), other)))


def softmax(net):
    net.output(net.unary("SOFTMAX", net.input((1, net.between(1, 9), net.pick(1, 2, 5, 16, 19, 130)))))


def pooling(net):
    x = image(net)
    window, stride, _, padding = window_on(net, x, dilate=False)
    net.output(net.pool(net.pick("AVERAGE_POOL_2D", "MAX_POOL_2D"), x, window, stride, padding, activation(net)))
    name = "MEAN" if net.dtype == np.int16 else net.pick("MEAN", "REDUCE_MAX")
    net.output(net.reduce(name, x, net.pick([1, 2], [-1], [2], [1, 3], [0, 2]), net.pick(True, False)))


def rearranged(net, x):
    """Some operator that moves elements, from four axes to four axes."""
    shape, axis = net.shape(x), net.between(0, 3)
    kind = net.pick("transpose", "reshape", "slice", "cut", "pad", "concat", "split", "pack")
    if kind == "transpose":
        return net.transpose(x, *net.rng.permutation(4))
    if kind == "reshape":
        flat = net.reshape(x, 1, shape[3], -1)
        squeezed = net.op("SQUEEZE", [flat], net.like(x, net.shape(flat)[1:]), "Squeeze", squeezeDims=[0])
        expanded = net.op("EXPAND_DIMS", [squeezed, net.ints([0])], net.like(x, net.shape(flat)))
        return net.reshape(expanded, 1, net.pick(*shape), -1, 1) if net.pick(0, 1) else net.reshape(x, *shape[::-1])
    if kind == "slice":
        key = [net.pick(slice(None), slice(n // 2, None), slice(0, n, 2), slice(None, None, -1)) for n in shape]
        key[axis] = net.pick(key[axis], shape[axis] - 1)
        y = net.slice(x, *key)
        return y if len(net.shape(y)) == 4 else net.reshape(y, 1, *net.shape(y))
    if kind == "cut":
        begin = [net.between(0, n // 3) for n in shape]
        y = net.like(x, np.subtract(shape, begin))
        return net.op("SLICE", [x, net.ints(begin), net.ints([-1, *net.shape(y)[1:]])], y)
    if kind == "pad":
        return net.pad(x, [[0, 0], *([net.pick(0, 0, 1, 2) for _ in "ab"] for _ in range(3))])
    if kind == "concat":
        return net.concat([net.pick(x, pointwise(net, x), net.constant(shape)) for _ in range(net.pick(2, 2, 3))], axis)
    if kind == "split" and shape[axis] > 1:
        cut = net.pick(1, shape[axis] // 2)
        return net.concat(net.split(x, [cut, shape[axis] - cut], axis)[::-1], axis)
    rest = [n for k, n in enumerate(shape) if k != axis]
    parts = [net.like(x, rest) for _ in range(shape[axis])]
    net.op("UNPACK", [x], parts, "Unpack", num=len(parts), axis=axis)
    parts, axis = parts[:4][::-1], net.between(0, 3)
    y = net.like(x, [*rest[:axis], len(parts), *rest[axis:]])
    return net.op("PACK", parts, y, "Pack", valuesCount=len(parts), axis=axis)


def tangle(net):
    """Layers and rearrangements on tensors picked at random, to try fusion and the memory plan."""
    tensors = [net.input((1, net.pick(1, 3), net.between(2, 9), net.pick(3, 4, 8)))]
    for _ in range(net.between(6, 12)):
        x = net.pick(*tensors[-2:], tensors[-1], net.pick(*tensors))
        kind = net.pick("move", "move", "move", "conv", "conv", "depthwise", "pointwise", "binary", "dense")
        if kind == "move":
            y = rearranged(net, x)
        elif kind == "conv":
            y = net.conv(x, net.pick(3, 4, 8), *net.pick((), window_on(net, x)))
        elif kind == "depthwise":
            y = net.conv(x, net.shape(x)[3], *window_on(net, x), 0)
        elif kind == "binary":
            y = net.binary(net.pick("ADD", "MUL"), x, net.pick(*(t for t in tensors if net.shape(t) == net.shape(x))))
        else:
            y = pointwise(net, x) if kind == "pointwise" else net.dense(x, net.pick(4, 5))
        tensors += [y] * int(np.prod(net.shape(y)) < 2000)
    for x in {tensors[-1], net.pick(*tensors)}:
        net.output(x)


def states(net):
    """Twelve states of one shape, each updated in one of the ways that can make old and new overlap."""
    shape = (1, 1, 4, 4)
    x = net.input(shape)
    old = [net.input(shape, net.quantization(x), f"state_in_{k}") for k in range(12)]
    tied, new = net.quantization(x), []
    for own in old:
        other = net.pick(own, own, *old)
        updates = (
            lambda t: t,
            lambda t: x,
            lambda t: net.pick(x, *new),
            lambda t: net.transpose(t, 0, 1, 3, 2),
            lambda t: net.binary("ADD", t, x, out=tied),
            lambda t: net.binary("SUB", x, net.transpose(t, 0, 1, 3, 2), out=tied),
            lambda t: net.conv(net.binary("ADD", t, x), 4, (1, 3), out=tied),
            lambda t: net.conv(t, 4, out=tied),
            lambda t: net.unary("LEAKY_RELU", net.conv(x, 4), out=tied),
            lambda t: net.slice(net.concat([t, x], 2), slice(None), slice(None), slice(1, 5)),
            lambda t: net.concat([net.slice(t, slice(None), slice(None), slice(k, k + 2)) for k in (2, 0)], 2),
        )
        new.append(net.pick(*updates)(other))
    for k, state in enumerate(new):
        net.output(state, f"state_out_{k}")
    net.output(net.pick(*new))
    net.output(net.pick(*old))
    net.output(net.binary("ADD", net.binary("MUL", net.pick(*old), net.pick(*new)), net.pick(*old)))


def enhancer(net):
    """A U-Net around a GRU and attention, as FastEnhancer is."""
    bands, width, heads = net.pick(8, 13), net.pick(8, 12), 2
    x = net.conv(net.input((1, 1, 4 * bands, 2)), width, (1, 8), (1, 4))
    skip = net.binary("MUL", x, net.unary("LOGISTIC", x))
    x = net.transpose(net.conv(net.transpose(net.conv(skip, width, (1, 3)), 0, 1, 3, 2), 6), 0, 1, 3, 2)
    h = net.input(net.shape(x), net.near(1), "state_in_0")
    gate = net.unary("LOGISTIC", net.binary("ADD", net.conv(x, width), net.conv(h, width)))
    step = net.binary("MUL", gate, net.binary("SUB", net.unary("TANH", net.conv(x, width)), h))
    x = net.binary("ADD", h, step, out=net.quantization(h))
    net.output(x, "state_out_0")
    q, k, v = (net.transpose(net.reshape(net.conv(x, width), 1, 6, heads, -1), 0, 2, 1, 3) for _ in "qkv")
    mixed = net.matmul(net.unary("SOFTMAX", net.matmul(q, k, adjoint_b=True)), v)
    x = net.binary("ADD", x, net.reshape(net.transpose(mixed, 0, 2, 1, 3), *net.shape(x)))
    x = net.transpose(net.conv(net.transpose(x, 0, 1, 3, 2), bands), 0, 1, 3, 2)
    net.output(net.conv(pointwise(net, net.conv(net.concat([x, skip], 3), width)), 8, (1, 3)))


FAMILIES = (
    conv,
    depthwise,
    dense,
    matmul,
    binary,
    unary,
    softmax,
    pooling,
    tangle,
    states,
    enhancer,
    extremum,
    *MORE_FAMILIES,
)


def random_cases(seeds, dtypes=DTYPES, families=FAMILIES):
    """Odd seeds are extreme. A graph whose scales TFLite Micro cannot compute with is refused, and left out."""
    cases = []
    for family, dtype, seed in ((f, d, s) for f in families for d in dtypes for s in seeds):
        net = Net(dtype, [seed, (FAMILIES + EDGE_FAMILIES).index(family), DTYPES.index(dtype)], extreme=seed % 2 == 1)
        family(net)
        if not net.outputs:
            continue  # TFLite Micro lacks these operators in this type.
        try:
            cases.append(make_case(f"{family.__name__}-{dtype}-{seed}", net.tflite(), seed=seed))
        except InputError as error:
            assert "scales outside the range" in str(error)
    return cases
