"""Where inside an integer network the loss arises: saturated states, and the layers that lose most."""

from collections.abc import Sequence

import numpy as np

from edgekit.compiler.operators import rule_of
from edgekit.graph.reader import read_graph
from edgekit.graph.tensor import Values
from edgekit.runners.base import StreamRunner, blocks_of
from edgekit.runners.litert import LiteRTStreamRunner
from edgekit.verify.metrics import energies, ratio_db
from edgekit.verify.result import LayerLoss, Saturation

_WELL_OUTSIDE = 0.02
_LAYER_FRAMES, _LAYER_ROWS = 64, 12


def saturation(runner: StreamRunner, reference: StreamRunner, sequences: Sequence[Values]) -> list[Saturation]:
    """Streams the integer and the float network on the same frames, each stream from its start."""
    counts = {name: np.zeros(3) for name, _ in runner.state_pairs}
    for sequence in sequences if counts else ():
        runner.reset()
        reference.reset()
        for block in blocks_of(sequence, runner):
            stored, exact = runner.run(block), reference.run(block)
            for name, output in runner.state_pairs:
                limits = np.iinfo(stored[output].dtype)
                low, high = runner.dequantize(output, np.array([limits.min, limits.max]))
                slack = _WELL_OUTSIDE * (high - low)
                at_limit = np.isin(stored[output], [limits.max, limits.min] if low < 0 else [limits.max])
                beyond = (exact[output] < low - slack) | (exact[output] > high + slack)
                counts[name] += at_limit.sum(), beyond.sum(), beyond.size
    return [Saturation(name, float(at / total), float(beyond / total)) for name, (at, beyond, total) in counts.items()]


def layer_losses(network: bytes, reference: bytes, frames: Values) -> list[LayerLoss]:
    """The operators whose output is furthest below their inputs in SNR against float, worst first."""
    graph = read_graph(network)
    float_indices = {tensor.name: index for index, tensor in enumerate(read_graph(reference).tensors)}
    shared = {
        i: float_indices[t.name] for i, t in enumerate(graph.tensors) if t.data is None and t.name in float_indices
    }
    integer, exact = (LiteRTStreamRunner(model, keep_tensors=True) for model in (network, reference))
    sums = {index: np.zeros(2) for index in shared}
    for t in range(min(_LAYER_FRAMES, *map(len, frames.values()))):
        for runner in (integer, exact):
            runner.step({name: values[t] for name, values in frames.items()})
        for index, float_index in shared.items():
            sums[index] += energies(exact.tensor(float_index), graph.tensors[index].dequantize(integer.tensor(index)))
    snrs = {index: ratio_db(*total) for index, total in sums.items() if total[0]}
    rows = []
    # A value that only goes into a saturating function is clipped on purpose, so the loss shows after that function.
    squashed = {op.inputs[0] for op in graph.operators if rule_of(op).scales.is_fixed}
    for op in graph.operators:
        output = op.outputs[0]
        if output in snrs and (inputs := [snrs[i] for i in op.inputs if i in snrs]):
            if output in squashed:
                snrs[output] = min(inputs)
            else:
                rows.append(LayerLoss(op.layer, op.name, snrs[output], min(inputs) - snrs[output]))
    return sorted(rows, key=lambda row: -row.loss_db)[:_LAYER_ROWS]
