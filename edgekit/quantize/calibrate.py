"""The frames that quantization is fitted on, with states that come from really streaming the float model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from edgekit.errors import InputError
from edgekit.graph.model import Graph
from edgekit.runners.base import frame_count
from edgekit.runners.litert import LiteRTStreamRunner

Sequences = Sequence[Mapping[str, np.ndarray]]
"""Separate streams: for each, the signal inputs by name, with frames along the first axis."""

_VALUE_BUDGET, _VALUE_LIMIT = 40_000_000, 140_000_000
_FRAME_LIMITS, _FEWEST_FRAMES = (128, 1024), 16
"""The frames that are kept fill the budget of values within these counts; fewer only to stay under the limit."""
_BLOCK = 256


@dataclass(frozen=True)
class Calibration:
    """`frames` has every input of frames spread over the streams. `extremes` has the range of each state, by tensor
    index, over all of their frames."""

    frames: dict[str, np.ndarray]
    extremes: dict[int, tuple[float, float]]


def calibrate(reference: bytes, graph: Graph, sequences: Sequences) -> Calibration:
    runner = LiteRTStreamRunner(reference)
    lengths = list(map(frame_count, sequences))
    values = sum(tensor.size for tensor in graph.tensors if tensor.data is None)
    count = int(np.clip(_VALUE_BUDGET // values, *_FRAME_LIMITS))
    count = min(count, max(_VALUE_LIMIT // values, _FEWEST_FRAMES), sum(lengths))
    chosen = np.zeros(sum(lengths), bool)
    chosen[np.random.default_rng(0).choice(len(chosen), count, replace=False)] = True

    kept: dict[str, list[np.ndarray]] = {name: [] for name in runner.inputs}
    extremes = {graph.inputs[name]: (0.0, 0.0) for name, _ in runner.state_pairs}
    for sequence, wanted in zip(sequences, np.split(chosen, np.cumsum(lengths)[:-1]), strict=True):
        runner.reset()
        for start in range(0, len(wanted), _BLOCK):
            block = slice(start, start + _BLOCK)
            inputs, before = {name: frames[block] for name, frames in sequence.items()}, runner.states
            outputs = runner.run(inputs)
            if not all(np.isfinite(values).all() for values in outputs.values()):
                raise InputError("The float model gives NaN or infinite values on the calibration data. Check both.")
            for a, b in runner.state_pairs:
                inputs[a] = np.concatenate([before[a][None], outputs[b][:-1]])
                low, high = extremes[graph.inputs[a]]
                extremes[graph.inputs[a]] = (min(low, outputs[b].min()), max(high, outputs[b].max()))
            for name, frames in inputs.items():
                kept[name].append(frames[wanted[block]].reshape(-1, *runner.inputs[name].shape))
    return Calibration({name: np.concatenate(parts, dtype=np.float32) for name, parts in kept.items()}, extremes)
