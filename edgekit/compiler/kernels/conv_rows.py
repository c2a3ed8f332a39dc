"""The convolutions that compute one output position at a time. A dense layer on one vector is such a layer."""

from edgekit.compiler.ir.layers import Call, type_suffix
from edgekit.compiler.ir.records import Array, Float32, Int32, Pointer, Record
from edgekit.compiler.kernels.requantize import Requantization, row_parameters
from edgekit.compiler.kernels.segments import ConvOperands, Rows, Segment, placed_in_turn
from edgekit.compiler.kernels.weights import FloatWeights, IntegerWeights, pad_axis

_BLOCK_CHANNELS = 256


class RowsLayer(Record, c_type="ek_rows_layer"):
    shape: Pointer[Rows]
    weights: Array
    channels: Int32
    block_channels: Int32
    sums_offset: Int32
    requantization: Requantization


class FloatRowsLayer(Record, c_type="ek_rows_layer_f32"):
    shape: Pointer[Rows]
    weights: Array
    bias: Array
    channels: Int32
    low: Float32
    high: Float32


def bind_rows(weights: IntegerWeights, operands: ConvOperands) -> Call | None:
    output = operands.output
    if operands.output_steps[2] != output.itemsize:
        return None
    matrix = pad_axis(pad_axis(weights.matrix, 1, 4), 2, 4)
    _, padded_channels, depth = matrix.shape
    parameters = row_parameters(weights)
    layer = RowsLayer(
        shape=Pointer(operands.rows(_placed_in_row(operands), matrix, parameters), "shape"),
        weights=Array("weights", matrix),
        channels=output.shape[2],
        block_channels=min(padded_channels, _BLOCK_CHANNELS),
        sums_offset=output.itemsize * depth,
        requantization=Requantization.of(weights, parameters),
    )
    method = "sum64" if weights.needs_64_bits else type_suffix(output.buffer.dtype)
    scratch = layer.sums_offset + 4 * layer.block_channels
    return Call(f"ek_conv_rows_{method}", (Pointer(layer), *operands.pointers), scratch, "rows")


def bind_float_rows(weights: FloatWeights, operands: ConvOperands) -> Call | None:
    output = operands.output
    if operands.output_steps[2] != output.itemsize:
        return None
    bias = Array("bias", weights.bias)
    layer = FloatRowsLayer(
        shape=Pointer(operands.rows(_placed_in_row(operands), weights.matrix, bias), "shape"),
        weights=Array("weights", weights.matrix.transpose(0, 2, 1)),
        bias=bias,
        channels=output.shape[2],
        low=weights.low,
        high=weights.high,
    )
    return Call("ek_conv_rows_f32", (Pointer(layer), *operands.pointers), 4 * weights.matrix.shape[2], "rows")


def _placed_in_row(operands: ConvOperands) -> list[Segment]:
    """The segments are copied one after another to the start of the scratch."""
    return placed_in_turn(operands.segments, lambda count: operands.output.itemsize * count)
