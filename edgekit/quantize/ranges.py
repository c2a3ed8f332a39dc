"""The range that each tensor is quantized to.

A tensor's extremes come from a few loud bins, while the outputs depend most on the quiet ones, so min and max waste
steps and follow the luck of the calibration set. Instead, each range is the one whose rounding and clipping disturb
the network's outputs least, to first order, over the calibration frames.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import tensorflow as tf
from scipy.cluster.hierarchy import DisjointSet

from edgekit.compiler.operators import rule_of
from edgekit.compiler.operators.rule import Scales
from edgekit.graph.model import Graph
from edgekit.graph.scales import Range, portable_range
from edgekit.graph.states import state_pairs
from edgekit.quantize.evaluate import evaluate

_STATE_ECHO = 12.0
"""An error in a state lasts many frames, so it counts this many times its effect on the next one."""
_SHRINKS = np.geomspace(1, 0.15, 14)
_MARGIN = 1.1
"""Real recordings reach a little further than any calibration set."""
_SLIGHT_MARGIN = 1.02
"""For a range that clips nothing of what was seen."""
_SATURATED = 6.5
"""Beyond this, an int8 LOGISTIC or TANH gives its last step."""
_HEADROOM = {8: 1.25, 16: 2.0}
_DEAD = 1e-6
"""A tensor that stays within this during calibration may wake on other input."""


@dataclass(frozen=True)
class Trace:
    """By tensor index: the float values on the calibration frames, and the outputs' sensitivity to each value."""

    values: dict[int, np.ndarray]
    gradients: dict[int, np.ndarray]


def trace(graph: Graph, frames: Mapping[str, np.ndarray]) -> Trace:
    """The gradients are of one random projection of each frame's outputs, whose square estimates their error."""
    inputs = {name: tf.constant(value) for name, value in frames.items()}
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(inputs)
        values = {i: value for i, value in evaluate(graph, inputs).items() if graph.tensors[i].data is None}
    rng = np.random.default_rng(0)
    outputs = {name: values[index] for name, index in graph.outputs.items()}
    pairs = state_pairs(graph.inputs, graph.outputs)
    seeds = {name: rng.choice(np.array([-1, 1], np.float32), value.shape) for name, value in outputs.items()}
    seeds |= {name: 0 * seeds[name] for _, name in pairs}
    zero = tf.UnconnectedGradients.ZERO
    by_input = tape.gradient(outputs, inputs, seeds, zero)
    seeds |= {b: _STATE_ECHO * np.roll(by_input[a].numpy(), -1, axis=0) for a, b in pairs}
    gradients = {i: np.asarray(part) for i, part in tape.gradient(outputs, values, seeds, zero).items()}
    # A few frames, on which the network hesitates, are far more sensitive than the rest and would decide every range.
    norms = np.sqrt(sum(np.square(part).reshape(len(part), -1).sum(axis=1) for part in gradients.values()))
    weights = 1 / np.maximum(norms, np.median(norms) + 1e-20)
    gradients = {i: (part.T * weights).T for i, part in gradients.items()}
    return Trace({i: np.asarray(value) for i, value in values.items()}, gradients)


def choose_ranges(
    graph: Graph, traced: Trace, extremes: Mapping[int, Range], bits: int, clips: bool
) -> dict[int, Range]:
    """A range for every computed tensor. `extremes` are over all frames, and take the place of the sample's."""
    states = {graph.inputs[name] for name, _ in graph.state_pairs}
    producers = {index: rule_of(op).scales for op in graph.operators for index in op.outputs}
    groups = _groups(graph, producers)
    ranges: dict[int, Range] = {}
    for group in groups:
        seen = [extremes.get(i) or (traced.values[i].min(), traced.values[i].max()) for i in group]
        low, high = min(0.0, *(float(a) for a, _ in seen)), max(0.0, *(float(b) for _, b in seen))
        if fixed := [producers[i] for i in group if i in producers and producers[i].is_fixed]:
            chosen = _unit_range(bits, signed=fixed[0] == Scales.MINUS_ONE_TO_ONE)
        elif high - low < _DEAD:
            chosen = _unit_range(bits, signed=True)
        elif states.intersection(group):
            chosen = _state_range(low, high, bits)
        elif bits == 16:
            chosen = (low * _HEADROOM[bits], high * _HEADROOM[bits])
        elif not clips:
            limit = _SATURATED if _only_saturates(graph, group) else np.inf
            chosen = (max(low * _SLIGHT_MARGIN, -limit), min(high * _SLIGHT_MARGIN, limit))
        else:
            computed = [i for i in group if producers.get(i) not in (Scales.OF_INPUT, Scales.SHARED)]
            chosen = _search(traced, computed or group, low, high)
        ranges |= dict.fromkeys(group, portable_range(chosen, bits))

    for op in graph.operators:
        adjust = rule_of(op).adjust_range
        if not adjust or op.inputs[0] not in ranges or op.fused_activation:
            continue
        group = next(group for group in groups if op.outputs[0] in group)
        has_own_range = sum(producers.get(i) != Scales.OF_INPUT for i in group) == 1
        if has_own_range and (adjusted := adjust(graph, op, ranges, bits)):
            ranges |= dict.fromkeys(group, adjusted)
    return ranges


def _only_saturates(graph: Graph, group: list[int]) -> bool:
    """Whether these tensors, which share a scale, are read only by functions that level off."""
    members = set(group)
    readers = [op for op in graph.operators if members.intersection(op.inputs) and not rule_of(op).rearrange]
    level_off = all(rule_of(op).scales.is_fixed and rule_of(op).on_int8 for op in readers)
    return level_off and not members.intersection(graph.outputs.values())


def _unit_range(bits: int, signed: bool) -> Range:
    """The range whose scale is the power of two that the runtimes demand of an output with a fixed range."""
    if bits == 16:
        return 0.0, 1 - 2**-15
    return (-1.0, 1 - 2**-7) if signed else (0.0, 1 - 2**-8)


def _state_range(low: float, high: float, bits: int) -> Range:
    """A clipped state would be wrong for many frames, so it is never clipped. One with no bound gets headroom."""
    roomy = (low * _HEADROOM[bits], high * _HEADROOM[bits])
    # A state that comes close to 1 and never passes it is that of a GRU, or the output of an LSTM.
    return _unit_range(bits, signed=True) if max(-low, high) <= 1 < max(-roomy[0], roomy[1]) else roomy


def _groups(graph: Graph, producers: Mapping[int, Scales]) -> list[list[int]]:
    """The tensors that share a scale: across data movement, both ends of a state, and the parts of a whole."""
    sets = DisjointSet(index for index, tensor in enumerate(graph.tensors) if tensor.data is None)
    for a, b in state_pairs(graph.inputs, graph.outputs):
        sets.merge(graph.inputs[a], graph.outputs[b])
    for scales in (Scales.OF_INPUT, Scales.SHARED):
        for op in (op for op in graph.operators if rule_of(op).scales == scales):
            for index in (i for i in (*op.inputs, *op.outputs) if i in sets):
                # A part with a fixed scale stays apart, and the quantizer rescales it on its way in.
                is_fixed = any(i in producers and producers[i].is_fixed for i in sets.subset(index))
                if scales == Scales.OF_INPUT or not is_fixed:
                    sets.merge(index, op.outputs[0])
    return [sorted(group) for group in sets.subsets()]


def _search(traced: Trace, tensors: list[int], low: float, high: float) -> Range:
    """The best 8-bit range within (low, high) for these tensors together."""
    values, gradients = (
        np.concatenate([part[i].reshape(len(part[i]), -1) for i in tensors], axis=1)
        for part in (traced.values, traced.gradients)
    )
    rounding = float(np.sum(np.square(gradients, dtype=np.float64))) / 12 / 255**2
    lows, highs = low * _SHRINKS, high * _SHRINKS
    clipping = _clipping(-values, gradients, -lows)[:, None] + _clipping(values, gradients, highs)
    i, j = np.unravel_index(np.argmin(clipping + rounding * (highs - lows[:, None]) ** 2), clipping.shape)
    return max(low, lows[i] * _MARGIN), min(high, highs[j] * _MARGIN)


def _clipping(values: np.ndarray, gradients: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """The squared output error from clipping above each of the falling limits."""
    frames, columns = np.nonzero(values > limits[-1])
    above, effect = values[frames, columns], gradients[frames, columns]
    return np.array([np.sum(np.bincount(frames, effect * np.maximum(above - limit, 0)) ** 2) for limit in limits])
