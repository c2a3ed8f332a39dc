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
_PARAMETERS = ("packed", "table", "input", "hidden", "cell", "output", "scratch")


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

    @property
    def im2col_offset(self) -> int:
        """The scratch holds the four gates, the hidden state's share of one, and from here a vector as int16."""
        return round_up(10 * self.units)

    @property
    def scratch(self) -> int:
        return self.im2col_offset + round_up(2 * max(product.depth for product in self.products.records))


def generate_lstm(layer: LstmLayer, x: View, hidden: View, extension: Extension) -> Generated | None:
    """Gives None if any part has no generated kernel."""
    units, size = layer.units, x.itemsize
    input_gate, forget_gate, cell_gate, output_gate, share = (("scratch", 2 * units * k) for k in range(5))
    cell, limit = ("cell", 0), layer.cell_limit

    def each(formulas: Formulas, *places: Place) -> tuple[Generated | None, tuple[Place, ...]]:
        return formula.generate(formulas, Walk(1, units, (0,) * len(places)), extension), places

    def product(factor: Factor, size: int = 2, zero_point: int = 0) -> Formulas:
        clamp = _INT16 if size == 2 else (-128, 127)
        return partial(arithmetic.multiply, sizes=(2, size), zero_points=(0, 0, zero_point), factor=factor, clamp=clamp)

    parts: list[tuple[Generated | None, tuple[Place, ...]]] = []
    for k, gate in enumerate((input_gate, forget_gate, cell_gate, output_gate)):
        sources = (("input", x.start % 4 or layer.input_step % 4, gate), ("hidden", hidden.start % 4, share))
        for record, (name, misalignment, result) in zip(layer.products.records[2 * k :], sources, strict=False):
            kernel = _gate_product(record, size, not misalignment, extension)
            parts.append((kernel, ((name, 0), (name, 0), result, ("scratch", layer.im2col_offset))))
        parts.append(each(partial(arithmetic.saturating_add, clamp=_INT16), gate, share, gate))
        curve = layer.gate_tanh.formulas("tanh") if gate == cell_gate else layer.logistic.formulas("logistic")
        parts.append(each(curve, gate, gate))
    new_hidden = product(layer.output_factor, size, layer.zero_point)
    parts += [
        each(product(layer.forget_factor), forget_gate, cell, cell),
        each(product(layer.input_factor), input_gate, cell_gate, input_gate),
        each(partial(arithmetic.saturating_add, clamp=(-limit, min(limit, _INT16[1]))), cell, input_gate, cell),
        each(layer.cell_tanh.formulas("tanh"), cell, input_gate),
        each(new_hidden, input_gate, output_gate, ("hidden", 0)),
        each(new_hidden, input_gate, output_gate, ("output", 0)),
    ]
    found = [Part(kernel, places) for kernel, places in parts if kernel]
    if len(found) < len(parts) or (size == 2 and layer.zero_point):
        return None
    signature = Signature(f"lstm_{units}x{x.shape[1]}", f"{layer.steps} frames of {units} units.", _PARAMETERS)
    steps = {"input": layer.input_step, "output": layer.output_step}
    return sequence.generate(signature, found, layer.logistic.curve, layer.steps, steps)


def _gate_product(record: GateProduct, size: int, is_aligned: bool, extension: Extension) -> Generated | None:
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
        scratch=round_up(2 * record.depth),
    )
    return generate_conv(shape, weights, extension)
