"""Choose the integer weights and biases so that each layer best reproduces the float network.

The layers are taken in order, each on the inputs that the integer network really gives it. A least-squares step
absorbs the systematic error of the roundings before it. The weights are then rounded one column at a time, each
column's error being passed to the columns not yet rounded (Frantar et al., "GPTQ", 2022).
"""

from collections import Counter
from dataclasses import replace

import numpy as np
from ai_edge_litert.tools import flatbuffer_utils

from edgekit.compiler.operators import rule_of
from edgekit.compiler.operators.rule import Value
from edgekit.graph.model import Graph, Operator
from edgekit.graph.reader import read_graph
from edgekit.graph.tensor import Tensor
from edgekit.quantize.evaluate import apply, constants
from edgekit.quantize.ranges import Trace

_SPARSE = 0.25
"""A matrix with a larger share of zeros is a filter bank or was pruned. Refitting would fill in its zeros."""
_RIDGE = 0.01
_MAX_COLUMNS = 2048


def refit(integer: bytes, reference: Graph, traced: Trace, most_values: int | None) -> bytes:
    """The integer model with new weights and biases, and the same scales."""
    graph = read_graph(integer)
    float_ops = {reference.tensors[op.outputs[0]].name: op for op in reference.operators}
    uses = Counter(index for op in graph.operators for index in op.inputs)
    values = constants(graph)
    for name, index in graph.inputs.items():
        values[index] = _rounded(graph.tensors[index], traced.values[reference.inputs[name]])
    fitted: dict[int, np.ndarray] = {}
    for op in graph.operators:
        own = [i for i in op.inputs[1:] if i >= 0 and uses[i] == 1 and graph.tensors[i].data is not None]
        float_op = float_ops.get(graph.tensors[op.outputs[0]].name)
        if _can_refit(graph, op) and len(own) == 2 and float_op and graph.tensors[op.inputs[0]].data is None:
            for index, stored in zip(
                own, _fit(graph, op, values[op.inputs[0]], reference, float_op, traced, most_values), strict=True
            ):
                tensor = graph.tensors[index]
                fitted[index] = stored.reshape(tensor.shape).astype(tensor.dtype)
                values[index] = replace(tensor, data=fitted[index]).real_data()[None]
        for index, value in zip(op.outputs, apply(graph, op, values), strict=True):
            values[index] = _rounded(graph.tensors[index], np.asarray(value))
    return _with_constants(integer, fitted)


def _can_refit(graph: Graph, op: Operator) -> bool:
    """A grouped convolution keeps its rounded weights."""
    layout = rule_of(op).weights
    if layout is None:
        return False
    x, weights = (graph.tensors[index].shape for index in op.inputs[:2])
    return layout.is_depthwise or len(weights) == 2 or x[-1] == weights[-1]


def _rounded(tensor: Tensor, real: np.ndarray) -> np.ndarray:
    limits = np.iinfo(tensor.dtype)
    steps = np.rint(real / np.float32(tensor.scale)).clip(
        limits.min - tensor.zero_point, limits.max - tensor.zero_point
    )
    return steps * np.float32(tensor.scale)


def _fit(
    graph: Graph, op: Operator, x: Value, reference: Graph, float_op: Operator, traced: Trace, most_values: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """The stored weights and bias of one layer."""
    layout = rule_of(op).weights
    assert layout
    weights, bias = (graph.tensors[index] for index in op.inputs[1:])
    # In float64, the order in which a BLAS library sums cannot change a rounding, so exports repeat exactly.
    exact, exact_bias = (reference.tensors[index].real_data() for index in float_op.inputs[1:])
    float_x, gradients = traced.values[float_op.inputs[0]], traced.gradients[float_op.outputs[0]]
    # Large images have more positions than the fit needs, so evenly spaced ones are taken, a frame at a time.
    positions = gradients.size // weights.shape[layout.channel_axis]
    depth = int(np.prod(layout.im2col(op, float_x[:1], weights.shape).shape[1:]))
    step = 1 + positions * depth // most_values if most_values else 1

    def rows_of(values: Value) -> np.ndarray:
        parts = [values] if step == 1 else np.split(np.asarray(values), len(values))
        return np.concatenate(
            [np.asarray(layout.im2col(op, part, weights.shape))[::step].astype(float) for part in parts]
        )

    seen, wanted = rows_of(x), rows_of(float_x)
    by_position = gradients.reshape(len(gradients), positions // len(gradients), -1)[:, ::step]
    importance = np.linalg.norm(by_position.reshape(len(seen), -1), axis=1) + 1e-20
    importance /= importance.sum()
    mean_seen, mean_wanted = (np.tensordot(importance, rows, 1) for rows in (seen, wanted))
    stored, rounded = weights.data, weights.real_data()
    assert stored is not None
    if layout.is_depthwise:
        shape = (*mean_seen.shape, -1)
        offset = (mean_wanted[..., None] * exact.reshape(shape) - mean_seen[..., None] * rounded.reshape(shape)).sum(0)
    else:
        matrix, scales = exact.reshape(len(exact), -1), np.reshape(weights.scales, (-1, 1))
        if np.mean(np.abs(matrix) < 1e-7) < _SPARSE and matrix.shape[1] <= _MAX_COLUMNS:
            root = np.sqrt(importance)[:, None]
            centred = (rows.reshape(len(rows), -1) * root for rows in (seen - mean_seen, wanted - mean_wanted))
            stored = _round_matrix(matrix, scales, *centred)
        offset = matrix @ mean_wanted.ravel() - (stored.reshape(matrix.shape) * scales) @ mean_seen.ravel()
    return stored, np.rint((exact_bias + offset.ravel()) / bias.scales).clip(-(2**30), 2**30)


def _round_matrix(matrix: np.ndarray, scales: np.ndarray, seen: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Integers q for which `seen @ (q * scales).T` is close to `wanted @ matrix.T`."""
    rows, columns = seen.shape
    hessian = seen.T @ seen
    energy = np.diag(hessian)
    # Few rows for many columns would be fitted by chance, so the pull towards the float weights grows with their ratio.
    hessian = hessian + np.diag((_RIDGE + columns / rows) * (energy + 0.01 * energy.mean()) + 1e-12)
    inverse = np.linalg.inv(hessian)
    target = (matrix + (inverse @ (seen.T @ (wanted - seen)) @ matrix.T).T) / scales
    order = np.argsort(-energy, kind="stable")
    carry = np.linalg.cholesky(inverse[np.ix_(order, order)])
    target = target.T[order]
    for j in range(columns):
        nearest = np.rint(target[j]).clip(-127, 127)
        target[j:] -= np.outer(carry[j:, j] / carry[j, j], target[j] - nearest)
        target[j] = nearest
    return target[np.argsort(order)].T


def _with_constants(tflite: bytes, replacements: dict[int, np.ndarray]) -> bytes:
    model = flatbuffer_utils.read_model_from_bytearray(bytearray(tflite))
    tensors = model.subgraphs[0].tensors
    for index, stored in replacements.items():
        if sum(tensor.buffer == tensors[index].buffer for tensor in tensors) > 1:
            tensors[index].buffer = len(model.buffers)
            model.buffers.append(type(model.buffers[0])())
        model.buffers[tensors[index].buffer].data = np.frombuffer(stored.tobytes(), np.uint8)
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))
