"""SVDF on integers: a filter over the features of each frame, and then one over the last frames' results.

It updates its state in place. The front end writes a float one out as ordinary operators.
"""

from collections.abc import Sequence

import numpy as np

from edgekit.compiler.ir.fixedpoint import Factor
from edgekit.compiler.ir.layers import Call
from edgekit.compiler.ir.records import Array, Int32, Pointer, Record
from edgekit.compiler.ir.refusals import checked_factor, refuse, require_shape
from edgekit.compiler.ir.views import View
from edgekit.compiler.operators.builder import Builder
from edgekit.compiler.operators.rule import CONSTANT, DATA, OPTIONAL_CONSTANT, STATE, Micro, OperatorRule
from edgekit.graph.model import ABSENT, Operator
from edgekit.graph.tensor import Tensor


class SvdfLayer(Record, c_type="ek_svdf_layer"):
    feature_weights: Array
    feature_biases: Array
    time_weights: Array
    biases: Array
    units: Int32
    rank: Int32
    depth: Int32
    memory: Int32
    state_size: Int32
    state_zero_point: Int32
    zero_point: Int32
    feature_factor: Factor
    time_factor: Factor


def check_svdf_shapes(op: Operator, tensors: Sequence[Tensor]) -> None:
    x, features, times, _, state = (tensors[index] for index in op.inputs)
    (batch, depth), (filters, memory) = x.shape, times.shape
    units, remainder = divmod(filters, op.options["rank"])
    has_odd_bias = op.inputs[3] != ABSENT and tensors[op.inputs[3]].shape != (units,)
    if remainder or has_odd_bias or features.shape != (filters, depth) or state.shape != (batch, filters * memory):
        raise ValueError("the weights and the state do not fit the input")
    require_shape(op, tensors[op.outputs[0]], (batch, units))


def _lower(builder: Builder, op: Operator) -> None:
    """TFLite Micro applies no activation to an integer SVDF. The output's range stands in for a ReLU."""
    check_svdf_shapes(op, builder.tensors)
    x, features, times, bias, state, y = builder.operands(op, 5)
    if op.inputs[3] == ABSENT or (features.dtype, bias.dtype) != (np.int8, np.int32) or times.dtype != state.dtype:
        raise refuse(op, "has types, or a missing bias, that TFLite Micro cannot run", "Quantize the model again")
    assert features.data is not None and times.data is not None and bias.data is not None
    feature_biases = -x.zero_point * features.data.sum(axis=1, dtype=np.int64)
    biases = bias.data - state.zero_point * times.data.reshape(y.shape[1], -1).sum(axis=1, dtype=np.int64)
    layer = SvdfLayer(
        feature_weights=Array("feature_weights", features.data),
        feature_biases=Array("feature_biases", feature_biases.astype(np.int32)),
        time_weights=Array("time_weights", times.data),
        biases=Array("biases", biases.astype(np.int32)),
        units=y.shape[1],
        rank=op.options["rank"],
        depth=x.shape[1],
        memory=times.shape[1],
        state_size=state.dtype.itemsize,
        state_zero_point=state.zero_point,
        zero_point=y.zero_point,
        feature_factor=checked_factor(op, x.scale * features.scale / state.scale),
        time_factor=checked_factor(op, state.scale * times.scale / y.scale),
    )

    def bind(inputs: Sequence[View], output: View) -> Call | None:
        if not (inputs[0].is_contiguous() and output.is_contiguous()):
            return None
        return Call("ek_svdf", (Pointer(layer), *inputs, output))

    views = builder.contiguous(builder.view(op.inputs[0])), builder.view(op.inputs[4]), builder.result(op.outputs[0])
    for batch in range(x.shape[0]):
        source, history, output = (view.at(view.index[batch]) for view in views)
        builder.add("svdf", bind, [source, history], output, features.size + times.size)


RULES = (
    OperatorRule(
        name="SVDF",
        inputs=(DATA, CONSTANT, CONSTANT, OPTIONAL_CONSTANT, STATE),
        types=("int8",),
        evaluate=None,
        lower=_lower,
        is_costly=True,
        micro=Micro(
            kept_bytes=lambda op, inputs, output: inputs[-1].nbytes + 4 * inputs[1].shape[0] + 32,
            scratch_bytes=lambda op, inputs, output: [
                4 * output.shape[0] * inputs[1].shape[0] + 4 * output.size + 32,
                0,
            ],
            litert_agrees=False,
        ),
    ),
)
