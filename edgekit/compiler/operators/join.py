"""CONCATENATION, PACK and PAD, which put tensors side by side or inside a border."""

from collections.abc import Sequence

import numpy as np

from edgekit.compiler.ir.refusals import refuse, require_equal_scales, require_shape
from edgekit.compiler.ir.views import View
from edgekit.compiler.operators.builder import Builder, Joined
from edgekit.compiler.operators.real import for_every_frame, past_frames, tf
from edgekit.compiler.operators.rule import CONSTANT, DATA, OperatorRule, Scales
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


def _lower_pad(builder: Builder, op: Operator) -> None:
    x, widths, y = builder.operands(op, 2)
    assert widths.data is not None
    if widths.data.min() < 0:
        raise refuse(op, "has a negative width")
    require_shape(op, y, np.add(x.shape, widths.data.sum(axis=1)))
    builder.values[op.outputs[0]] = builder.padded(builder.view(op.inputs[0]), widths.data.tolist(), y.zero_point)


RULES = (
    OperatorRule(
        name="CONCATENATION",
        repeats_input=True,
        check=_check_concatenation,
        evaluate=lambda op, inputs, shapes: tf.concat(for_every_frame(inputs), past_frames(op.options["axis"])),
        scales=Scales.SHARED,
        lower=_lower_concatenation,
    ),
    OperatorRule(
        name="PACK",
        repeats_input=True,
        evaluate=lambda op, inputs, shapes: tf.stack(for_every_frame(inputs), past_frames(op.options["axis"])),
        scales=Scales.SHARED,
        lower=_lower_pack,
    ),
    OperatorRule(
        name="PAD",
        inputs=(DATA, CONSTANT),
        max_axes=5,
        evaluate=lambda op, inputs, shapes: tf.pad(inputs[0], [[0, 0], *inputs[1][0].tolist()]),
        scales=Scales.OF_INPUT,
        lower=_lower_pad,
    ),
)
