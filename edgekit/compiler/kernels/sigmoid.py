"""The kernels of the logistic function, tanh and SiLU in int16."""

from functools import partial

from edgekit.compiler.ir.fixedpoint import Factor
from edgekit.compiler.ir.records import Array, Int32, Record
from edgekit.compiler.kernels.assembly import arithmetic
from edgekit.compiler.kernels.assembly.formula import Formulas


class SigmoidLayer(Record, c_type="ek_sigmoid_layer"):
    curve: Array
    count: Int32
    multiplier: Int32
    shift: Int32
    factor: Factor

    def formulas(self, name: str) -> Formulas:
        """`name` is logistic, tanh or silu."""
        gain = self.multiplier, self.shift
        return partial(arithmetic.sigmoid, name=name, curve=self.curve, gain=gain, factor=self.factor)
