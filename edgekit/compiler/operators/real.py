"""Helpers for evaluating operators in real arithmetic, on many frames at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edgekit.common.lazy import LazyModule
from edgekit.compiler.operators.rule import Value
from edgekit.graph.model import Operator

tf = LazyModule("tensorflow")
"""Only quantization evaluates operators. Compiling never loads TensorFlow."""


def past_frames(axis: Any) -> Any:
    """An axis of a tensor, or several, as the axes of its value."""
    return np.where(np.asarray(axis) < 0, axis, np.asarray(axis) + 1).tolist()


def at_equal_rank(operands: Sequence[Value]) -> list[Value]:
    """The operands with axes of size one added after the frames, so that they broadcast as their tensors do."""
    rank = max(len(x.shape) for x in operands)
    return [tf.reshape(x, (x.shape[0], *[1] * (rank - len(x.shape)), *x.shape[1:])) for x in operands]


def for_every_frame(operands: Sequence[Value]) -> list[Value]:
    """The operands with each constant repeated for every frame."""
    frames = max(x.shape[0] for x in operands)
    return [tf.broadcast_to(x, (frames, *x.shape[1:])) for x in operands]


def as_images(x: Value) -> Value:
    """With the frames and the batch on one axis."""
    return tf.reshape(x, (-1, *x.shape[2:]))


def window_geometry(op: Operator) -> tuple[list[int], list[int], str]:
    """The strides, the dilations and the padding, as TensorFlow takes them."""
    options = op.options
    dilations = [options.get("dilation_h_factor", 1), options.get("dilation_w_factor", 1)]
    return [1, options["stride_h"], options["stride_w"], 1], dilations, ("SAME", "VALID")[options["padding"]]
