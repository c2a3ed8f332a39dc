"""The kernel that takes the largest value or the average of each window. Reductions use it too."""

from edgekit.compiler.ir.fixedpoint import Factor
from edgekit.compiler.ir.records import Float32, Int32, Int32OrMacro, Macro, Record
from edgekit.compiler.kernels.windows import Axis

MAX, AVERAGE, MEAN = Macro("EK_POOL_MAX"), Macro("EK_POOL_AVERAGE"), Macro("EK_POOL_MEAN")
SUM = Macro("EK_POOL_SUM")
"""For float32 only. An integer sum is a mean with another factor."""


class PoolAxis(Record, c_type="ek_pool_axis"):
    size: Int32
    outputs: Int32
    window: Int32
    stride: Int32
    padding: Int32

    @classmethod
    def of(cls, axis: Axis) -> "PoolAxis":
        padding = axis.padding[0]
        return cls(size=axis.size, outputs=axis.outputs, window=axis.window, stride=axis.stride, padding=padding)


class PoolLayer(Record, c_type="ek_pool_layer"):
    y: PoolAxis
    x: PoolAxis
    batches: Int32
    channels: Int32
    mode: Int32OrMacro
    factor: Factor
    offset: Int32
    zero_point: Int32
    low: Float32
    high: Float32
