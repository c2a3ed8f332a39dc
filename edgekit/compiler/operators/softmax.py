"""SOFTMAX."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from edgekit.compiler.ir import fixedpoint as fx
from edgekit.compiler.ir.fixedpoint import Factor
from edgekit.compiler.ir.layers import Extension, Generated
from edgekit.compiler.ir.records import Array, Int32, Pointer, Record
from edgekit.compiler.ir.refusals import checked_factor, refuse, refuse_scales
from edgekit.compiler.kernels.assembly.helium import softmax as helium_softmax
from edgekit.compiler.kernels.elementwise import Contiguous
from edgekit.compiler.operators.builder import Builder
from edgekit.compiler.operators.elementwise import add_unary
from edgekit.compiler.operators.real import tf
from edgekit.compiler.operators.rule import Micro, OperatorRule, Scales
from edgekit.graph.model import Operator
from edgekit.graph.tensor import Tensor

_MOST_CLASSES = {"int8": 511, "int16": 65535}
"""Past these, TFLite Micro's 32-bit sums overflow or it aborts."""
_MICRO_TABLE_BYTES = 2 * 1040


class Int8SoftmaxLayer(Record, c_type="ek_softmax_layer_s8"):
    exps: Array
    rows: Int32
    count: Int32


class Int16SoftmaxLayer(Record, c_type="ek_softmax_layer_s16"):
    exps: Array
    reciprocals: Array
    rows: Int32
    count: Int32
    factor: Factor


def _lower(builder: Builder, op: Operator) -> None:
    x, y = builder.operands(op, 1)
    beta, count = op.options["beta"], y.shape[-1]
    rows = y.size // count
    if count > _MOST_CLASSES.get(x.dtype.name, count):
        raise refuse(op, f"has {count} classes, more than TFLite Micro can sum in {x.dtype}", "Use a wider type")
    if y.is_float:
        bind = Contiguous("ek_softmax_f32", (float(beta), rows, count))
    elif x.dtype != y.dtype:
        if y.zero_point != -32768:
            raise refuse_scales(op)
        bind = Contiguous("ek_softmax_s8_s16", (_int8_exponentials(op, x), rows, count), in_place=False)
    elif y.dtype == np.int8:
        if (y.scale, y.zero_point) != (1 / 256, -128):
            raise refuse_scales(op)
        layer = Int8SoftmaxLayer(exps=_int8_exponentials(op, x), rows=rows, count=count)
        bind = Contiguous(
            "ek_softmax_s8", (Pointer(layer),), generate=lambda x, y, extension: _generate(layer, extension)
        )
    else:
        if abs(y.scale * 32768 - 1) > 1e-3 or x.zero_point or y.zero_point:
            raise refuse_scales(op)
        factor = checked_factor(op, x.scale * beta / (10 / 65535), max_shift=15)
        exps, reciprocals = _int16_curves()
        int16_layer = Int16SoftmaxLayer(exps=exps, reciprocals=reciprocals, rows=rows, count=count, factor=factor)
        bind = Contiguous("ek_softmax_s16", (Pointer(int16_layer),))
    add_unary(builder, op, bind)


def _generate(layer: Int8SoftmaxLayer, extension: Extension) -> Generated | None:
    if extension != "EK_HELIUM" or layer.count > helium_softmax.MAX_COUNT:
        return None
    return Generated(helium_softmax.generate(layer.rows, layer.count), tables=(layer.exps,))


def _int8_exponentials(op: Operator, x: Tensor) -> Array:
    """The exponential of each possible difference from a row's largest value, from -255 to 0."""
    real = op.options["beta"] * x.scale * 2**26
    if not real > 1:
        raise refuse_scales(op)
    factor = Factor.of(min(real, fx.INT32_MAX))
    differences = np.arange(-255, 1)
    counts = differences >= -(31 * 2**26 >> factor.shift)
    return Array("exps", (counts * fx.exp_negative(fx.scale(differences * counts, factor), 5)).astype(np.int32))


@cache
def _int16_curves() -> tuple[Array, Array]:
    exps = _curve(lambda x: np.exp(x.astype(np.float64)).astype(np.float32), 10, 32767)
    return Array("exps", exps), Array("reciprocals", _curve(lambda x: 1 / (1 + x), 1, -32768))


def _curve(function: Callable[[np.ndarray], np.ndarray], span: int, zero_point: int) -> np.ndarray:
    """TFLite Micro's 513 points, in its float32 arithmetic. Each is moved by half its chord's error."""
    unit, output_unit = np.float32(span) / 65535, np.float32(2) / 65535
    first, last = unit * (-32768 - zero_point), unit * (32767 - zero_point)
    gain = 65536 / (output_unit * 32767 - output_unit * -32768)
    step = (last - first) / 512
    at = first + np.arange(513, dtype=np.float32) * step
    points = fx.round_away(function(at[:-1]) * gain)
    chord = fx.round_away((function(at[1:]) * gain + points) / 2)
    error = chord - fx.round_away(function(at[:-1] + step / 2) * gain)
    end = fx.round_away(function(np.array([last])) * gain)
    return fx.saturate(np.append(points - fx.round_away(error / 2), end), np.int16).astype(np.int16)


def _micro_tables(op: Operator, inputs: Sequence[Tensor], output: Tensor) -> int:
    return _MICRO_TABLE_BYTES if inputs[0].dtype == np.int16 else 0


RULES = (
    OperatorRule(
        name="SOFTMAX",
        conversions=(("int8", "int16"),),
        evaluate=lambda op, inputs, shapes: tf.nn.softmax(inputs[0] * op.options["beta"]),
        scales=Scales.ZERO_TO_ONE,
        lower=_lower,
        is_costly=True,
        micro=Micro(kept_bytes=_micro_tables),
    ),
)
