"""The operators of a .tflite in real arithmetic, on many frames at once and differentiable.

Every value has one more leading axis than its tensor, for the frames; a constant's has length 1.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from edgekit.compiler.support import WEIGHTED
from edgekit.graph.model import Graph, Operator

Value = Any
_FUSED: dict[int, Callable[[Value], Value]] = {
    0: tf.identity,
    1: tf.nn.relu,
    2: lambda x: tf.clip_by_value(x, -1, 1),
    3: tf.nn.relu6,
}
_UNARY: dict[str, Callable[[Value], Value]] = {
    "LOGISTIC": tf.sigmoid,
    "TANH": tf.tanh,
    "RELU": tf.nn.relu,
    "RELU6": tf.nn.relu6,
    "HARD_SWISH": lambda x: x * tf.nn.relu6(x + 3) / 6,
    "QUANTIZE": tf.identity,
}
_BINARY = {"ADD": tf.add, "SUB": tf.subtract, "MUL": tf.multiply}


def constants(graph: Graph) -> dict[int, Value]:
    return {index: tensor.real_data()[None] for index, tensor in enumerate(graph.tensors) if tensor.data is not None}


def evaluate(graph: Graph, inputs: Mapping[str, Value]) -> dict[int, Value]:
    """The value of every tensor."""
    values = constants(graph) | {graph.inputs[name]: value for name, value in inputs.items()}
    for op in graph.operators:
        values.update(zip(op.outputs, apply(graph, op, values), strict=True))
    return values


def apply(graph: Graph, op: Operator, values: Mapping[int, Value]) -> list[Value]:
    """The operator's outputs."""
    shapes = [graph.tensors[index].shape for index in op.outputs]
    results = _compute(op, [values[index] for index in op.inputs if index >= 0], shapes)
    activation = _FUSED[op.options.get("fused_activation_function", 0)]
    parts = results if isinstance(results, list) else [results]
    return [activation(tf.reshape(part, (-1, *shape))) for part, shape in zip(parts, shapes, strict=True)]


def patches(op: Operator, x: Value, weights_shape: Sequence[int]) -> Value:
    """What each output position of a convolution or dense layer reads, as (rows, taps, channels)."""
    if op.name == "FULLY_CONNECTED":
        return tf.reshape(x, (-1, 1, weights_shape[-1]))
    size, (strides, dilations, padding) = weights_shape[1:3], _geometry(op)
    windows = tf.image.extract_patches(_images(x), [1, *size, 1], strides, [1, *dilations, 1], padding)
    return tf.reshape(windows, (-1, size[0] * size[1], x.shape[-1]))


def _images(x: Value) -> Value:
    return tf.reshape(x, (-1, *x.shape[2:]))


def _geometry(op: Operator) -> tuple[list[int], list[int], str]:
    options = op.options
    dilations = [options.get("dilation_h_factor", 1), options.get("dilation_w_factor", 1)]
    return [1, options["stride_h"], options["stride_w"], 1], dilations, ("SAME", "VALID")[options["padding"]]


def _axis(axis: Any) -> Any:
    return np.where(np.asarray(axis) < 0, axis, np.asarray(axis) + 1).tolist()


def _aligned(operands: Sequence[Value]) -> list[Value]:
    """The operands at equal rank, with the frames still first."""
    rank = max(len(x.shape) for x in operands)
    return [tf.reshape(x, (x.shape[0], *[1] * (rank - len(x.shape)), *x.shape[1:])) for x in operands]


def _all_frames(operands: Sequence[Value]) -> list[Value]:
    frames = max(x.shape[0] for x in operands)
    return [tf.broadcast_to(x, (frames, *x.shape[1:])) for x in operands]


def _weighted(op: Operator, x: Value, weights: Value) -> Value:
    if op.name == "FULLY_CONNECTED":
        return tf.matmul(tf.reshape(x, (-1, weights.shape[1])), weights, transpose_b=True)
    strides, dilations, padding = _geometry(op)
    if op.name == "CONV_2D":
        return tf.nn.convolution(_images(x), tf.transpose(weights, (1, 2, 3, 0)), strides, padding, None, dilations)
    # TensorFlow's depthwise convolution wants equal strides, so the taps are gathered instead.
    taps = patches(op, x, weights.shape)
    kernel = tf.reshape(weights, (*taps.shape[1:], -1))
    return tf.reshape(tf.einsum("rtc,tcm->rcm", taps, kernel), (-1, weights.shape[-1]))


def _compute(op: Operator, inputs: list[Value], shapes: list[tuple[int, ...]]) -> Value:
    x, options = inputs[0], op.options
    match op.name:
        case name if name in _UNARY:
            return _UNARY[name](x)
        case name if name in _BINARY:
            return _BINARY[name](*_aligned(inputs))
        case name if name in WEIGHTED:
            return _weighted(op, x, inputs[1][0]) + (inputs[2][0] if len(inputs) > 2 else 0)
        case "BATCH_MATMUL":
            return tf.matmul(*_aligned(inputs), options["adj_x"], options["adj_y"])
        case "SOFTMAX":
            return tf.nn.softmax(x * options["beta"])
        case "LEAKY_RELU":
            return tf.nn.leaky_relu(x, options["alpha"])
        case "AVERAGE_POOL_2D" | "MAX_POOL_2D":
            strides, _, padding = _geometry(op)
            pool = tf.nn.max_pool2d if op.name == "MAX_POOL_2D" else tf.nn.avg_pool2d
            return pool(_images(x), (options["filter_height"], options["filter_width"]), strides, padding)
        case "MEAN" | "REDUCE_MAX":
            return (tf.reduce_mean if op.name == "MEAN" else tf.reduce_max)(x, _axis(inputs[1][0]))
        case "RESHAPE" | "SQUEEZE" | "EXPAND_DIMS":
            return x
        case "TRANSPOSE":
            return tf.transpose(x, [0, *(inputs[1][0] + 1)])
        case "CONCATENATION" | "PACK":
            return (tf.stack if op.name == "PACK" else tf.concat)(_all_frames(inputs), _axis(options["axis"]))
        case "UNPACK":
            return tf.unstack(x, axis=_axis(options["axis"]))
        case "SPLIT" | "SPLIT_V":
            source, axis = (inputs[1], inputs[0]) if op.name == "SPLIT" else (x, inputs[2])
            return tf.split(source, [shape[axis.item()] for shape in shapes], _axis(axis.item()))
        case "PAD":
            return tf.pad(x, [[0, 0], *inputs[1][0].tolist()])
        case "SLICE":
            return tf.slice(x, [0, *inputs[1][0]], [-1, *shapes[0]])
        case "STRIDED_SLICE":
            begin, end, step = (part[0].tolist() for part in inputs[1:])
            masks = {key: value << 1 for key, value in options.items() if key.endswith("_mask")}
            return tf.strided_slice(x, [0, *begin], [x.shape[0], *end], [1, *step], **masks)
    raise AssertionError(f"{op.name} passed the compiler's check of operators, but has no rule here")
