"""The pools, and the reductions, each of which is a pool with one window over the reduced axes."""

import math
from collections.abc import Sequence
from functools import partial

from edgekit.compiler.ir import fixedpoint as fx
from edgekit.compiler.ir.fixedpoint import Factor
from edgekit.compiler.ir.layers import Extension, Generated, type_suffix
from edgekit.compiler.ir.records import Macro, Pointer
from edgekit.compiler.ir.refusals import checked_factor, refuse, require_equal_scales, require_shape
from edgekit.compiler.ir.views import View
from edgekit.compiler.kernels.assembly.dsp import pool as dsp_pool
from edgekit.compiler.kernels.assembly.helium import pool as helium_pool
from edgekit.compiler.kernels.assembly.pooling import PoolShape
from edgekit.compiler.kernels.elementwise import Contiguous
from edgekit.compiler.kernels.pool import AVERAGE, MAX, MEAN, SUM, PoolAxis, PoolLayer
from edgekit.compiler.kernels.windows import Axis, axes_of
from edgekit.compiler.operators.builder import Builder
from edgekit.compiler.operators.real import as_images, past_frames, tf, window_geometry
from edgekit.compiler.operators.rule import CONSTANT, DATA, Micro, OperatorRule, Scales, Shapes, Value
from edgekit.graph.model import Operator
from edgekit.graph.tensor import Tensor

_LARGEST_WINDOW = {"int8": 2**22, "int16": 65535}
"""Past these, TFLite Micro's 32-bit sums overflow."""


def _check_one_range(op: Operator, data: Sequence[Tensor], output: Tensor) -> None:
    if abs(data[0].scale - output.scale) > 1e-6 or data[0].zero_point != output.zero_point:
        raise refuse(op, "changes the scale, which TFLite Micro cannot", "Give its input and output one range")


def _evaluate_pool(op: Operator, inputs: Sequence[Value], shapes: Shapes) -> Value:
    strides, _, padding = window_geometry(op)
    pool = tf.nn.max_pool2d if op.name == "MAX_POOL_2D" else tf.nn.avg_pool2d
    return pool(as_images(inputs[0]), (op.options["filter_height"], op.options["filter_width"]), strides, padding)


def _lower_pool(builder: Builder, op: Operator) -> None:
    x, y = builder.operands(op, 1)
    axes = height, width = axes_of(op, x, (op.options["filter_height"], op.options["filter_width"]))
    require_shape(op, y, (x.shape[0], height.outputs, width.outputs, x.shape[3]))
    _add_pool(builder, op, builder.view(op.inputs[0]), axes, MAX if op.name == "MAX_POOL_2D" else AVERAGE)


def _reduced_axes_together(builder: Builder, op: Operator) -> tuple[View, tuple[Axis, Axis]]:
    """The input as [batch][reduced][1][channel], and the one window over it."""
    x, chosen, y = builder.operands(op, 2)
    assert chosen.data is not None
    every_axis = range(len(x.shape))
    reduced = sorted({every_axis[axis] for axis in chosen.data.ravel()})
    kept = [axis for axis in every_axis if axis not in reduced]
    with_ones = [1 if axis in reduced else size for axis, size in enumerate(x.shape)]
    require_shape(op, y, with_ones if op.options.get("keep_dims") else [x.shape[axis] for axis in kept])
    inner = [axis for axis in kept if axis > max(reduced, default=-1)]
    outer = [axis for axis in kept if axis not in inner]
    count, channels = x.size // y.size, math.prod(x.shape[axis] for axis in inner)
    view = builder.strided(op.inputs[0])
    view = view.at(view.index.transpose(outer + reduced + inner))
    return view.reshape(-1, count, 1, channels), (Axis(count, count), Axis(1, 1))


def _lower_reduce_max(builder: Builder, op: Operator) -> None:
    _add_pool(builder, op, *_reduced_axes_together(builder, op), MAX)


def _lower_mean(builder: Builder, op: Operator) -> None:
    x, _, y = builder.operands(op, 2)
    view, axes = _reduced_axes_together(builder, op)
    # TFLite Micro folds the division by the count into the factor, with these roundings.
    count, ratio = axes[0].size, checked_factor(op, x.scale / y.scale)
    bits = min(count.bit_length() - 1, 31 + ratio.shift)
    factor = Factor(multiplier=(ratio.multiplier << bits) // count, shift=ratio.shift - bits)
    _add_pool(builder, op, view, axes, MEAN, factor)


def _lower_sum(builder: Builder, op: Operator) -> None:
    x, _, y = builder.operands(op, 2)
    view, axes = _reduced_axes_together(builder, op)
    _add_pool(builder, op, view, axes, SUM if y.is_float else MEAN, checked_factor(op, x.scale / y.scale))


def _add_pool(
    builder: Builder, op: Operator, view: View, axes: tuple[Axis, Axis], mode: Macro, factor: Factor | None = None
) -> None:
    """Only the mode MEAN has a `factor`, by which it scales each sum."""
    x, y = builder.operands(op, 1)
    window = math.prod(min(axis.window, axis.size) for axis in axes)
    if window > _LARGEST_WINDOW.get(y.dtype.name, window):
        raise refuse(op, f"covers {window:,} elements, more than a 32-bit sum holds")
    low, high = fx.activation_range(op.fused_activation, y)
    layer = PoolLayer(
        y=PoolAxis.of(axes[0]),
        x=PoolAxis.of(axes[1]),
        batches=view.shape[0],
        channels=view.shape[3],
        mode=mode,
        factor=factor or Factor.of(0),
        offset=-x.zero_point * window if factor else 0,
        zero_point=y.zero_point if factor else 0,
        low=float(low),
        high=float(high),
    )
    bind = Contiguous(
        f"ek_pool_{type_suffix(y.dtype)}", (Pointer(layer),), in_place=False, generate=partial(_generate, layer)
    )
    builder.add(op.name.lower().removesuffix("_2d"), bind, [view], builder.result(op.outputs[0]))


def _generate(layer: PoolLayer, x: View, y: View, extension: Extension) -> Generated | None:
    is_aligned = not any(n % 4 for n in (x.start, y.start, layer.channels * y.itemsize))
    shape = PoolShape(layer, y.itemsize, is_aligned)
    if y.buffer.dtype.kind == "f" or not shape.can_be_generated:
        return None
    return Generated((helium_pool if extension == "EK_HELIUM" else dsp_pool).generate(shape))


def _micro_reduction_scratch(op: Operator, inputs: Sequence[Tensor], output: Tensor) -> list[int]:
    return [4 * output.size + 96, 0, 0]


RULES = (
    OperatorRule(
        name="AVERAGE_POOL_2D",
        check=_check_one_range,
        evaluate=_evaluate_pool,
        scales=Scales.OF_INPUT,
        lower=_lower_pool,
        micro=Micro(scratch_bytes=lambda op, inputs, output: [4 * max(output.shape) + 16]),
    ),
    OperatorRule(
        name="MAX_POOL_2D", check=_check_one_range, evaluate=_evaluate_pool, scales=Scales.OF_INPUT, lower=_lower_pool
    ),
    OperatorRule(
        name="MEAN",
        inputs=(DATA, CONSTANT),
        evaluate=lambda op, inputs, shapes: tf.reduce_mean(inputs[0], past_frames(inputs[1][0])),
        lower=_lower_mean,
        micro=Micro(scratch_bytes=_micro_reduction_scratch, litert_agrees=False),
    ),
    OperatorRule(
        name="SUM",
        inputs=(DATA, CONSTANT),
        evaluate=lambda op, inputs, shapes: tf.reduce_sum(inputs[0], past_frames(inputs[1][0])),
        lower=_lower_sum,
        micro=Micro(scratch_bytes=_micro_reduction_scratch, litert_agrees=False),
    ),
    OperatorRule(
        name="REDUCE_MAX",
        inputs=(DATA, CONSTANT),
        types=("int8", "float32"),
        check=require_equal_scales,
        evaluate=lambda op, inputs, shapes: tf.reduce_max(inputs[0], past_frames(inputs[1][0])),
        scales=Scales.OF_INPUT,
        quantizes_as="REDUCE_MIN",
        lower=_lower_reduce_max,
        micro=Micro(scratch_bytes=_micro_reduction_scratch),
    ),
)
