"""The records of the fused LSTM, and its generated kernel. That is the steps of parts/lstm.h, each as its own part."""

from dataclasses import replace
from functools import partial

import numpy as np

from edgekit.compiler.ir.fixedpoint import Factor
from edgekit.compiler.ir.layers import Extension, Generated
from edgekit.compiler.ir.records import Array, Int32, Record, RecordArray
from edgekit.compiler.ir.views import View, round_up
from edgekit.compiler.kernels.assembly import arithmetic, formula, sequence
from edgekit.compiler.kernels.assembly.formula import Formulas, Walk
from edgekit.compiler.kernels.assembly.function import Signature
from edgekit.compiler.kernels.assembly.sequence import Part, Place
from edgekit.compiler.kernels.assembly.shapes import ConvShape, Product, Requantizer, Source
from edgekit.compiler.kernels.conv import generate_conv
from edgekit.compiler.kernels.segments import Segment
from edgekit.compiler.kernels.sigmoid import SigmoidLayer
from edgekit.compiler.kernels.weights import IntegerWeights
from edgekit.graph.tensor import Tensor

_INT16 = (-(2**15), 2**15 - 1)
_INPUT_GATE, _FORGET_GATE, _CELL_GATE, _OUTPUT_GATE = range(4)
_INPUT, _HIDDEN = ("input", 0), ("hidden", 0)
_PARAMETERS = ("packed", "table", "input", "hidden", "cell", "output", "scratch")

_Attempt = tuple[Generated | None, tuple[Place, ...]]
"""A part of the kernel, if it could be generated, and its arguments."""


class GateProduct(Record, c_type="ek_lstm_product"):
    weights: Array
    biases: Array
    depth: Int32
    factor: Factor


class LstmLayer(Record, c_type="ek_lstm_layer"):
    products: RecordArray[GateProduct]
    steps: Int32
    units: Int32
    input_step: Int32
    output_step: Int32
    logistic: SigmoidLayer
    gate_tanh: SigmoidLayer
    cell_tanh: SigmoidLayer
    forget_factor: Factor
    input_factor: Factor
    output_factor: Factor
    cell_limit: Int32
    zero_point: Int32


def scratch_bytes(units: int, x: View) -> int:
    """Room for four slots of one gate each. The input's copy starts at the third, and may be longer."""
    slot = round_up(2 * units)
    return 2 * slot + max(2 * slot, round_up(x.shape[1] * x.itemsize))


def generate_lstm(layer: LstmLayer, x: View, hidden: View, extension: Extension) -> Generated | None:
    """Gives None if any part has no generated kernel. Each gate is used as soon as it can be, to spare scratch."""
    units, size, slot = layer.units, x.itemsize, round_up(2 * layer.units)
    first, second, third, fourth = (("scratch", k * slot) for k in range(4))
    cell, limit = ("cell", 0), layer.cell_limit

    def each(formulas: Formulas, *places: Place) -> _Attempt:
        return formula.generate(formulas, Walk(1, units, (0,) * len(places)), extension), places

    def product(factor: Factor, size: int = 2, zero_point: int = 0) -> Formulas:
        clamp = _INT16 if size == 2 else (-128, 127)
        return partial(arithmetic.multiply, sizes=(2, size), zero_points=(0, 0, zero_point), factor=factor, clamp=clamp)

    def gate(number: int, curve: Formulas, result: Place) -> list[_Attempt]:
        of_input, of_hidden = layer.products.records[2 * number : 2 * number + 2]
        is_aligned, room = x.start % 4 == layer.input_step % 4 == 0, scratch_bytes(units, x) - 2 * slot
        return [
            (_gate_product(of_input, size, is_aligned, room, extension), (_INPUT, _INPUT, result, third)),
            (_gate_product(of_hidden, size, hidden.start % 4 == 0, slot, extension), (_HIDDEN, _HIDDEN, third, fourth)),
            each(partial(arithmetic.saturating_add, clamp=_INT16), result, third, result),
            each(curve, result, result),
        ]

    logistic, new_hidden = layer.logistic.formulas("logistic"), product(layer.output_factor, size, layer.zero_point)
    parts = [
        *gate(_INPUT_GATE, logistic, first),
        *gate(_CELL_GATE, layer.gate_tanh.formulas("tanh"), second),
        each(product(layer.input_factor), first, second, first),
        *gate(_FORGET_GATE, logistic, second),
        each(product(layer.forget_factor), second, cell, cell),
        each(partial(arithmetic.saturating_add, clamp=(-limit, min(limit, _INT16[1]))), cell, first, cell),
        each(layer.cell_tanh.formulas("tanh"), cell, first),
        *gate(_OUTPUT_GATE, logistic, second),
        each(new_hidden, first, second, _HIDDEN),
        each(new_hidden, first, second, ("output", 0)),
    ]
    found = [Part(kernel, places) for kernel, places in parts if kernel]
    if len(found) < len(parts) or (size == 2 and layer.zero_point):
        return None
    signature = Signature(f"lstm_{units}x{x.shape[1]}", f"{layer.steps} frames of {units} units.", _PARAMETERS)
    steps = {"input": layer.input_step, "output": layer.output_step}
    return sequence.generate(signature, found, layer.logistic.curve, layer.steps, steps)


def _gate_product(
    record: GateProduct, size: int, is_aligned: bool, scratch: int, extension: Extension
) -> Generated | None:
    """A dense layer from elements of `size` bytes to int16."""
    matrix = record.weights.values[None]
    units, each = matrix.shape[1], np.ones(matrix.shape[:2], np.int64)
    weights = IntegerWeights(
        matrix=matrix,
        bias=record.biases.values * each,
        multipliers=record.factor.multiplier * each,
        shifts=record.factor.shift * each,
        bounds=np.abs(matrix.astype(np.int64)).sum(axis=2) << 8 * size - 1,
        output=Tensor("gate", (units,), np.dtype(np.int16)),
        low=_INT16[0],
        high=_INT16[1],
        rounds_once=size == 2,
    )
    up = max(record.factor.shift, 0)
    # A factor of a half or more is outside the fast range only because its shift is to the left.
    shifted = replace(
        weights, bias=weights.bias << up, bounds=weights.bounds << up, shifts=np.minimum(weights.shifts, -1)
    )
    if not (shifted.in_fast_range and record.factor.multiplier):
        return None
    shape = ConvShape(
        product=Product(1, 1, units, record.depth, (0, 0, 2), Requantizer.of(weights)),
        input_size=size,
        sources=(Source("first", 0, 0, is_aligned),),
        segments=(Segment(second=0, offset=0, row_step=0, step=size, count=record.depth, at=0),),
        is_grouped=False,
        scratch=scratch,
    )
    return generate_conv(shape, weights, extension)
