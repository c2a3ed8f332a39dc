"""Builds a changed copy of a graph."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from edgekit.graph.model import ABSENT, Graph, Operator
from edgekit.graph.tensor import Tensor


class GraphEditor:
    """It starts with the graph's tensors, operators and ports. Existing tensors keep their indices."""

    def __init__(self, graph: Graph) -> None:
        self.tensors = list(graph.tensors)
        self.operators = list(graph.operators)
        self.inputs = {name: graph.inputs[name] for name in sorted(graph.inputs, key=graph.input_positions.__getitem__)}
        """By name, in the order of their positions."""
        self.outputs = {k: graph.outputs[k] for k in sorted(graph.outputs, key=graph.output_positions.__getitem__)}
        self.layer = ""
        """The user's layer that new operators and tensors belong to."""

    def rewrite(self, replacement: Callable[[Operator], bool]) -> None:
        """Go through the operators. `replacement` either adds others in place of one and gives True, or gives False."""
        before, self.operators = self.operators, []
        for op in before:
            self.layer = op.layer
            if not replacement(op):
                self.operators.append(op)

    def add_tensor(self, tensor: Tensor) -> int:
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def like(self, index: int, shape: Sequence[int] | None = None) -> int:
        """A new tensor with the type and the scale of another."""
        other = self.tensors[index]
        shape = other.shape if shape is None else tuple(shape)
        name = f"net/{self.layer}/value{len(self.tensors)}"
        return self.add_tensor(replace(other, name=name, shape=shape, data=None, initial=None, is_variable=False))

    def constant(self, values: Any, dtype: Any = np.float32) -> int:
        data = np.asarray(values, dtype)
        return self.add_tensor(
            Tensor(f"net/{self.layer}/constant{len(self.tensors)}", data.shape, data.dtype, data=data)
        )

    def add(
        self, name: str, inputs: Sequence[int], output: int, options_type: str = "", options: Mapping | None = None
    ) -> int:
        """Append an operator, and give its output."""
        self.operators.append(Operator(name, tuple(inputs), (output,), options or {}, self.layer, options_type))
        return output

    def reshape(self, source: int, output: int) -> int:
        """It keeps the stored bytes, whatever the two scales are."""
        return self.add("RESHAPE", [source, self.constant(self.tensors[output].shape, np.int32)], output)

    def drop_unused_operators(self) -> None:
        """Keep only those that an output depends on. Updating a variable counts as giving it out."""
        needed, kept = set(self.outputs.values()), []
        for op in reversed(self.operators):
            updated = [index for index in op.inputs if index != ABSENT and self.tensors[index].is_variable]
            if needed.intersection((*op.outputs, *updated)):
                needed.update(op.inputs)
                kept.append(op)
        self.operators = kept[::-1]

    def graph(self) -> Graph:
        return Graph(
            tensors=tuple(self.tensors),
            operators=tuple(self.operators),
            inputs=dict(self.inputs),
            outputs=dict(self.outputs),
            input_positions={name: position for position, name in enumerate(self.inputs)},
            output_positions={name: position for position, name in enumerate(self.outputs)},
            external_buffers=False,
        )
