"""Computes the variance of each normalization in 16 bits, inside an int8 model.

A variance spans the square of its input's range. In 8 bits a quiet frame's would round to a step or two, and its
inverse square root would be far off.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from edgekit.compiler.operators import rule_of
from edgekit.graph.editor import GraphEditor
from edgekit.graph.model import Graph, Operator
from edgekit.graph.scales import Range, portable_range, scale_of

_HEADROOM = 1.5
_ON_THE_WAY = ("ADD", "MEAN", "SUM", "RESHAPE")
"""What may lie between the squares and the root."""


def widen_normalizations(editor: GraphEditor, extremes: Mapping[str, Range]) -> None:
    """`extremes` has the range of each float tensor, by its name."""
    chosen = _normalizing_operators(editor.graph())
    widened: dict[int, int] = {}

    def in_16_bits(index: int, span: Range) -> int:
        tensor = editor.tensors[index]
        scale = float(np.float32(scale_of(portable_range((min(span[0], 0), max(span[1], 1e-12)), 16), 16)))
        wide = replace(tensor, name=f"{tensor.name};int16", dtype=np.dtype(np.int16), scales=(scale,), zero_points=(0,))
        widened[index] = editor.add_tensor(
            replace(wide, data=None if tensor.data is None else wide.quantize(tensor.real_data()))
        )
        return widened[index]

    def operand(index: int) -> int:
        tensor = editor.tensors[index]
        if index in widened or tensor.dtype != np.int8:
            return widened.get(index, index)
        low, high = tensor.dequantize(np.array([-128, 127])).tolist()
        wide = in_16_bits(index, (low, high))
        return wide if tensor.data is not None else editor.add("QUANTIZE", [index], wide)

    def widen(op: Operator) -> bool:
        if op not in chosen:
            return False
        inputs, result = tuple(map(operand, op.inputs)), op.outputs[0]
        if rule_of(op).rearrange:
            output = widened[result] = editor.like(inputs[0], editor.tensors[result].shape)
        else:
            low, high = extremes[editor.tensors[result].name]
            output = in_16_bits(result, (_HEADROOM * low, _HEADROOM * high))
        options = {**op.options, "pot_scale_int16": False}
        editor.operators.append(replace(op, inputs=inputs, outputs=(output,), options=options))
        editor.add("QUANTIZE", [output], result)
        return True

    if chosen:
        editor.rewrite(widen)
        editor.drop_unused_operators()


def _normalizing_operators(graph: Graph) -> set[Operator]:
    """From the squares to each inverse square root, and the products with that root."""
    producers = {op.outputs[0]: op for op in graph.operators}
    chosen: set[Operator] = set()
    for root in graph.operators:
        if root.name != "RSQRT" or graph.tensors[root.outputs[0]].dtype != np.int8:
            continue
        chain = [root]
        while (before := producers.get(chain[-1].inputs[0])) and before.name in _ON_THE_WAY:
            chain.append(before)
        if before and before.name in ("MUL", "SQUARED_DIFFERENCE"):
            products = [op for op in graph.operators if op.name == "MUL" and root.outputs[0] in op.inputs]
            chosen.update(chain, [before], products)
    return chosen
