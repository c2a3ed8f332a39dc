"""Estimates a call's instructions and cycles from its graph, as a sum of prices for each kind of work.

costs.csv holds the prices of edgekit's own kernels. tools/fit_costs.py fits them to what `edgekit profile` finds.
"""

import csv
import math
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from edgekit.bundle.manifest import AudioInfo
from edgekit.compiler.operators import rule_of
from edgekit.compiler.passes.channels import without_dead_channels
from edgekit.graph.model import Graph, Operator

PRICES_FILE = Path(__file__).with_name("costs.csv")
Unit = Literal["instructions", "cycles"]

_POOLS = ("AVERAGE_POOL_2D", "MAX_POOL_2D")
_REDUCTIONS = ("MEAN", "REDUCE_MAX", "SUM")
_WEIGHTED = ("CONV_2D", "FULLY_CONNECTED")
# TFLite Micro with CMSIS-NN: instructions for each multiply-add and each computed value, from FastEnhancer-T.
_MICRO_INSTRUCTIONS = {
    ("cortex-m55", "int8"): (3.39, 93),
    ("cortex-m55", "int16x8"): (1.11, 24),
    ("cortex-m55", "float32"): (8.8, 308),
    ("cortex-m4", "int8"): (7.22, 68),
    ("cortex-m4", "int16x8"): (2.64, 48),
    ("cortex-m4", "float32"): (6.6, 77),
}
# Its cycles an instruction. The first two are modelled, on FastEnhancer-T, and the rest are assumed.
_MICRO_CYCLES = dict(zip(_MICRO_INSTRUCTIONS, (1.12, 1.17, 1.5, 1.5, 1.5, 1.5), strict=True))


class Work(NamedTuple):
    """What one call does, or the price of each kind of work."""

    macs: float
    """The multiply-adds, but for those of depthwise convolutions."""
    depthwise_macs: float
    weights: float
    """The weights of convolutions and dense layers. Loading them dominates where each is used only once."""
    values: float
    """The values that arithmetic operators compute."""
    pooled_values: float
    """The values that pools and reductions read."""
    operators: float
    fft_points: float


def _depthwise_macs(graph: Graph, op: Operator) -> int:
    """On a single input channel it is an ordinary convolution, and costs as little."""
    if graph.tensors[op.inputs[0]].shape[-1] == 1:
        return 0
    return graph.tensors[op.outputs[0]].size * math.prod(graph.tensors[op.inputs[1]].shape[:-1])


def _pooled_values(graph: Graph, op: Operator) -> int:
    if op.name in _POOLS:
        return graph.tensors[op.outputs[0]].size * op.options["filter_height"] * op.options["filter_width"]
    return graph.tensors[op.inputs[0]].size if op.name in _REDUCTIONS else 0


def work_of(graph: Graph, macs: int, audio: AudioInfo | None) -> Work:
    graph = without_dead_channels(graph)
    operators = graph.operators
    depthwise = min(macs, sum(_depthwise_macs(graph, op) for op in operators if op.name == "DEPTHWISE_CONV_2D"))
    return Work(
        macs=macs - depthwise,
        depthwise_macs=depthwise,
        weights=sum(graph.tensors[op.inputs[1]].size for op in operators if op.name in _WEIGHTED),
        values=sum(graph.tensors[op.outputs[0]].size for op in operators if rule_of(op).is_costly),
        pooled_values=sum(_pooled_values(graph, op) for op in operators),
        operators=len(operators),
        fft_points=audio.n_fft if audio else 0,
    )


@cache
def prices() -> dict[tuple[str, str, str], Work]:
    """By core, precision and unit."""
    with PRICES_FILE.open(encoding="utf-8", newline="") as file:
        return {
            (row["core"], row["precision"], row["unit"]): Work(*(float(row[kind]) for kind in Work._fields))
            for row in csv.DictReader(file)
        }


def cost(work: Work, core: str, precision: str, engine: str, unit: Unit) -> int:
    """To three significant digits."""
    price = prices()[core, precision, unit]
    if engine == "tflm":
        scale = _MICRO_CYCLES[core, precision] if unit == "cycles" else 1
        per_mac, per_value = (scale * instructions for instructions in _MICRO_INSTRUCTIONS[core, precision])
        total = per_mac * (work.macs + work.depthwise_macs) + per_value * work.values
        total += price.fft_points * work.fft_points
    else:
        total = sum(amount * each for amount, each in zip(work, price, strict=True))
    return round(float(f"{total:.3g}"))
