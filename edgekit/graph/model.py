"""The records of a .tflite's operators and of its graph."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

from edgekit.graph.states import signals, state_pairs
from edgekit.graph.tensor import Tensor

ABSENT = -1
"""The index of an optional input that an operator does not have."""


class Activation(IntEnum):
    """The clamps that an operator may apply to its output, as the schema numbers them."""

    NONE = 0
    RELU = 1
    RELU_N1_TO_1 = 2
    RELU6 = 3

    @property
    def limits(self) -> tuple[float, float]:
        return [(-math.inf, math.inf), (0, math.inf), (-1, 1), (0, 6)][self]


@dataclass(frozen=True, eq=False)
class Operator:
    """One node of a graph. Its inputs and outputs are indices into the graph's tensors."""

    name: str
    """The name of the builtin operator, such as CONV_2D."""
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    options: Mapping[str, Any]
    """They have the names of LiteRT's schema, such as stride_w."""
    layer: str = ""
    """The name of the user's layer that it belongs to."""
    options_type: str = ""
    """The schema's table of its options, such as Conv2DOptions. This and the rest serve only to write it back."""
    version: int = 1
    intermediates: tuple[int, ...] = ()

    @property
    def fused_activation(self) -> int:
        """An `Activation`, in a file that can be compiled."""
        return self.options.get("fused_activation_function", Activation.NONE)


@dataclass(frozen=True, eq=False)
class Graph:
    """The one subgraph of a file. The four mappings go by the names in the file's signature."""

    tensors: tuple[Tensor, ...]
    operators: tuple[Operator, ...]
    inputs: Mapping[str, int]
    """For each input, the index of its tensor."""
    outputs: Mapping[str, int]
    input_positions: Mapping[str, int]
    """For each input, its place in an interpreter's list of inputs."""
    output_positions: Mapping[str, int]
    external_buffers: bool
    """Whether some constants lie after the flatbuffer and not in it."""

    @property
    def state_pairs(self) -> list[tuple[str, str]]:
        """The name of each state's input and output, in numeric order."""
        return state_pairs(self.inputs, self.outputs)

    @property
    def input_tensors(self) -> dict[str, Tensor]:
        """The signals in name order, and then the states."""
        names = signals(self.inputs) + [name for name, _ in self.state_pairs]
        return {name: self._end(name, self.inputs[name], self.input_positions[name]) for name in names}

    @property
    def output_tensors(self) -> dict[str, Tensor]:
        """The signals in name order, and then the states."""
        names = signals(self.outputs) + [name for _, name in self.state_pairs]
        return {name: self._end(name, self.outputs[name], self.output_positions[name]) for name in names}

    def _end(self, name: str, index: int, position: int) -> Tensor:
        return replace(self.tensors[index], name=name, position=position)
