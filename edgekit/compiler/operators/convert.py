"""QUANTIZE and DEQUANTIZE, which change how values are stored. A model's ends often have types of their own."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgekit.compiler.ir import fixedpoint as fx
from edgekit.compiler.ir.fixedpoint import Factor
from edgekit.compiler.ir.records import Array, Float32, Int32, Int32OrMacro, Macro, Pointer, Record
from edgekit.compiler.ir.refusals import checked_factor, refuse
from edgekit.compiler.kernels.elementwise import Contiguous
from edgekit.compiler.kernels.rescale import RescaleLayer
from edgekit.compiler.operators.builder import Builder
from edgekit.compiler.operators.elementwise import add_unary
from edgekit.compiler.operators.relu import rescaling_rule
from edgekit.compiler.operators.rule import INTEGERS, Micro, OperatorRule
from edgekit.graph.model import Activation, Operator
from edgekit.graph.tensor import Tensor


class ConvertLayer(Record, c_type="ek_convert_layer"):
    count: Int32
    input_type: Int32OrMacro
    output_type: Int32OrMacro
    input_zero_point: Int32
    zero_point: Int32
    low: Int32
    high: Int32
    factor: Factor
    scale: Float32


def _convert(op: Operator, x: Tensor, y: Tensor) -> Contiguous:
    stored = x if y.is_float else y
    layer = ConvertLayer(
        count=y.size,
        input_type=Macro(f"EK_TYPE_{x.dtype.name.upper()}"),
        output_type=Macro(f"EK_TYPE_{y.dtype.name.upper()}"),
        input_zero_point=x.zero_point,
        zero_point=y.zero_point,
        low=np.iinfo(stored.dtype).min,
        high=np.iinfo(stored.dtype).max,
        factor=Factor.of(0) if x.is_float or y.is_float else checked_factor(op, x.scale / y.scale),
        scale=stored.scale,
    )
    return Contiguous("ek_convert", (Pointer(layer),))


def _by_table(op: Operator, x: Tensor, y: Tensor) -> Contiguous:
    """Between int8 and uint8. The table's kernel reads and writes bytes as int8."""
    values = fx.INT8_VALUES.astype(np.int8).view(x.dtype).astype(np.int64)
    scaled = fx.wrap(fx.scale(values - x.zero_point, checked_factor(op, x.scale / y.scale)) + y.zero_point)
    table = fx.saturate(scaled, y.dtype).astype(y.dtype).view(np.int8)
    return Contiguous("ek_table", (Array("table", table), y.size))


def _rescale(op: Operator, x: Tensor, y: Tensor) -> RescaleLayer:
    return RescaleLayer.of(x, y, checked_factor(op, x.scale / y.scale), fx.activation_range(Activation.NONE, y))


_RESCALING = rescaling_rule("QUANTIZE", _rescale, lambda op, x: x)


def _lower(builder: Builder, op: Operator) -> None:
    x, y = builder.operands(op, 1)
    if all(t.dtype == np.int8 or (t.dtype == np.int16 and not t.zero_point) for t in (x, y)):
        _RESCALING.lower(builder, op)
    elif x.dtype.itemsize == y.dtype.itemsize == 1:
        add_unary(builder, op, _by_table(op, x, y))
    else:
        add_unary(builder, op, _convert(op, x, y))


def _check_scales(op: Operator, data: Sequence[Tensor], output: Tensor) -> None:
    if not all(tensor.is_float or tensor.scales for tensor in (*data, output)):
        raise refuse(op, "has an integer tensor without a scale", "Quantize the model again")


RULES = (
    replace(
        _RESCALING,
        types=INTEGERS,
        conversions=(
            *(("int8", output) for output in ("uint8", "int16", "int32")),
            *(("int16", output) for output in ("int8", "int32")),
            *((source, output) for source in ("int32", "float32") for output in INTEGERS),
            ("uint8", "int8"),
        ),
        check=_check_scales,
        lower=_lower,
        micro=Micro(),
    ),
    OperatorRule(
        name="DEQUANTIZE",
        types=(),
        conversions=tuple((source, "float32") for source in (*INTEGERS, "uint8")),
        check=_check_scales,
        evaluate=None,
        lower=_lower,
    ),
)
