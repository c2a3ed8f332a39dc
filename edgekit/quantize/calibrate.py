"""The frames that quantization is fitted on, with states that come from really streaming the float model."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from edgekit.errors import InputError
from edgekit.graph.model import Graph
from edgekit.graph.scales import Range
from edgekit.graph.states import signals
from edgekit.graph.tensor import Sequences, Values
from edgekit.quantize.evaluate import evaluate
from edgekit.runners.base import frame_count
from edgekit.runners.litert import LiteRTStreamRunner

_VALUE_BUDGET, _VALUE_LIMIT = 40_000_000, 140_000_000
_FRAME_LIMITS, _FEWEST_FRAMES = (128, 1024), 16
"""The sample fills the budget of values within these counts of frames. It has fewer only to stay under the limit."""
_VALUE_LIMIT_OF_ANY_MODEL, _FEWEST_FRAMES_OF_ANY_MODEL = 12_000_000, 4
_BLOCK_FRAMES, _BLOCK_VALUES = 256, 4_000_000
_MOST_COLUMNS = 256


@dataclass(frozen=True)
class Calibration:
    frames: Values
    """A sample of the frames, with every input, states included."""
    extremes: dict[int, Range]
    """By tensor index, the range over all frames: of each state, or of every tensor."""


def calibrate(reference: bytes, graph: Graph, sequences: Sequences, covers_every_frame: bool) -> Calibration:
    """The streams are run in blocks, so that memory does not grow with their length."""
    total = sum(map(frame_count, sequences))
    values = sum(tensor.size for tensor in graph.tensors if tensor.data is None)
    count = int(np.clip(_VALUE_BUDGET // values, *_FRAME_LIMITS))
    if covers_every_frame:
        count = min(count, max(_VALUE_LIMIT_OF_ANY_MODEL // values, _FEWEST_FRAMES_OF_ANY_MODEL), total)
    else:
        count = min(count, max(_VALUE_LIMIT // values, _FEWEST_FRAMES), total)
    chosen = np.random.default_rng(0).choice(total, count, replace=False)
    block = int(np.clip(_BLOCK_VALUES // values, 1, _BLOCK_FRAMES))
    extremes = {graph.inputs[name]: (0.0, 0.0) for name, _ in graph.state_pairs}
    if covers_every_frame:
        ranges, rarest = _survey(graph, _blocks(reference, sequences, block))
        extremes |= ranges
        chosen = np.array(list(dict.fromkeys([*rarest[: count // 2], *chosen.tolist()]))[:count])

    kept: dict[str, list[np.ndarray]] = {name: [] for name in graph.inputs}
    for first, inputs, outputs in _blocks(reference, sequences, block):
        wanted = np.isin(np.arange(frame_count(inputs)) + first, chosen)
        for name, frames in inputs.items():
            kept[name].append(frames[wanted])
        for source, target in graph.state_pairs:
            low, high = extremes[graph.inputs[source]]
            extremes[graph.inputs[source]] = (min(low, outputs[target].min()), max(high, outputs[target].max()))
    return Calibration({name: np.concatenate(parts, dtype=np.float32) for name, parts in kept.items()}, extremes)


def _blocks(reference: bytes, sequences: Sequences, size: int) -> Iterator[tuple[int, Values, Values]]:
    """For each block: the number of its first frame among all, every input of the float model, and every output."""
    runner, first = LiteRTStreamRunner(reference), 0
    for sequence in sequences:
        runner.reset()
        for start in range(0, frame_count(sequence), size):
            inputs = {
                name: frames[start : start + size].reshape(-1, *runner.inputs[name].shape)
                for name, frames in sequence.items()
            }
            before, outputs = runner.states, runner.run(inputs)
            if not all(np.isfinite(values).all() for values in outputs.values()):
                raise InputError("The float model gives NaN or infinite values on the calibration data. Check both.")
            for source, target in runner.state_pairs:
                inputs[source] = np.concatenate([before[source][None], outputs[target][:-1]])
            yield first, inputs, outputs
            first += frame_count(inputs)


def _survey(graph: Graph, blocks: Iterator[tuple[int, Values, Values]]) -> tuple[dict[int, Range], list[int]]:
    """The range of every tensor, and the frames in which an extreme was reached. Those of the outputs come first."""
    ports = [graph.outputs[name] for name in signals(graph.outputs)] + [graph.inputs[k] for k in signals(graph.inputs)]
    # For each tensor, as [least or greatest][column]: the record, negated for the least, and the frame that holds it.
    records: dict[int, np.ndarray] = {}
    holders: dict[int, np.ndarray] = {}
    for first, inputs, _ in blocks:
        for index, value in evaluate(graph, inputs).items():
            tensor = graph.tensors[index]
            if tensor.data is not None:
                continue
            columns = tensor.size if index in ports and tensor.size <= _MOST_COLUMNS else 1
            rows = np.asarray(value).reshape(len(value), -1, columns)
            if not np.isfinite(rows).all():
                raise InputError(f"Tensor {tensor.name!r} is NaN or infinite on the calibration data. Check both.")
            signed = np.stack([-rows.min(axis=1), rows.max(axis=1)])
            is_record = signed.max(axis=1) > records.get(index, -np.inf)
            records[index] = np.where(is_record, signed.max(axis=1), records.get(index, 0))
            holders[index] = np.where(is_record, first + signed.argmax(axis=1), holders.get(index, 0))
    ranges = {index: (-float(record[0].max()), float(record[1].max())) for index, record in records.items()}
    frames = [frame for index in (*ports, *holders) if index in holders for frame in holders[index].ravel().tolist()]
    return ranges, list(dict.fromkeys(frames))
