"""CONCATENATION, PACK, PAD and PADV2, which put tensors side by side or inside a border."""

from collections.abc import Sequence

import numpy as np

from edgekit.compiler.ir.refusals import refuse, require_equal_scales, require_shape
from edgekit.compiler.ir.views import View, constant
from edgekit.compiler.operators.builder import Builder, Joined
from edgekit.compiler.operators.real import for_every_frame, past_frames, tf
from edgekit.compiler.operators.rule import CONSTANT, DATA, Micro, OperatorRule, Scales, Shapes, Value
from edgekit.graph.model import Operator
from edgekit.graph.tensor import Tensor

MOST_CONCATENATED = 10


def _check_concatenation(op: Operator, data: Sequence[Tensor], output: Tensor) -> None:
    require_equal_scales(op, data, output)
    if op.fused_activation:
        raise refuse(op, "has a fused activation that TFLite Micro does not apply")
    if len(data) > MOST_CONCATENATED:
        raise refuse(op, f"has more than the {MOST_CONCATENATED} inputs that TFLite Micro takes")


def _join(builder: Builder, op: Operator, parts: Sequence[View]) -> None:
    """Nothing is copied yet. Whoever reads the result decides whether it must lie in one buffer."""
    y = builder.tensors[op.outputs[0]]
    axis = op.options["axis"] % len(y.shape)
    require_shape(op, y, np.concatenate([part.index for part in parts], axis).shape)
    builder.values[op.outputs[0]] = Joined(tuple(parts), axis)


def _lower_concatenation(builder: Builder, op: Operator) -> None:
    _join(builder, op, [builder.view(index) for index in op.inputs])


def _lower_pack(builder: Builder, op: Operator) -> None:
    parts = [builder.view(index) for index in op.inputs]
    _join(builder, op, [part.at(np.expand_dims(part.index, op.options["axis"])) for part in parts])


def _widths(builder: Builder, op: Operator) -> list[list[int]]:
    x, widths, y = builder.operands(op, 2)
    assert widths.data is not None
    if widths.data.min() < 0:
        raise refuse(op, "has a negative width")
    require_shape(op, y, np.add(x.shape, widths.data.sum(axis=1)))
    return widths.data.tolist()


def _lower_pad(builder: Builder, op: Operator) -> None:
    zero_point = builder.tensors[op.outputs[0]].zero_point
    builder.values[op.outputs[0]] = builder.padded(builder.view(op.inputs[0]), _widths(builder, op), zero_point)


def _lower_pad_with_value(builder: Builder, op: Operator) -> None:
    """The bytes of the value may differ, so the border is copied from a constant, one axis after another."""
    _, _, value, y = builder.operands(op, 3)
    if value.data is None or value.size != 1:
        raise refuse(op, "needs one constant value for its border")
    filler, view = constant(value.data.reshape(())), builder.view(op.inputs[0])
    for axis, widths in enumerate(_widths(builder, op)):
        before, after = ((*view.shape[:axis], width, *view.shape[axis + 1 :]) for width in widths)
        parts = [filler.at(np.zeros(before, np.int32)), view, filler.at(np.zeros(after, np.int32))]
        if any(widths):
            joined = Joined(tuple(part for part in parts if part.index.size), axis)
            view = builder.padded(joined, [(0, 0)] * len(y.shape), 0)
    builder.values[op.outputs[0]] = view


def _evaluate_pad(op: Operator, inputs: Sequence[Value], shapes: Shapes) -> Value:
    x, widths, *value = inputs
    return tf.pad(x, [[0, 0], *widths[0].tolist()], constant_values=value[0].item() if value else 0)


RULES = (
    OperatorRule(
        name="CONCATENATION",
        repeats_input=True,
        check=_check_concatenation,
        evaluate=lambda op, inputs, shapes: tf.concat(for_every_frame(inputs), past_frames(op.options["axis"])),
        scales=Scales.SHARED,
        lower=_lower_concatenation,
        rearrange=lambda op, arrays, shapes: [np.concatenate(arrays, op.options["axis"])],
    ),
    OperatorRule(
        name="PACK",
        repeats_input=True,
        evaluate=lambda op, inputs, shapes: tf.stack(for_every_frame(inputs), past_frames(op.options["axis"])),
        scales=Scales.SHARED,
        lower=_lower_pack,
        rearrange=lambda op, arrays, shapes: [np.stack(arrays, op.options["axis"])],
    ),
    OperatorRule(
        name="PAD",
        inputs=(DATA, CONSTANT),
        max_axes=5,
        evaluate=_evaluate_pad,
        scales=Scales.OF_INPUT,
        lower=_lower_pad,
    ),
    OperatorRule(
        name="PADV2",
        inputs=(DATA, CONSTANT, DATA),
        max_axes=5,
        check=require_equal_scales,
        evaluate=_evaluate_pad,
        scales=Scales.OF_INPUT,
        lower=_lower_pad_with_value,
        micro=Micro(resolver_name="PadV2"),
    ),
)
