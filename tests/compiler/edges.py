"""Random integer graphs at the sizes where generated code changes: loops, partial vectors and far offsets."""

import numpy as np

from tests.compiler.net import SAME, VALID


def last_weights(net):
    """The stored weights of the last operator, to change in place."""
    tensor = net.tensors[net.operators[-1].inputs[1]]
    buffer = net.buffers[tensor.buffer]
    buffer.data = buffer.data.copy()
    return buffer.data.view(np.int8).reshape(tensor.shape)


def long_rows(net):
    """Joined, transposed and banded inputs, and an output that is at times transposed or looked up."""
    rows, parts = net.pick(1, net.between(2, 9), net.between(2, 9)), []
    for _ in range(net.pick(1, 1, 2)):
        depth, scale = net.pick(net.between(1, 36), 4 * net.between(1, 9), net.between(50, 330)), (0.03, 0)
        is_transposed = net.pick(False, False, True)
        x = net.input((1, depth, rows) if is_transposed else (1, rows, depth), scale)
        parts.append(net.transpose(x, 0, 2, 1) if is_transposed else x)
    x = net.concat(parts, 2) if len(parts) > 1 else parts[0]
    y = net.dense(x, net.pick(2, 5, 8, 13, 132), net.pick(0, 1, 3))
    if net.pick(0, 0, 1):
        for channel in last_weights(net):
            start = net.between(0, channel.size)
            channel[:start] = channel[start + net.between(0, 9) :] = 0
    net.output(net.transpose(y, 0, 2, 1) if net.pick(0, 0, 1) else y)


def wide_depthwise(net):
    """Two weights of -128 make a pair of products that passes 16 bits."""
    channels = net.pick(net.between(1, 40), 16, 24, 132)
    x = net.input((1, net.between(1, 4), net.between(1, 5), channels))
    y = net.conv(x, channels, net.pick((3, 3), (1, 4), (5, 1)), groups=0, activation=net.pick(0, 1, 3))
    if net.pick(0, 0, 1):
        last_weights(net)[..., 0] = -128
    net.output(y)


def large_pools(net):
    x = net.input((net.pick(1, 2), net.between(4, 7), net.between(5, 19), net.pick(1, 4, 7, 16, 72)))
    window, stride = net.pick((2, 2), (3, 3), (4, 5), (1, 5)), net.pick((1, 1), (2, 2))
    for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
        net.output(net.pool(name, x, window, stride, net.pick(SAME, VALID), net.pick(0, 1, 2)))
    for name in ("MEAN", "SUM", *["REDUCE_MAX"] * (net.dtype == np.int8)):
        net.output(net.reduce(name, x, net.pick([1, 2], [2, 3], [3])))


def attention(net):
    rows, keys, depth = net.between(1, 11), net.between(1, 33), net.pick(net.between(1, 8), net.between(9, 56), 170)
    q, k, v = net.input((2, rows, depth)), net.input((2, keys, depth)), net.input((2, keys, net.between(1, 9)))
    scores = net.matmul(q, k, adjoint_b=True)
    net.output(scores)
    net.output(net.matmul(net.unary("SOFTMAX", scores), v))


def dead_channels(net):
    """Most channels go unused, at times through a depthwise convolution, a pool and a flattening."""
    x = net.input((1, 3, 4, 5))
    for is_last in (False, True):
        x = net.conv(x, net.pick(12, 19, 32), net.pick((1, 1), (2, 2)), activation=net.pick(0, 1))
        if net.operators[1:]:
            last_weights(net)[..., net.rng.random(last_weights(net).shape[-1]) < 0.7] = 0
        channels = net.shape(x)[3]
        between = net.pick(None, "depthwise", "RELU6")
        if between:
            x = net.conv(x, channels, (3, 3), groups=0) if between == "depthwise" else net.unary(between, x)
        x = net.pool("MAX_POOL_2D", x, (2, 2), (2, 2), SAME) if is_last else x
    if net.pick(0, 0, 0, 1):
        net.output(x)
    net.output(net.dense(net.reshape(x, 1, -1), 5))
    last_weights(net).reshape(-1, channels)[:, net.rng.random(channels) < 0.7] = 0


EDGE_FAMILIES = (long_rows, wide_depthwise, large_pools, attention, dead_channels)
