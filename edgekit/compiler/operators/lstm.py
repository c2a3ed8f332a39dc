"""UNIDIRECTIONAL_SEQUENCE_LSTM on integers. It updates its two states in place.

The front end writes a float one out as ordinary operators, which can be quantized.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from edgekit.compiler.ir.layers import Call, type_suffix
from edgekit.compiler.ir.records import Array, Pointer, RecordArray
from edgekit.compiler.ir.refusals import checked_factor, refuse, refuse_scales, require_shape
from edgekit.compiler.ir.views import View
from edgekit.compiler.kernels.lstm import GateProduct, LstmLayer, generate_lstm, scratch_bytes
from edgekit.compiler.kernels.sigmoid import SigmoidLayer
from edgekit.compiler.kernels.weights import MAX_SHIFT_ROUNDING_ONCE
from edgekit.compiler.operators.builder import Builder
from edgekit.compiler.operators.rule import (
    DATA,
    INTEGERS,
    OPTIONAL_CONSTANT,
    STATE,
    Micro,
    OperatorRule,
)
from edgekit.compiler.operators.sigmoid import sigmoid_layer
from edgekit.graph.model import ABSENT, Operator
from edgekit.graph.tensor import Tensor

GATES = ("input", "forget", "cell", "output")
_TANH = 4
_GATE_INPUT = Tensor("gate", (), np.dtype(np.int16), (2.0**-12,), (0,))
_GATE_OUTPUT = Tensor("gate", (), np.dtype(np.int16), (2.0**-15,), (0,))


@dataclass(frozen=True)
class LstmInputs:
    """The indices of an LSTM's tensors. Each list follows the order of `GATES`."""

    x: int
    input_weights: Sequence[int]
    recurrent_weights: Sequence[int]
    biases: Sequence[int]
    hidden: int
    cell: int

    @classmethod
    def of(cls, op: Operator, tensors: Sequence[Tensor]) -> "LstmInputs":
        """Refuses the variants that TFLite Micro lacks."""
        inputs = op.inputs
        if len(inputs) != 24 or ABSENT in (*inputs[:9], *inputs[12:16], *inputs[18:20]):
            raise refuse(op, "lacks a gate or a bias, which TFLite Micro needs", "Use an ordinary LSTM layer")
        if set(inputs[9:12] + inputs[16:18] + inputs[20:]) != {ABSENT}:
            cause = "has peepholes, a projection or layer normalization, which TFLite Micro lacks"
            raise refuse(op, cause, "Use an ordinary LSTM layer")
        if op.fused_activation != _TANH:
            raise refuse(op, "has another activation than tanh", "Use an ordinary LSTM layer")
        found = cls(inputs[0], inputs[1:5], inputs[5:9], inputs[12:16], inputs[18], inputs[19])
        x, units = tensors[found.x], tensors[found.biases[0]].size
        batch = x.shape[1 if op.options.get("time_major") else 0]
        expected = {
            **dict.fromkeys(found.input_weights, (units, x.shape[2])),
            **dict.fromkeys(found.recurrent_weights, (units, units)),
            **dict.fromkeys(found.biases, (units,)),
            **dict.fromkeys((found.hidden, found.cell), (batch, units)),
        }
        if any(tensors[index].shape != shape for index, shape in expected.items()):
            raise ValueError("the weights and the states do not fit the input")
        require_shape(op, tensors[op.outputs[0]], (*x.shape[:2], units))
        return found


def _product(op: Operator, x: Tensor, w: Tensor, bias: Tensor | None) -> GateProduct:
    """One gate's weights times the input, or times the hidden state."""
    assert w.data is not None
    bias_type = np.int32 if x.dtype == np.int8 else np.int64
    if w.dtype != np.int8 or len(w.scales) != 1 or w.zero_point or (bias and bias.dtype != bias_type):
        raise refuse(op, "needs symmetric int8 weights with one scale for each gate", "Quantize the model again")
    offsets = (0 if bias is None or bias.data is None else bias.data) - x.zero_point * w.data.sum(
        axis=1, dtype=np.int64
    )
    real = x.scale * w.scale / _GATE_INPUT.scale
    is_int8 = x.dtype == np.int8
    factor = checked_factor(op, real) if is_int8 else checked_factor(op, real, MAX_SHIFT_ROUNDING_ONCE).to_15_bits()
    if np.abs(offsets.astype(float)).max() >= 2**46:
        raise refuse(op, "has a bias too large for TFLite Micro", "Check the weights")
    biases = Array("biases", offsets.astype(bias_type))
    return GateProduct(weights=Array("weights", w.data), biases=biases, depth=w.shape[1], factor=factor)


def _curves(op: Operator, cell: Tensor, units: int) -> tuple[SigmoidLayer, SigmoidLayer, SigmoidLayer]:
    """Those of a gate, of the cell's gate, and of the cell itself. The cell's scale is taken as a power of two."""
    gate = sigmoid_layer(replace(op, name="LOGISTIC"), _GATE_INPUT, replace(_GATE_OUTPUT, shape=(units,)))
    excess_bits = round(math.log2(cell.scale)) + 12
    if not -24 <= excess_bits <= 12:
        raise refuse_scales(op)
    return gate, gate, replace(gate, multiplier=3 << max(excess_bits, 0), shift=max(-excess_bits, 0))


def _lower(builder: Builder, op: Operator) -> None:
    tensors, y = builder.tensors, builder.tensors[op.outputs[0]]
    found = LstmInputs.of(op, tensors)
    x, hidden, cell = (tensors[index] for index in (found.x, found.hidden, found.cell))
    if (hidden.dtype, cell.dtype) != (x.dtype, np.int16):
        raise refuse(op, f"has {hidden.dtype} and {cell.dtype} states", "Quantize the model again")
    products = []
    for input_weights, recurrent, bias in zip(found.input_weights, found.recurrent_weights, found.biases, strict=True):
        products += [
            _product(op, x, tensors[input_weights], tensors[bias]),
            _product(op, hidden, tensors[recurrent], None),
        ]
    units, clip = y.shape[2], op.options.get("cell_clip", 0)
    logistic, gate_tanh, cell_tanh = _curves(op, cell, units)
    gate_scale = _GATE_OUTPUT.scale

    def bind(inputs: Sequence[View], output: View) -> Call | None:
        input_steps, output_steps = inputs[0].steps(), output.steps()
        if not (input_steps and output_steps and input_steps[1] == output_steps[1] == output.itemsize):
            return None
        layer = LstmLayer(
            products=RecordArray("products", products),
            steps=output.shape[0],
            units=units,
            input_step=input_steps[0],
            output_step=output_steps[0],
            logistic=logistic,
            gate_tanh=gate_tanh,
            cell_tanh=cell_tanh,
            forget_factor=checked_factor(op, gate_scale),
            input_factor=checked_factor(op, gate_scale**2 / cell.scale),
            output_factor=checked_factor(op, gate_scale**2 / hidden.scale),
            cell_limit=int(min(clip / cell.scale, 32767)) if clip > 0 else 32768,
            zero_point=hidden.zero_point,
        )
        generate = partial(generate_lstm, layer, inputs[0], inputs[1])
        return Call(
            f"ek_lstm_{type_suffix(y.dtype)}",
            (Pointer(layer), *inputs, output),
            scratch_bytes(units, inputs[0]),
            generate=generate,
        )

    source, output = builder.contiguous(builder.view(found.x)), builder.result(op.outputs[0])
    states = [builder.view(index) for index in (found.hidden, found.cell)]
    batch_axis = 1 if op.options.get("time_major") else 0
    for batch in range(x.shape[batch_axis]):
        sequence, result = (view.at(np.take(view.index, batch, batch_axis)) for view in (source, output))
        macs = result.shape[0] * len(GATES) * units * (units + x.shape[2])
        builder.add("lstm", bind, [sequence, *(state.at(state.index[batch]) for state in states)], result, macs)


RULES = (
    OperatorRule(
        name="UNIDIRECTIONAL_SEQUENCE_LSTM",
        inputs=(DATA, *[OPTIONAL_CONSTANT] * 17, STATE, STATE, *[OPTIONAL_CONSTANT] * 4),
        types=INTEGERS,
        applies_activation=True,
        evaluate=None,
        lower=_lower,
        is_costly=True,
        micro=Micro(
            resolver_name="UnidirectionalSequenceLSTM",
            kept_bytes=lambda op, inputs, output: (
                1024 + sum(t.nbytes + 16 for t in inputs if t.is_variable) + 64 * output.shape[2]
            ),
            scratch_bytes=lambda op, inputs, output: [8 * inputs[-1].size + 64, 0, 0, 0],
            litert_agrees=False,
        ),
    ),
)
