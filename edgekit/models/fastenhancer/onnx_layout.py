"""Name the tensors of an ONNX export by their place in its graph, since the exporters leave most of them anonymous.

This reads the weights alone. What the graph does with them is checked by running it.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from edgekit.errors import InputError
from edgekit.importers.onnx_file import initializers, onnx_errors, open_session
from edgekit.models.fastenhancer.checkpoint import onnx_gru

_LETTERS = {"Conv": "C", "MatMul": "M", "Gemm": "M", "GRU": "G", "ConvTranspose": "T"}
# Encoder; projection down; blocks of a GRU (one node, or its input product) and three products; projection up; decoder.
_LAYOUT = re.compile(r"(?P<encoder>C+)MC(?P<blocks>([GM]MMM)+)MC(?P<decoder>(CC)*)CT")


@dataclass
class _Layer:
    """A node with weights, and the constants added to its result before the next such node."""

    kind: str
    order: int
    weight: np.ndarray
    bias: np.ndarray | None = None
    recurrent: np.ndarray | None = None
    embedding: np.ndarray | None = None

    def bias_or_zeros(self) -> np.ndarray:
        """Optimizers drop a bias that is all zeros."""
        if self.bias is not None:
            return self.bias
        size = self.weight.shape[0 if self.kind == "C" else 1]
        return np.zeros((1, 2 * size) if self.kind == "G" else size, np.float32)


def onnx_tensors(model: onnx.ModelProto, path: Path) -> dict[str, np.ndarray]:
    """The tensors under the names of `fastenhancer_weight_shapes`, at whatever sizes the file has."""
    constants = _constants(model, path)
    try:
        return _name(*_trace(model.graph, constants))
    except (LookupError, ValueError):
        raise InputError(
            f"{path} is not a FastEnhancer: its layers are those of another architecture. "
            "Give an export of upstream's model fastenhancer.default."
        ) from None


def _constants(model: onnx.ModelProto, path: Path) -> dict[str, np.ndarray]:
    """The initializers, and the weights that a graph which was never simplified computes from them."""
    constants = initializers(model, path)
    known, nodes = {"", *constants}, []
    for node in model.graph.node:
        if known.issuperset(node.input):
            known.update(node.output)
            nodes.append(node)
    operands = {name for node in model.graph.node if node.op_type in (*_LETTERS, "Add") for name in node.input}
    if wanted := sorted(operands & known - {"", *constants}):
        outputs = [onnx.ValueInfoProto(name=name) for name in wanted]
        graph = onnx.helper.make_graph(nodes, "constants", [], outputs, model.graph.initializer)
        with onnx_errors(path):
            part = onnx.helper.make_model(graph, ir_version=model.ir_version, opset_imports=model.opset_import)
            constants.update(zip(wanted, open_session(part).run(wanted, {}), strict=True))
    return constants


def _trace(graph: onnx.GraphProto, constants: dict[str, np.ndarray]) -> tuple[list[_Layer], list[_Layer]]:
    """Gives the layers on the signal's path in order, and the products that depend only on a state, by state."""
    signal, *caches = [value.name for value in graph.input if value.name not in constants]
    chain: list[_Layer] = []
    recurrent: list[_Layer] = []
    # The last layer behind each value. The signal's layers count up from 0, and those of state i are i - len(caches).
    behind = {name: _Layer("", i - len(caches), np.empty(0)) for i, name in enumerate([*caches, signal])}
    for node in graph.node:
        if node.op_type == "Shape" or not (sources := [behind[name] for name in node.input if name in behind]):
            continue
        layer = max(sources, key=lambda source: source.order)
        weights = [constants[name] for name in node.input if name in constants]
        if node.op_type in _LETTERS and weights:
            layer = _layer(node, weights, layer.order if layer.order < 0 else len(chain) + 1)
            (recurrent if layer.order < 0 else chain).append(layer)
        elif node.op_type == "Add" and weights and layer.kind == "M" and weights[0].dtype.kind == "f":
            if weights[0].size > layer.weight.shape[-1]:
                layer.embedding = weights[0].reshape(weights[0].shape[-2:])
            elif weights[0].size == layer.weight.shape[-1]:
                layer.bias = weights[0].ravel()
        elif node.op_type == "BatchNormalization" and layer.kind == "M":
            # Upstream leaves the blocks' batch norms unfolded in a model that has no weight norm.
            gain, shift, mean, variance = weights
            scale = gain / np.sqrt(variance + next((a.f for a in node.attribute if a.name == "epsilon"), 1e-5))
            layer.weight, layer.bias = layer.weight * scale, shift + (layer.bias_or_zeros() - mean) * scale
        behind.update(dict.fromkeys(filter(None, node.output), layer))
    return chain, sorted(recurrent, key=lambda layer: layer.order)


def _layer(node: onnx.NodeProto, weights: list[np.ndarray], order: int) -> _Layer:
    layer = _Layer(_LETTERS[node.op_type], order, weights.pop(0))
    if node.op_type == "GRU":
        layer.recurrent = weights.pop(0)
    if any(attribute.name == "transB" and attribute.i for attribute in node.attribute):
        layer.weight = layer.weight.T
    layer.bias = weights[0] if weights else None
    return layer


def _name(chain: list[_Layer], recurrent: list[_Layer]) -> dict[str, np.ndarray]:
    if not (layout := _LAYOUT.fullmatch("".join(layer.kind for layer in chain))):
        raise LookupError
    members = ("rnn", "rnn_fc", "attn.qkv", "attn_fc")
    paths = [
        "enc_pre.0",
        *(f"encoder.{i}.0" for i in range(len(layout["encoder"]) - 1)),
        *("rf_pre.0", "rf_pre.1"),
        *(f"rf_block.{k}.{member}" for k in range(len(layout["blocks"]) // 4) for member in members),
        *("rf_post.0", "rf_post.1"),
        *(f"decoder.{i}.{member}" for i in range(len(layout["decoder"]) // 2) for member in (0, 2)),
        *("dec_post.0", "dec_post.2"),
    ]
    tensors: dict[str, np.ndarray] = {}
    for path, layer in zip(paths, chain, strict=True):
        if layer.recurrent is not None:
            tensors |= {f"{path}.W": layer.weight, f"{path}.R": layer.recurrent, f"{path}.B": layer.bias_or_zeros()}
        elif path.endswith(".rnn"):
            state = recurrent.pop(0)
            tensors |= onnx_gru(path, layer.weight.T, state.weight.T, layer.bias_or_zeros(), state.bias_or_zeros())
        else:
            tensors[f"{path}.weight"] = layer.weight
            if layer.bias is not None or not path.endswith(("rf_pre.0", "rf_post.0", "qkv")):
                tensors[f"{path}.bias"] = layer.bias_or_zeros()
        if layer.embedding is not None:
            tensors[f"{path.rpartition('.')[0]}.pe"] = layer.embedding
    return tensors
