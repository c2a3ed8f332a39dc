"""The constants of a layer with weights, before they are packed for any kernel."""

from dataclasses import dataclass, replace

import numpy as np

from edgekit.compiler.ir import fixedpoint as fx
from edgekit.compiler.ir.fixedpoint import Factor
from edgekit.compiler.ir.views import round_up
from edgekit.graph.tensor import Tensor

FAST_SHIFTS = range(-22, 0)
"""The shifts of the factors that the fast requantization handles."""
MAX_SHIFT_ROUNDING_ONCE = 14
_TINY_SHIFT = -11


@dataclass(frozen=True, eq=False)
class FloatWeights:
    matrix: np.ndarray
    """[group][channel][depth]"""
    bias: np.ndarray
    """[group][channel]"""
    low: float
    """The fused activation clamps each output to the range from `low` to `high`."""
    high: float


@dataclass(frozen=True, eq=False)
class IntegerWeights:
    """An output is `clamp((sum of products + bias) * factor + zero point)`, and then a table may map it."""

    matrix: np.ndarray
    """[group][channel][depth]. The next four arrays are [group][channel]."""
    bias: np.ndarray
    """It includes the correction for the input's zero point."""
    multipliers: np.ndarray
    shifts: np.ndarray
    bounds: np.ndarray
    """The largest magnitude that each sum of products can have."""
    output: Tensor
    low: int
    high: int
    rounds_once: bool = False
    """TFLite Micro rounds once where its accumulator has 64 bits, and twice where it has 32."""
    table: np.ndarray | None = None

    @property
    def channels_in_fast_range(self) -> np.ndarray:
        limit = 2**31 if self.rounds_once else 2**30
        return (np.abs(self.bias) + self.bounds < limit) & np.isin(self.shifts, FAST_SHIFTS)

    @property
    def in_fast_range(self) -> bool:
        """Whether the sums and the shifts of all channels suit the fast requantization."""
        return bool(self.channels_in_fast_range.all())

    @property
    def needs_64_bits(self) -> bool:
        """Whether a sum of products may pass 32 bits even without its bias."""
        return bool(np.max(self.bounds) >= 2**31)

    def followed_by(self, table: np.ndarray) -> "IntegerWeights":
        """With this table applied to every int8 output."""
        return replace(self, table=table if self.table is None else table[self.table.astype(int) + 128])

    def regrouped(self, channels: int) -> "IntegerWeights":
        """Cut into groups of this many channels."""
        arrays = {name: getattr(self, name) for name in ("matrix", "bias", "multipliers", "shifts", "bounds")}
        return replace(self, **{name: array.reshape(-1, channels, *array.shape[2:]) for name, array in arrays.items()})

    def with_dead_channels_as_constants(self) -> "IntegerWeights":
        """A dead channel has tiny weights and so a huge bias, which would put its whole layer on the slow path.

        Where no input can change its output, it gets zero weights and a small bias that gives the same output.
        """
        arrays = {name: getattr(self, name).copy() for name in ("matrix", "bias", "multipliers", "shifts", "bounds")}
        eighth = Factor.of(1 / 8)
        for channel in map(tuple, np.argwhere(~self.channels_in_fast_range | (self.shifts < _TINY_SHIFT))):
            value = self._only_output(channel)
            if value is not None:
                arrays["matrix"][channel] = 0
                arrays["bounds"][channel] = 0
                arrays["bias"][channel] = 8 * value
                arrays["multipliers"][channel] = eighth.multiplier
                arrays["shifts"][channel] = eighth.shift
        return replace(self, **arrays)

    def _only_output(self, channel: tuple[int, ...]) -> int | None:
        """The channel's scaled sum, if no input changes it or brings it back from saturation."""
        bias, bound = int(self.bias[channel]), int(self.bounds[channel])
        factor = Factor(multiplier=int(self.multipliers[channel]), shift=int(self.shifts[channel]))
        extremes = (bias - bound, bias + bound)
        if self.rounds_once:
            values = [fx.scale_rounding_once(extreme, factor) for extreme in extremes]
        elif max(map(abs, extremes)) << max(factor.shift, 0) <= fx.INT32_MAX:
            values = [int(fx.scale(extreme, factor)) for extreme in extremes]
        else:
            return None
        if max(map(abs, values)) > fx.INT32_MAX - 128:
            return None
        saturated = -2 * np.iinfo(self.output.dtype).min
        least, most = np.clip(values, -saturated, saturated).tolist()
        return least if least == most else None


Weights = FloatWeights | IntegerWeights


def pad_axis(array: np.ndarray, axis: int, multiple: int) -> np.ndarray:
    """With zeros at the end of one axis, up to a multiple."""
    widths = [(0, round_up(size, multiple) - size if k == axis else 0) for k, size in enumerate(array.shape)]
    return np.pad(array, widths)
