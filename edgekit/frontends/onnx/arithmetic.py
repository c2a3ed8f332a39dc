"""ONNX's element-wise operators, reductions, normalizations and matrix products."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
import tensorflow as tf

from edgekit.frontends.onnx.values import Builder, Computed, Node, Value, laid_out


def elementwise(function: Callable[..., Any], values: Sequence[Value]) -> Computed:
    """All operands take the order of axes of the largest computed one."""
    rank = max(value.ndim for value in values)
    largest = max((value for value in values if isinstance(value, Computed)), key=lambda value: np.prod(value.shape))
    missing = rank - largest.ndim
    order = (*range(missing), *(axis + missing for axis in largest.order))
    operands = [laid_out(value, order) for value in values]
    return Computed(
        function(*(x.reshape(()) if isinstance(x, np.ndarray) and x.size == 1 else x for x in operands)), order
    )


def _unary(function: Callable[[Any], Any]) -> Builder:
    return lambda node: elementwise(function, node.inputs[:1])


def _folding(function: Callable[[Any, Any], Any]) -> Builder:
    return lambda node: elementwise(lambda *operands: reduce(function, operands), node.inputs)


def _power(node: Node) -> Value:
    powers = {
        1: tf.identity,
        2: lambda x: x * x,
        3: lambda x: x * x * x,
        0.5: tf.sqrt,
        -0.5: tf.math.rsqrt,
        -1: lambda x: 1 / x,
    }
    exponent = node.constant(1)
    if exponent.size != 1:
        raise node.refuse("has several exponents")
    power = float(exponent.item())
    if power not in powers and power.is_integer():
        raise node.refuse(f"has the exponent {power:g}, and TFLite Micro has no POW", "Write it as a product")
    return elementwise(powers.get(power, lambda x: tf.exp(power * tf.math.log(x))), node.inputs[:1])


def _clip(node: Node) -> Value:
    low, high = (
        np.ravel(node.setting(name, at, limit))[0] for name, at, limit in (("min", 1, -np.inf), ("max", 2, np.inf))
    )

    def clip(x: Any) -> Any:
        x = tf.maximum(x, np.float32(low)) if low > -3e38 else x
        return tf.minimum(x, np.float32(high)) if high < 3e38 else x

    return elementwise(clip, node.inputs[:1])


def _prelu(node: Node) -> Value:
    """LiteRT's converter makes one PRELU of this formula, if the slopes have no axis for the batch."""

    def prelu(x: Any, slopes: np.ndarray) -> Any:
        if not slopes.ndim:
            return tf.nn.leaky_relu(x, float(slopes))
        return tf.nn.relu(x) + -(slopes[0] if len(slopes) == 1 else slopes) * tf.nn.relu(-x)

    return elementwise(prelu, [node.inputs[0], node.constant(1)])


def _hard_sigmoid(node: Node) -> Value:
    alpha, beta = node.attributes.get("alpha", 0.2), node.attributes.get("beta", 0.5)
    return elementwise(lambda x: tf.nn.relu6(x * (6 * alpha) + 6 * beta) * (1 / 6), node.inputs)


def _elu(node: Node) -> Value:
    if node.attributes.get("alpha", 1.0) != 1:
        raise node.refuse("has an alpha other than 1")
    return elementwise(tf.nn.elu, node.inputs)


def _cast(node: Node) -> Value:
    if node.attributes.get("to", 1) not in (1, 10, 11):
        raise node.refuse("turns computed values into integers")
    return node.inputs[0]


def _reduction(function: Callable[..., Any], axes_of: Callable[[Node], Sequence[int]] | None = None) -> Builder:
    def build(node: Node) -> Value:
        x = node.inputs[0]
        chosen = axes_of(node) if axes_of else node.setting("axes", 1)
        if not chosen and node.attributes.get("noop_with_empty_axes"):
            return x
        axes = {axis % x.ndim for axis in chosen or range(x.ndim)}
        result = Computed(function(x.tensor, sorted(map(x.position, axes)), keepdims=True), x.order)
        if node.attributes.get("keepdims", 1):
            return result
        return Computed.of(tf.reshape(laid_out(result), [size for k, size in enumerate(x.shape) if k not in axes]))

    return build


def _after_channels(node: Node) -> Sequence[int]:
    return range(2, node.inputs[0].ndim)


def _softmax(node: Node) -> Value:
    x = node.inputs[0]
    axis = node.attributes.get("axis", -1 if node.opset >= 13 else 1) % x.ndim
    if node.opset < 13:
        rows = tf.reshape(laid_out(x), (-1, int(np.prod(x.shape[axis:]))))
        return Computed.of(tf.reshape(tf.nn.softmax(rows), x.shape))
    order = (*(other for other in x.order if other != axis), axis)
    return Computed(tf.nn.softmax(laid_out(x, order)), order)


def _by_channel(values: np.ndarray, x: Computed) -> np.ndarray:
    return values.reshape(-1, *[1] * (x.ndim - 2))


def _batch_normalization(node: Node) -> Value:
    x = node.inputs[0]
    gamma, beta, mean, variance = (node.constant(position) for position in range(1, 5))
    gain = gamma / np.sqrt(variance + node.attributes.get("epsilon", 1e-5))
    return elementwise(lambda x, a, b: x * a + b, [x, _by_channel(gain, x), _by_channel(beta - mean * gain, x)])


def _normalized(node: Node, axes: Sequence[int], gain: np.ndarray, offset: np.ndarray) -> Value:
    x = node.inputs[0]
    positions = sorted(map(x.position, axes))
    centered = x.tensor - tf.reduce_mean(x.tensor, positions, keepdims=True)
    variance = tf.reduce_mean(centered * centered, positions, keepdims=True)
    scaled = Computed(centered * tf.math.rsqrt(variance + node.attributes.get("epsilon", 1e-5)), x.order)
    return elementwise(lambda y, a, b: y * a + b, [scaled, gain, offset])


def _layer_normalization(node: Node) -> Value:
    rank = node.inputs[0].ndim
    axes = range(node.attributes.get("axis", -1) % rank, rank)
    return _normalized(node, axes, node.constant(1), node.constant(2, np.zeros(())))


def _instance_normalization(node: Node) -> Value:
    x = node.inputs[0]
    return _normalized(node, _after_channels(node), _by_channel(node.constant(1), x), _by_channel(node.constant(2), x))


def dense(x: Any, matrix: np.ndarray, bias: np.ndarray | None = None) -> Any:
    """The last axis of x times a constant [input][output], in the form that becomes one FULLY_CONNECTED."""
    rows = tf.matmul(tf.reshape(x, (-1, x.shape[-1])), matrix.astype(np.float32))
    rows = rows if bias is None else tf.nn.bias_add(rows, bias.astype(np.float32))
    return tf.reshape(rows, (*x.shape[:-1], matrix.shape[1]))


def _matmul(node: Node) -> Value:
    a, b = node.inputs
    if isinstance(b, np.ndarray) and b.ndim == 2:
        return Computed.of(dense(laid_out(a), b))
    if min(a.ndim, b.ndim) < 2:
        raise node.refuse("multiplies by a vector", "Give that operand two axes")
    return Computed.of(tf.matmul(laid_out(a), laid_out(b)))


def _gemm(node: Node) -> Value:
    a, b = (laid_out(node.inputs[k], (1, 0) if node.attributes.get(f"trans{'AB'[k]}") else (0, 1)) for k in (0, 1))
    alpha, beta, addend = node.attributes.get("alpha", 1.0), node.attributes.get("beta", 1.0), node.optional(2)
    product = dense(a, alpha * b) if isinstance(b, np.ndarray) else alpha * tf.matmul(a, b)
    if isinstance(addend, np.ndarray) and addend.size == product.shape[1] and addend.shape[-1:] == (addend.size,):
        return Computed.of(tf.nn.bias_add(product, (beta * addend.ravel()).astype(np.float32)))
    return Computed.of(product if addend is None else product + beta * laid_out(addend, (0, 1)))


BUILDERS: dict[str, Builder] = {
    "Abs": _unary(tf.abs),
    "Cos": _unary(tf.cos),
    "Exp": _unary(tf.exp),
    "HardSwish": _unary(lambda x: x * tf.nn.relu6(x + 3) * (1 / 6)),
    "Log": _unary(tf.math.log),
    "Neg": _unary(tf.negative),
    "Reciprocal": _unary(lambda x: 1 / x),
    "Relu": _unary(tf.nn.relu),
    "Sigmoid": _unary(tf.sigmoid),
    "Sin": _unary(tf.sin),
    "Sqrt": _unary(tf.sqrt),
    "Tanh": _unary(tf.tanh),
    "LeakyRelu": lambda node: elementwise(
        lambda x: tf.nn.leaky_relu(x, node.attributes.get("alpha", 0.01)), node.inputs
    ),
    "Add": _folding(tf.add),
    "Sum": _folding(tf.add),
    "Sub": _folding(tf.subtract),
    "Mul": _folding(tf.multiply),
    "Div": _folding(tf.divide),
    "Min": _folding(tf.minimum),
    "Max": _folding(tf.maximum),
    "Pow": _power,
    "Clip": _clip,
    "PRelu": _prelu,
    "HardSigmoid": _hard_sigmoid,
    "Elu": _elu,
    "Cast": _cast,
    "ReduceMean": _reduction(tf.reduce_mean),
    "ReduceSum": _reduction(tf.reduce_sum),
    "ReduceMax": _reduction(tf.reduce_max),
    "ReduceSumSquare": _reduction(lambda x, axes, keepdims: tf.reduce_sum(x * x, axes, keepdims)),
    "ReduceL2": _reduction(lambda x, axes, keepdims: tf.sqrt(tf.reduce_sum(x * x, axes, keepdims))),
    "GlobalAveragePool": _reduction(tf.reduce_mean, _after_channels),
    "GlobalMaxPool": _reduction(tf.reduce_max, _after_channels),
    "Softmax": _softmax,
    "BatchNormalization": _batch_normalization,
    "LayerNormalization": _layer_normalization,
    "InstanceNormalization": _instance_normalization,
    "MatMul": _matmul,
    "Gemm": _gemm,
}
