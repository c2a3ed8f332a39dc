"""A layer is one kernel call. It is bound to its operands late, so that later passes can still move them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from edgekit.compiler.ir.records import Array, Pointer
from edgekit.compiler.ir.views import View

Argument = int | float | Array | Pointer | View
"""A view is passed as a pointer to its first element."""

Extension = Literal["EK_HELIUM", "EK_DSP"]
"""The instruction sets that get generated kernels. Each goes by the macro that selects it in C."""
EXTENSIONS: tuple[Extension, ...] = ("EK_HELIUM", "EK_DSP")


@dataclass(frozen=True)
class Assembly:
    """A function that is generated for one shape of layer and one instruction set."""

    name: str
    summary: str
    parameters: tuple[str, ...]
    lines: tuple[str, ...]

    @cached_property
    def indented_lines(self) -> list[str]:
        """The instructions are indented. Labels, and the lines that name registers, are not."""
        return [line if line.endswith(":") or "req " in line else f"    {line}" for line in self.lines]

    @property
    def instruction_count(self) -> int:
        return sum(line.startswith(" ") for line in self.indented_lines)


@dataclass(frozen=True, eq=False)
class Generated:
    """The function takes any packed constants, its tables, the views of the portable call, and then any scratch."""

    function: Assembly
    packed: np.ndarray | None = None
    tables: tuple[Array, ...] = ()
    """Constants that it shares with other layers."""


@dataclass(frozen=True, eq=False)
class Call:
    """The call of a portable kernel."""

    function: str
    arguments: tuple[Argument, ...]
    scratch: int = 0
    """Bytes of working memory. If there are any, a pointer to them is the last argument."""
    in_order: Literal["elements", "rows"] | None = None
    """It allows the output to overlap an input.

    The kernel goes through the elements, or through the rows along the last axis, in order.
    It has read each one before it writes the result for it.
    """
    generate: Callable[[Extension], Generated | None] | None = None
    """Gives the kernel that replaces the portable one, if there is one. It keeps to the same scratch and order."""


Bind = Callable[[Sequence[View], View], Call | None]
"""Gives the call for these inputs and this output, or None if the kernel cannot address them."""


@dataclass(frozen=True, eq=False)
class Layer:
    name: str
    """The model's layer that it belongs to."""
    kind: str
    """What it does, such as conv or copy."""
    shapes: str
    """The shapes of the operands and of the result, for a reader."""
    macs: int
    bind: Bind
    inputs: tuple[View, ...]
    output: View

    @cached_property
    def call(self) -> Call | None:
        return self.bind(self.inputs, self.output)

    def moved(self, source: View, target: View) -> "Layer":
        """This layer after each element of `source` has moved to its place in `target`.

        `source` must cover its whole buffer.
        """
        if all(view.buffer is not source.buffer for view in (*self.inputs, self.output)):
            return self
        places = np.empty(source.buffer.size, np.int32)
        places[source.index.ravel()] = target.index.ravel()

        def move(view: View) -> View:
            return target.at(places[view.index]) if view.buffer is source.buffer else view

        return replace(self, inputs=tuple(map(move, self.inputs)), output=move(self.output))


def type_suffix(dtype: np.dtype) -> str:
    """How the names of kernels end for this type."""
    return {1: "s8", 2: "s16", 4: "f32"}[dtype.itemsize]


def shape_text(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape)) or "scalar"
