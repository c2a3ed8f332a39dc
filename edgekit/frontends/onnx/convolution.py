"""ONNX's convolutions and pools, over one axis or two."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf
from scipy.linalg import block_diag

from edgekit.frontends.onnx.movement import picked
from edgekit.frontends.onnx.values import Builder, Computed, Node, Value, laid_out


@dataclass(frozen=True)
class _Windows:
    """A node's geometry for (height, width). One axis of space counts as a width."""

    strides: list[int]
    dilations: list[int]
    pads: np.ndarray
    """[axis][before, after]"""

    @classmethod
    def of(cls, node: Node, sizes: Sequence[int], kernel: Sequence[int]) -> "_Windows":
        axes = node.inputs[0].ndim - 2
        strides, dilations = ([1, *node.attributes.get(name, [1, 1])][-2:] for name in ("strides", "dilations"))
        pads = np.zeros((2, 2), int)
        pads[2 - axes :] = np.reshape(node.attributes.get("pads", [0] * 2 * axes), (2, -1)).T
        automatic = node.attributes.get("auto_pad", b"NOTSET")
        if automatic.startswith(b"SAME"):
            if node.op_type == "ConvTranspose":
                total = np.maximum((np.array(kernel) - 1) * dilations + 1 - strides, 0)
            else:
                total = np.maximum(
                    (np.array(sizes) - 1) // strides * strides + (np.array(kernel) - 1) * dilations + 1 - sizes, 0
                )
            pads = np.stack([total // 2, total - total // 2][:: 1 if automatic == b"SAME_UPPER" else -1], axis=1)
        return cls(strides, dilations, pads)


def _image(node: Node) -> Any:
    """The first input as [batch][y][x][channel]."""
    x = node.inputs[0]
    if not isinstance(x, Computed) or x.ndim not in (3, 4):
        raise node.refuse("works on a constant, or on more than two axes of space")
    tensor = laid_out(x, (0, *range(2, x.ndim), 1))
    return tensor if x.ndim == 4 else tf.expand_dims(tensor, 1)


def _result(node: Node, image: Any) -> Computed:
    return Computed(image, (0, 2, 3, 1)) if node.inputs[0].ndim == 4 else Computed(tf.squeeze(image, 1), (0, 2, 1))


def _kernel(node: Node) -> np.ndarray:
    weights = node.constant(1).astype(np.float32)
    return weights if weights.ndim == 4 else weights[:, :, None]


def _with_bias(node: Node, image: Any) -> Any:
    bias = node.constant(2)
    return image if bias is None else tf.nn.bias_add(image, bias.astype(np.float32))


def _bordered(image: Any, pads: np.ndarray, value: float = 0) -> Any:
    """A negative width crops."""
    for axis, (before, after) in enumerate(np.maximum(-pads, 0).tolist(), start=1):
        image = picked(image, axis, range(before, image.shape[axis] - after))
    widths = np.maximum(pads, 0)
    return tf.pad(image, [[0, 0], *widths.tolist(), [0, 0]], constant_values=value) if widths.any() else image


def _convolve(image: Any, kernel: np.ndarray, strides: Sequence[int], dilations: Sequence[int]) -> Any:
    """`kernel` is [output][input of its group][y][x], and the image has its border already."""
    strides, dilations = list(strides), list(dilations)
    for axis, (size, taps) in enumerate(zip(image.shape[1:3], kernel.shape[2:], strict=True)):
        if taps == 1:
            dilations[axis] = 1
        if size == (taps - 1) * dilations[axis] + 1:
            # One window covers this axis, as for a frame with its history, so its taps are simply picked.
            image = picked(image, axis + 1, range(0, size, dilations[axis]))
            dilations[axis] = 1
            strides[axis] = strides[1 - axis]
    by_tap, channels = kernel.transpose(2, 3, 1, 0), image.shape[3]
    if kernel.shape[1] == 1 and channels > 1 and strides[0] == strides[1]:
        weights = by_tap.reshape(*by_tap.shape[:2], channels, -1)
        return tf.raw_ops.DepthwiseConv2dNative(
            input=image, filter=weights, strides=[1, *strides, 1], padding="VALID", dilations=[1, *dilations, 1]
        )
    return tf.nn.conv2d(image, by_tap, strides, "VALID", dilations=dilations)


def _conv(node: Node) -> Value:
    image, kernel = _image(node), _kernel(node)
    windows = _Windows.of(node, image.shape[1:3], kernel.shape[2:])
    return _result(
        node, _with_bias(node, _convolve(_bordered(image, windows.pads), kernel, windows.strides, windows.dilations))
    )


def _conv_transpose(node: Node) -> Value:
    image, kernel, groups = _image(node), _kernel(node), node.attributes.get("group", 1)
    if "output_shape" in node.attributes:
        raise node.refuse("gives an output shape in place of its padding")
    windows = _Windows.of(node, image.shape[1:3], kernel.shape[2:])
    crops = windows.pads.copy()
    crops[:, 1] -= [0, *node.attributes.get("output_padding", [0, 0])][-2:]
    spans = (np.array(kernel.shape[2:]) - 1) * windows.dilations + 1
    by_group = kernel.reshape(groups, -1, *kernel.shape[1:])
    if windows.strides == [1, 1]:
        # It is an ordinary convolution with the kernel mirrored.
        mirrored = by_group.swapaxes(1, 2).reshape(-1, by_group.shape[1], *kernel.shape[2:])[:, :, ::-1, ::-1]
        result = _convolve(_bordered(image, spans[:, None] - 1 - crops), mirrored, [1, 1], windows.dilations)
        return _result(node, _with_bias(node, result))
    # LiteRT's has neither groups nor dilation, so zeros stand in for both.
    whole = np.zeros((*spans, groups * kernel.shape[1], kernel.shape[0]), np.float32)
    for y, x in np.ndindex(*kernel.shape[2:]):
        whole[y * windows.dilations[0], x * windows.dilations[1]] = block_diag(*by_group[..., y, x]).T
    sizes = (np.array(image.shape[1:3]) - 1) * windows.strides + spans
    result = tf.nn.conv2d_transpose(
        image, whole, (image.shape[0], *sizes.tolist(), whole.shape[2]), windows.strides, "VALID"
    )
    if (crops < 0).any():
        return _result(node, _with_bias(node, _bordered(result, -crops)))
    return _result(node, _bordered(_with_bias(node, result), -crops))


def _pool(node: Node) -> Value:
    image, kernel = _image(node), [1, *node.attributes["kernel_shape"]][-2:]
    windows, is_max = _Windows.of(node, image.shape[1:3], kernel), node.op_type == "MaxPool"
    leftover = (np.array(image.shape[1:3]) + windows.pads.sum(axis=1) - kernel) % windows.strides
    if windows.dilations != [1, 1] or (node.attributes.get("ceil_mode") and leftover.any()):
        raise node.refuse("has a dilation, or windows that hang over its edge")
    if is_max:
        # Repeating the edge leaves each maximum as it is, and needs no value that could widen the range.
        for axis, width in enumerate(windows.pads, start=1):
            image = picked(image, axis, np.pad(np.arange(image.shape[axis]), width, "edge").tolist())
        return _result(node, tf.nn.max_pool2d(image, kernel, windows.strides, "VALID"))
    result = tf.nn.avg_pool2d(_bordered(image, windows.pads), kernel, windows.strides, "VALID")
    if windows.pads.any() and not node.attributes.get("count_include_pad"):
        inside = np.pad(np.ones(image.shape[1:3], np.float32), windows.pads)
        shares = np.lib.stride_tricks.sliding_window_view(inside, kernel).mean(axis=(2, 3))
        result = result * (1 / shares[:: windows.strides[0], :: windows.strides[1], None])
    return _result(node, result)


BUILDERS: dict[str, Builder] = {"Conv": _conv, "ConvTranspose": _conv_transpose, "MaxPool": _pool, "AveragePool": _pool}
