"""Collects the layers that operators are lowered to, and knows where each tensor lies."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgekit.compiler.ir.layers import Bind, Layer, shape_text
from edgekit.compiler.ir.views import View, constant, new_buffer
from edgekit.compiler.kernels.copy import Fill, bind_copy
from edgekit.graph.model import Graph, Operator
from edgekit.graph.tensor import Tensor


@dataclass(frozen=True)
class Joined:
    """A concatenation that is not yet in one buffer. A convolution can read it as it is."""

    parts: tuple[View, ...]
    axis: int

    @classmethod
    def of(cls, value: "View | Joined") -> "Joined":
        return value if isinstance(value, Joined) else cls((value,), 0)

    @property
    def shape(self) -> tuple[int, ...]:
        shape = list(self.parts[0].shape)
        shape[self.axis] = sum(part.shape[self.axis] for part in self.parts)
        return tuple(shape)


class Builder:
    def __init__(self, graph: Graph) -> None:
        self.tensors = graph.tensors
        self.values: dict[int, View | Joined] = {}
        """Where each tensor lies, by its index."""
        self.layers: list[Layer] = []
        self.name = ""
        """It is given to the layers that are added next, and so is `shapes`."""
        self.shapes = ""

    def operands(self, op: Operator, count: int) -> list[Tensor]:
        """The operator's first `count` inputs, and then its output."""
        return [self.tensors[index] for index in (*op.inputs[:count], op.outputs[0])]

    def view(self, index: int) -> View:
        """The tensor in one buffer. A concatenation is copied together first."""
        tensor = self.tensors[index]
        if index not in self.values and tensor.data is not None:
            self.values[index] = constant(tensor.data)
        value = self.values[index]
        if isinstance(value, View):
            return value
        whole = self.result(index)
        self._copy_parts(value, whole)
        return whole

    def view_or_parts(self, index: int) -> View | Joined:
        return self.values.get(index) or self.view(index)

    def strided(self, index: int) -> View:
        """The tensor with one stride for each axis. Nested loops can walk any slice, transpose or broadcast of it."""
        view = self.view(index)
        if view.steps() is None:
            view = self.values[index] = self.contiguous(view)
        return view

    def result(self, index: int) -> View:
        """A new buffer for the tensor."""
        tensor = self.tensors[index]
        view = self.values[index] = new_buffer(tensor.dtype, tensor.shape)
        return view

    def contiguous(self, view: View) -> View:
        """The same values, one after another. They are copied only if they do not lie that way."""
        if view.is_contiguous():
            return view
        if view.buffer.data is not None:
            return constant(view.buffer.data[view.index])
        return self.copied(view)

    def copied(self, view: View) -> View:
        copy = new_buffer(view.buffer.dtype, view.shape)
        self.copy(view, copy)
        return copy

    def copy(self, source: View, target: View) -> None:
        self.add("copy", bind_copy, [source], target)

    def padded(self, value: View | Joined, widths: Sequence[Sequence[int]], byte: int) -> View:
        """A copy inside a border of this byte. A later pass drops the copy if the value can be computed in place."""
        joined = Joined.of(value)
        shape = [size + sum(width) for size, width in zip(joined.shape, widths, strict=True)]
        padded = new_buffer(joined.parts[0].buffer.dtype, shape)
        inside, borders = padded.index, []
        for axis, (size, (before, _)) in enumerate(zip(joined.shape, widths, strict=True)):
            first, inside, last = np.split(inside, [before, before + size], axis)
            borders += [np.concatenate([first, last], axis)] if first.shape == last.shape else [first, last]
        self._copy_parts(joined, padded.at(inside))
        for border in borders:
            self._fill(padded.at(border), byte)
        return padded

    def layer(self, kind: str, bind: Bind, inputs: Sequence[View], output: View, macs: int = 0) -> Layer:
        """A layer that is not yet added."""
        only_moves_bytes = bind is bind_copy or isinstance(bind, Fill)
        shapes = shape_text(output.shape) if only_moves_bytes else self.shapes
        return Layer(self.name, kind, shapes, macs, bind, tuple(inputs), output)

    def try_to_add(self, layers: Sequence[Layer]) -> bool:
        """Add these layers if their kernels can address all of their operands."""
        all_bind = all(layer.call for layer in layers)
        if all_bind:
            self.layers += layers
        return all_bind

    def add(self, kind: str, bind: Bind, inputs: Sequence[View], output: View, macs: int = 0) -> None:
        """Add a layer. Until its kernel can address its inputs, they are made contiguous, the last one first."""
        inputs = list(inputs)
        pending = list(range(len(inputs)))
        while not self.try_to_add([self.layer(kind, bind, inputs, output, macs)]):
            position = pending.pop()
            inputs[position] = self.contiguous(inputs[position])

    def _copy_parts(self, joined: Joined, whole: View) -> None:
        cuts = np.cumsum([part.shape[joined.axis] for part in joined.parts])[:-1]
        for part, place in zip(joined.parts, np.split(whole.index, cuts, joined.axis), strict=True):
            self.copy(part, whole.at(place))

    def _fill(self, target: View, byte: int) -> None:
        if target.index.size and not self.try_to_add([self.layer("pad", Fill(byte), [], target)]):
            for part in target.index:
                self._fill(target.at(part), byte)
