"""A layer is one kernel call. It is bound to its operands late, so that the compiler can still move them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from edgekit.compiler.views import View


@dataclass(frozen=True, eq=False)
class Array:
    """A pointer to constant numbers, or to constant structures of the given type. `role` starts its C name."""

    role: str
    values: np.ndarray | Sequence[Mapping[str, Any]]
    type: str = ""


@dataclass(frozen=True, eq=False)
class End:
    """A pointer past the last of these structures."""

    array: Array


@dataclass(frozen=True, eq=False)
class Struct:
    """A pointer to a constant structure. A field is a number, C text, a mapping, a list, None or a record from here."""

    type: str
    fields: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Macro:
    name: str
    arguments: tuple[Any, ...]


@dataclass(frozen=True)
class Kernel:
    """A function of the runtime, or a pointer to it. Each has a header to itself, so a bundle holds no other."""

    name: str

    @property
    def header(self) -> str:
        return f"runtime/kernels/{self.name.removeprefix('ek_')}.h"


@dataclass(frozen=True)
class Dots:
    """A pointer to the inner loop that a macro of the kernels defines for one depth."""

    macro: str
    depth: int

    @property
    def name(self) -> str:
        return f"{self.macro.lower()}_{self.depth}"


@dataclass(frozen=True, eq=False)
class Call:
    """A view among the arguments is a pointer to its first element. Scratch, if any, is the last argument.

    `in_order` allows the output to overlap an input: the kernel goes through the elements, or the rows along the last
    axis, in order, and has read each before it writes its result.
    """

    function: str
    arguments: tuple[Any, ...]
    scratch: int = 0
    in_order: Literal["elements", "rows"] | None = None


Bind = Callable[[Sequence[View], View], Call | None]


@dataclass(frozen=True, eq=False)
class Layer:
    """`bind` gives the call for these inputs and this output, or None if the kernel cannot address them."""

    name: str
    kind: str
    macs: int
    bind: Bind
    inputs: tuple[View, ...]
    output: View

    @cached_property
    def call(self) -> Call | None:
        return self.bind(self.inputs, self.output)

    def moved(self, source: View, target: View) -> "Layer":
        """This layer with the buffer of `source`, which is whole, lying where `target` says."""
        if all(view.buffer is not source.buffer for view in (*self.inputs, self.output)):
            return self
        places = np.empty(source.buffer.size, np.int32)
        places[source.index.ravel()] = target.index.ravel()

        def move(view: View) -> View:
            return target.at(places[view.index]) if view.buffer is source.buffer else view

        return replace(self, inputs=tuple(map(move, self.inputs)), output=move(self.output))


def suffix(dtype: np.dtype) -> str:
    """How kernel names end for this type."""
    return {1: "s8", 2: "s16", 4: "f32"}[dtype.itemsize]
