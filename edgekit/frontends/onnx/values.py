"""The values that flow between ONNX nodes while the Keras model is built.

ONNX puts channels first, and LiteRT last. A transpose is therefore only noted, and is carried out when a node needs
another order of axes. Between two convolutions, none is left.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from edgekit.errors import InputError


@dataclass(frozen=True)
class Computed:
    """A value that depends on the input. Axis k of `tensor` is axis `order[k]` of the ONNX value."""

    tensor: Any
    order: tuple[int, ...]

    @classmethod
    def of(cls, tensor: Any) -> "Computed":
        return cls(tensor, tuple(range(len(tensor.shape))))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.tensor.shape[self.order.index(axis)] for axis in range(self.ndim))

    @property
    def ndim(self) -> int:
        return len(self.order)

    def position(self, axis: int) -> int:
        """Where an axis of the ONNX value is in `tensor`."""
        return self.order.index(axis % self.ndim)


Value = Computed | np.ndarray


def laid_out(value: Value, order: Sequence[int] | None = None) -> Any:
    """The value with its axes in this order, by default ONNX's own. It gains leading axes if it has too few."""
    order = list(range(value.ndim) if order is None else order)
    missing = len(order) - value.ndim
    if isinstance(value, np.ndarray):
        return value.reshape((1,) * missing + value.shape).transpose(order).astype(np.float32)
    own = [*range(missing), *(axis + missing for axis in value.order)]
    sizes = (1,) * missing + value.shape
    shape = [sizes[axis] for axis in order]
    if [axis for axis in own if sizes[axis] > 1] == [axis for axis in order if sizes[axis] > 1]:
        return value.tensor if list(value.tensor.shape) == shape else tf.reshape(value.tensor, shape)
    return tf.transpose(tf.reshape(value.tensor, [sizes[axis] for axis in own]), [own.index(axis) for axis in order])


@dataclass(frozen=True)
class Node:
    name: str
    op_type: str
    inputs: Sequence[Any]
    """Each is a `Value`, or None for an optional one that is absent."""
    attributes: Mapping[str, Any]
    outputs: int
    opset: int

    def refuse(self, cause: str, remedy: str = "Replace that layer, and export the model again") -> InputError:
        return InputError(f"Node {self.name!r} ({self.op_type}) {cause}. {remedy}.")

    def optional(self, position: int) -> Any:
        return self.inputs[position] if position < len(self.inputs) else None

    def constant(self, position: int, default: Any = None) -> Any:
        value = self.optional(position)
        if isinstance(value, Computed):
            raise self.refuse("needs its weights, axes and sizes to be constants", "Use --pin, or replace that layer")
        return default if value is None else value

    def setting(self, attribute: str, position: int, default: Any = None) -> Any:
        """A list or a number that older versions of ONNX give as an attribute, and newer ones as an input."""
        value = self.attributes.get(attribute, self.constant(position))
        return default if value is None else np.asarray(value).tolist()


Builder = Callable[[Node], Value | Sequence[Value]]
