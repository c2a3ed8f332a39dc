"""Collects the layers of a graph, and knows where each tensor lies."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgekit.compiler.layers import Array, Bind, Call, Layer, Struct
from edgekit.compiler.views import Buffer, View, constant, loops
from edgekit.graph.model import Graph, Operator
from edgekit.graph.tensor import Tensor


@dataclass(frozen=True)
class Joined:
    """A concatenation that is not yet in one buffer. A convolution reads it as it is."""

    parts: tuple[View, ...]
    axis: int


def bind_copy(inputs: Sequence[View], output: View) -> Call | None:
    nest = loops(inputs[0], output)
    if nest is None:
        return None
    fields = [dict(zip(("count", "from_step", "to_step"), loop, strict=True)) for loop in nest]
    fields += [{"count": 1}] * (len(fields) == 1)
    layer = {"loops": Array("loops", fields, "ek_loop"), "depth": len(fields), "size": output.itemsize}
    return Call("ek_copy", (Struct("ek_copy_layer", layer), inputs[0], output))


class Builder:
    """`name` is given to the layers that are added next."""

    def __init__(self, graph: Graph) -> None:
        self.tensors = graph.tensors
        self.values: dict[int, View | Joined] = {}
        self.layers: list[Layer] = []
        self.name = ""

    def operands(self, op: Operator, count: int) -> list[Tensor]:
        """The first inputs, then the output."""
        return [self.tensors[index] for index in (*op.inputs[:count], op.outputs[0])]

    def view(self, index: int) -> View:
        """A tensor in one buffer."""
        tensor = self.tensors[index]
        if index not in self.values and tensor.data is not None:
            self.values[index] = constant(tensor.data)
        value = self.values[index]
        if isinstance(value, View):
            return value
        whole = self.result(index)
        for part, place in zip(value.parts, places(value, whole), strict=True):
            self.copy(part, place)
        return whole

    def strided(self, index: int) -> View:
        """A tensor with one step for each axis. Nested loops can walk any slice, transpose or broadcast of it."""
        view = self.view(index)
        if view.steps() is None:
            view = self.values[index] = self.contiguous(view)
        return view

    def result(self, index: int) -> View:
        """A new buffer for a tensor."""
        tensor = self.tensors[index]
        view = self.values[index] = fresh(tensor.dtype, tensor.shape)
        return view

    def contiguous(self, view: View) -> View:
        if view.is_contiguous():
            return view
        if view.buffer.data is not None:
            return constant(view.buffer.data[view.index])
        return self.copied(view)

    def copied(self, view: View) -> View:
        copy = fresh(view.buffer.dtype, view.shape)
        self.copy(view, copy)
        return copy

    def copy(self, source: View, target: View) -> None:
        self.add("copy", bind_copy, [source], target)

    def fill(self, target: View, byte: int) -> None:
        """Set every byte of a box-shaped region."""
        if not target.index.size:
            return

        def bind(_: Sequence[View], output: View) -> Call | None:
            nest = loops(output) or []
            run = nest.pop(0)[0] if nest and nest[0][1] == output.itemsize else 1
            if len(nest) > 1 or run * (nest[0][0] if nest else 1) != output.index.size:
                return None
            return Call("ek_fill", (byte, run * output.itemsize, *(nest[0] if nest else (1, 0)), output))

        if not self.attempt("pad", bind, [], target):
            for part in target.index:
                self.fill(target.at(part), byte)

    def attempt(self, kind: str, bind: Bind, inputs: Sequence[View], output: View, macs: int = 0) -> bool:
        """Add a layer if its kernel can address these operands."""
        layer = Layer(self.name, kind, macs, bind, tuple(inputs), output)
        if layer.call:
            self.layers.append(layer)
        return layer.call is not None

    def add(self, kind: str, bind: Bind, inputs: Sequence[View], output: View, macs: int = 0) -> None:
        """Add a layer, after copying the inputs that its kernel cannot address, the last first."""
        inputs = list(inputs)
        pending = list(range(len(inputs)))
        while not self.attempt(kind, bind, inputs, output, macs):
            position = pending.pop()
            inputs[position] = self.contiguous(inputs[position])


def fresh(dtype: np.dtype, shape: Sequence[int]) -> View:
    return Buffer("arena", dtype, int(np.prod(shape))).view(shape)


def places(joined: Joined, whole: View) -> list[View]:
    """Where each part goes in the whole."""
    cuts = np.cumsum([part.shape[joined.axis] for part in joined.parts])[:-1]
    return [whole.at(index) for index in np.split(whole.index, cuts, joined.axis)]
