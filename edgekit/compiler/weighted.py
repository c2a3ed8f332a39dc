"""The constants of a layer with weights: the matrix, and what turns each channel's sum into an output."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from edgekit.compiler import fixedpoint as fx
from edgekit.compiler.fixedpoint import Factor
from edgekit.compiler.layers import Array, Kernel, suffix
from edgekit.compiler.pointwise import INT8_VALUES, clamp_of, factor_for
from edgekit.compiler.support import refuse
from edgekit.compiler.views import round_up
from edgekit.graph.model import Operator
from edgekit.graph.tensor import Tensor

PLAIN_SHIFTS = range(-22, 0)
WIDE_MAX_SHIFT = 14
_TINY_SHIFT = -11
_SCHEMA_INT32 = 2


@dataclass(frozen=True, eq=False)
class Weighted:
    """`matrix` is [group][channel][depth], `bias` and `factors` [group][channel]. The bias includes the zero point.

    `reach` bounds each channel's sum without its bias. `wide` and `plain` are those of ek_finish.
    """

    matrix: np.ndarray
    bias: np.ndarray
    output: Tensor
    low: Any
    high: Any
    factors: np.ndarray | None = None
    reach: Any = 0
    wide: bool = False
    table: np.ndarray | None = None

    @property
    def plain_channels(self) -> np.ndarray:
        assert self.factors is not None
        return (np.abs(self.bias) + self.reach < 2 ** (30 + self.wide)) & np.isin(self.factors[..., 1], PLAIN_SHIFTS)

    @property
    def plain(self) -> bool:
        return self.factors is not None and bool(self.plain_channels.all())

    @property
    def deep(self) -> bool:
        """Whether a sum may pass 32 bits even without its bias."""
        return bool(np.max(self.reach) >= 2**31)

    def then(self, table: np.ndarray) -> "Weighted":
        """Followed by a table."""
        return replace(self, table=table if self.table is None else table[self.table.astype(int) + 128])

    def regrouped(self, channels: int) -> "Weighted":
        arrays = {name: getattr(self, name) for name in ("matrix", "bias", "factors", "reach")}
        return replace(self, **{name: array.reshape(-1, channels, *array.shape[2:]) for name, array in arrays.items()})

    def row_finish(self) -> dict[str, Any]:
        """The fields of ek_finish for a kernel that goes by rows."""
        assert self.factors is not None
        low = fx.wrap(self.bias)
        multipliers = self.factors[..., 0] | ((self.bias - low) >> 32 & 0xFFFF if self.wide else 0)
        channels = pad_axis(np.stack([low, multipliers, self.factors[..., 1]], axis=-1), 1, 4)
        return self._finish(channels.reshape(-1, 4, 3).transpose(0, 2, 1))

    def tile_finish(self, words: bool) -> tuple[Kernel, dict[str, Any]]:
        """The function of finish_tile.h and its fields of ek_finish. `words`: the output is whole, aligned words."""
        assert self.factors is not None
        multipliers, bits = self.factors[..., 0], -self.factors[..., 1]
        table = "" if self.table is None else "_table"
        if words and self.wide and (bits <= 16).all():
            clamp = "" if (self.low, self.high) == (-(2**15), 2**15 - 1) else "_clamp"
            name, columns = f"quick_s16{clamp}", [multipliers >> bits]
        elif words and self.output.dtype == np.int8 and self._rounds_by_multiplying(multipliers, bits):
            name, columns = f"quick_s8{table}", [multipliers, (1 << 31 - bits) + 1]
        else:
            name, columns = f"general_{suffix(self.output.dtype)}{table}{'_wide' * self.wide}", [multipliers, -bits]
        return Kernel(f"ek_finish_{name}"), self._finish(np.stack([self.bias, *columns], axis=-1))

    def _rounds_by_multiplying(self, multipliers: np.ndarray, bits: np.ndarray) -> bool:
        """t * (2 ** (31 - bits) + 1) / 2 ** 31 exceeds t / 2 ** bits by less than its resolution while t is this small.

        That need hold only until the output saturates. The quick kernel also keeps the unsaturated output in 16 bits.
        """
        largest = fx.high(np.abs(self.bias) + self.reach, multipliers) + 1
        unsaturated = (129 + abs(self.output.zero_point)) << bits
        exact = np.minimum(largest, unsaturated) < 1 << 31 - bits
        return bool((exact & (bits >= 2) & (largest >> bits < 2**14)).all())

    def _finish(self, channels: np.ndarray) -> dict[str, Any]:
        return {
            "channels": Array("channels", channels.astype(np.int32)),
            "table": None if self.table is None else Array("table", self.table.astype(np.int8)),
            "zero_point": self.output.zero_point,
            **{name: getattr(self, name) for name in ("low", "high", "wide", "plain")},
        }


def pad_axis(array: np.ndarray, axis: int, multiple: int) -> np.ndarray:
    widths = [(0, round_up(n, multiple) - n if k == axis else 0) for k, n in enumerate(array.shape)]
    return np.pad(array, widths)


def weighted(op: Operator, x: Tensor, w: Tensor, bias: Tensor | None, y: Tensor, matrix: np.ndarray) -> Weighted:
    """`matrix` is w's data as [group][channel][depth]."""
    shape = matrix.shape[:2]
    wide = _check_types(op, x, w, bias, y)
    offsets = np.zeros(shape) if bias is None or bias.data is None else bias.data.reshape(shape)
    low, high = clamp_of(op, y)
    if y.dtype.kind == "f":
        return Weighted(matrix, offsets.astype(np.float32), y, low, high)
    reals = x.scale * np.broadcast_to(w.scales, offsets.size) / y.scale
    exact = [factor_for(op, y, real, WIDE_MAX_SHIFT if wide else 30) for real in reals]
    factors = np.array([factor.short() if wide else factor for factor in exact]).reshape(*shape, 2)
    if np.abs(offsets.astype(float)).max() >= 2**46:
        raise refuse(op, y, "has a bias too large for TFLite Micro", "Check the weights")
    matrix, offsets = matrix.copy(), offsets.astype(np.int64) - x.zero_point * matrix.sum(axis=2, dtype=np.int64)
    reach = np.abs(matrix.astype(np.int16)).sum(axis=2, dtype=np.int64) * -np.iinfo(x.dtype).min
    result = Weighted(matrix, offsets, y, low, high, factors, reach, wide)
    # A dead channel, with tiny weights and so a huge bias, must not slow its layer: write its one output plainly.
    for at in map(tuple, np.argwhere(~result.plain_channels | (factors[..., 1] < _TINY_SHIFT))):
        value = _only_output(int(offsets[at]), int(reach[at]), Factor(*factors[at].tolist()), wide, y.dtype)
        if value is not None:
            matrix[at], reach[at], offsets[at], factors[at] = 0, 0, 8 * value, Factor.of(1 / 8)
    if y.dtype == np.int8 and (low, high) != (-128, 127):
        return replace(result, low=-128, high=127).then(np.clip(INT8_VALUES, low, high))
    return result


def _only_output(bias: int, reach: int, factor: Factor, wide: bool, dtype: np.dtype) -> int | None:
    """A channel's scaled sum, if no input changes it or brings it back from saturation."""
    ends = (bias - reach, bias + reach)
    if wide:
        values = [fx.scale_wide(end, factor) for end in ends]
    elif max(map(abs, ends)) << max(factor.shift, 0) <= fx.INT32_MAX:
        values = [int(fx.scale(end, factor)) for end in ends]
    else:
        return None
    if max(map(abs, values)) > fx.INT32_MAX - 128:
        return None
    first, last = np.clip(values, 2 * np.iinfo(dtype).min, -2 * np.iinfo(dtype).min).tolist()
    return first if first == last else None


def _check_types(op: Operator, x: Tensor, w: Tensor, bias: Tensor | None, y: Tensor) -> bool:
    """Returns whether TFLite Micro gives this layer a 64-bit accumulator."""
    depthwise = op.name == "DEPTHWISE_CONV_2D"
    biases = {"float32": ["float32"], "int8": ["int32"], "int16": ["int64"] if depthwise else ["int64", "int32"]}
    if w.dtype != (np.float32 if x.dtype.kind == "f" else np.int8) or (
        bias and bias.dtype.name not in biases[x.dtype.name]
    ):
        types = f"{x.dtype} inputs, {w.dtype} weights and {f'an {bias.dtype}' if bias else 'no'} bias"
        raise refuse(op, y, f"has {types}, which TFLite Micro does not combine", "Quantize the model again")
    if x.dtype.kind == "i" and (not w.scales or any(w.zero_points) or (len(w.scales) > 1 and w.axis != 3 * depthwise)):
        raise refuse(
            op, y, "needs symmetric weights, scaled by tensor or by output channel", "Quantize the model again"
        )
    narrow = bias.dtype == np.int32 if bias else op.options.get("quantized_bias_type") == _SCHEMA_INT32
    return x.dtype == np.int16 and not narrow
