"""The two ways in which element-wise kernels walk their operands."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from edgekit.compiler.ir.layers import Argument, Call, Extension, Generated
from edgekit.compiler.ir.records import Array, Float32, Int32, Pointer, Record
from edgekit.compiler.ir.views import View, loops
from edgekit.compiler.kernels.assembly import formula
from edgekit.compiler.kernels.assembly.formula import Formulas, Walk


@dataclass(frozen=True, eq=False)
class Contiguous:
    """Binds a kernel whose last two arguments are a contiguous input and a contiguous output."""

    function: str
    arguments: tuple[Argument, ...]
    in_place: bool = True
    generate: Callable[[View, View, Extension], Generated | None] | None = None
    """Gives the generated kernel for an input and an output."""

    def __call__(self, inputs: Sequence[View], output: View) -> Call | None:
        if not (inputs[0].is_contiguous() and output.is_contiguous()):
            return None
        arguments = (*self.arguments, inputs[0], output)
        generate = self.generate and partial(self.generate, inputs[0], output)
        return Call(self.function, arguments, in_order="elements" if self.in_place else None, generate=generate)


def from_formulas(formulas: Formulas) -> Callable[[View, View, Extension], Generated | None]:
    """The `generate` of a `Contiguous` that applies a formula to each element."""
    return lambda _, output, extension: formula.generate(formulas, Walk(1, output.index.size, (0, 0)), extension)


@dataclass(frozen=True, eq=False)
class Lookup:
    """Binds the kernel that replaces each int8 value x with `table[x + 128]`."""

    table: np.ndarray

    def __call__(self, inputs: Sequence[View], output: View) -> Call | None:
        return Contiguous("ek_table", (Array("table", self.table.astype(np.int8)), output.index.size))(inputs, output)


class Lines(Record, c_type="ek_lines"):
    lines: Int32
    count: Int32
    a_step: Int32
    b_step: Int32
    out_step: Int32


@dataclass(frozen=True, eq=False)
class ByLines:
    """Binds a kernel of two inputs, which it walks in evenly spaced lines of contiguous elements."""

    function: str
    layer_for: Callable[[Pointer[Lines]], Record]
    """Gives the kernel's record once its lines are known."""
    formulas: Formulas | None = None

    def __call__(self, inputs: Sequence[View], output: View) -> Call | None:
        nest = loops(*inputs, output)
        if not nest or len(nest) > 2 or set(nest[0][1:]) != {output.itemsize}:
            return None
        lines, a_step, b_step, out_step = nest[1] if len(nest) == 2 else (1, 0, 0, 0)
        shape = Lines(lines=lines, count=nest[0][0], a_step=a_step, b_step=b_step, out_step=out_step)
        layer = self.layer_for(Pointer(shape, "shape"))
        walk = Walk(lines, shape.count, (a_step, b_step, out_step))
        generate = self.formulas and partial(formula.generate, self.formulas, walk)
        return Call(self.function, (Pointer(layer), *inputs, output), in_order="elements", generate=generate)


class FloatArithmeticLayer(Record, c_type="ek_binary_layer_f32"):
    shape: Pointer[Lines]
    sign: Float32
    low: Float32
    high: Float32


def float_arithmetic(sign: int, low: float, high: float) -> ByLines:
    """Binds `a + sign * b` in float32, or `a * b` if the sign is 0. The result is clamped."""
    return ByLines(
        "ek_binary_f32", lambda shape: FloatArithmeticLayer(shape=shape, sign=float(sign), low=low, high=high)
    )
