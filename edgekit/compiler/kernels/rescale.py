"""The kernel that changes the scale of integers. ReLUs and products with a number are special cases of it."""

from functools import partial

import numpy as np

from edgekit.compiler.ir import fixedpoint as fx
from edgekit.compiler.ir.fixedpoint import Factor
from edgekit.compiler.ir.records import Int8, Int16, Int32, Pointer, Record
from edgekit.compiler.kernels.assembly import arithmetic
from edgekit.compiler.kernels.elementwise import Contiguous, from_formulas
from edgekit.graph.tensor import Tensor


class RescaleLayer(Record, c_type="ek_rescale_layer"):
    factor: Factor
    negative: Factor
    count: Int32
    gain: Int32
    input_zero_point: Int16
    zero_point: Int16
    low: Int16
    high: Int16
    negative_sign: Int8
    input_size: Int8
    size: Int8

    @classmethod
    def of(
        cls,
        x: Tensor,
        y: Tensor,
        factor: Factor,
        clamp: tuple[int, int],
        negative: tuple[int, Factor] | None = None,
        gain: int = 1,
    ) -> "RescaleLayer":
        """`negative` is the sign and the factor for values below the zero point, if they differ from the rest."""
        negative_sign, negative_factor = negative or (1, factor)
        return cls(
            factor=factor,
            negative=negative_factor,
            count=y.size,
            gain=gain,
            input_zero_point=x.zero_point,
            zero_point=y.zero_point,
            low=clamp[0],
            high=clamp[1],
            negative_sign=negative_sign,
            input_size=x.dtype.itemsize,
            size=y.dtype.itemsize,
        )

    @property
    def is_linear(self) -> bool:
        """Whether it goes from int16 to int16 with one factor and no zero points."""
        is_int16 = (self.input_size, self.size, self.input_zero_point, self.zero_point) == (2, 2, 0, 0)
        return is_int16 and (self.negative_sign, self.negative) == (1, self.factor)

    @property
    def changes_nothing(self) -> bool:
        clamps = (self.low, self.high) != (-32768, 32767)
        return self.is_linear and (self.factor, self.gain) == (Factor.of(1), 1) and not clamps

    def apply(self, values: np.ndarray) -> np.ndarray:
        """What the kernel gives for these stored values."""
        x = values - self.input_zero_point
        below = self.negative_sign * fx.scale(x * self.gain, self.negative)
        scaled = np.where(x < 0, below, fx.scale(x * self.gain, self.factor))
        return np.clip(fx.wrap(scaled + self.zero_point), self.low, self.high)

    def bind(self) -> Contiguous:
        formulas = partial(arithmetic.rescale, gain=self.gain, factor=self.factor, clamp=(self.low, self.high))
        return Contiguous("ek_rescale", (Pointer(self),), generate=from_formulas(formulas) if self.is_linear else None)
