"""Builds the Keras model of a folded ONNX graph, and gives onnxruntime as its oracle."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import onnx
import tensorflow as tf
from onnx.reference import ReferenceEvaluator

from edgekit.errors import InputError
from edgekit.frontends.keras.convert import placeholder, require_tensorflow_backend, with_any_names
from edgekit.frontends.onnx import arithmetic, convolution, movement, recurrent
from edgekit.frontends.onnx.prepare import fix_inputs, folded, read_onnx
from edgekit.frontends.onnx.values import Computed, Node, Value, laid_out
from edgekit.frontends.source import Imported, ImportOptions
from edgekit.graph.names import port_names
from edgekit.graph.tensor import Values
from edgekit.importers.onnx_file import onnx_errors, open_session
from edgekit.runners.base import frame_count

_BUILDERS = arithmetic.BUILDERS | convolution.BUILDERS | movement.BUILDERS | recurrent.BUILDERS


def import_onnx(path: Path, content: bytes, options: ImportOptions) -> Imported:
    require_tensorflow_backend()
    if options.stream:
        raise InputError("--stream is for a Keras model. Export the ONNX file for one frame a call, with its states.")
    original = read_onnx(path, content)
    shapes = fix_inputs(original, options)
    if not shapes:
        raise InputError(f"{path} has no input left. Pin fewer of them.")
    # One run shows whether the file works at these shapes, before anything is built on it.
    with onnx_errors(path):
        session = open_session(original)
        results = session.run(None, {name: np.zeros(shape, np.float32) for name, shape in shapes.items()})
    model = folded(path, original)
    output_names = [output.name for output in model.graph.output]
    inputs = {name: placeholder(position, shape) for position, (name, shape) in enumerate(shapes.items())}
    # Keras and the converter bury a layer's errors in their own, so the nodes are first built once by themselves.
    with tf.Graph().as_default():
        _build_nodes(model, list(shapes), [tf.raw_ops.Placeholder(dtype=tf.float32, shape=s) for s in shapes.values()])
    layer = _OnnxGraph(model, list(shapes), [np.shape(result) for result in results])
    tflite = with_any_names(inputs, dict(zip(output_names, layer(list(inputs.values())), strict=True)))
    ports = port_names(list(shapes), "input")
    oracle = partial(
        _run_original, session, dict(zip(ports, shapes.items(), strict=True)), port_names(output_names, "output", ports)
    )
    return Imported(tflite, oracle, "onnxruntime")


class _OnnxGraph(keras.Layer):
    """The whole graph as one layer. Each node's operations carry its name."""

    def __init__(self, model: onnx.ModelProto, inputs: Sequence[str], output_shapes: Sequence[tuple[int, ...]]) -> None:
        super().__init__(name="onnx")
        self._build_nodes = partial(_build_nodes, model, list(inputs))
        self._output_shapes = tuple(output_shapes)

    def compute_output_spec(self, inputs: Sequence[Any]) -> list[Any]:
        return [keras.KerasTensor(shape) for shape in self._output_shapes]

    def call(self, inputs: Sequence[Any]) -> list[Any]:
        return tf.autograph.experimental.do_not_convert(self._build_nodes)(inputs)


def _build_nodes(model: onnx.ModelProto, names: Sequence[str], inputs: Sequence[Any]) -> list[Any]:
    opset = next((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), 1)
    values: dict[str, Value] = {name: Computed.of(tensor) for name, tensor in zip(names, inputs, strict=True)}
    return [tf.convert_to_tensor(laid_out(value)) for value in _run_graph(model.graph, values, opset)]


def _run_graph(graph: onnx.GraphProto, outer: Mapping[str, Value], opset: int) -> list[Value]:
    values = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer} | dict(outer)
    for position, proto in enumerate(graph.node):
        attributes = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in proto.attribute}
        inputs = [values[name] if name else None for name in proto.input]
        node = Node(
            proto.name or f"{proto.op_type}_{position}", proto.op_type, inputs, attributes, len(proto.output), opset
        )
        try:
            with tf.name_scope(re.sub(r"[^A-Za-z0-9]+", "_", node.name).strip("_") or "node"):
                results = _run_node(proto, node, values)
        except InputError:
            raise
        except Exception as error:  # TensorFlow, NumPy and onnx raise many unrelated types.
            raise node.refuse(f"has operands or attributes that edgekit cannot use ({str(error)[:120]})") from None
        if any(proto.output[len(results) :]):
            raise node.refuse(f"has {len(proto.output)} outputs, of which edgekit gives only {len(results)}")
        values.update(zip(proto.output, results, strict=False))
    return [values[output.name] for output in graph.output]


def _run_node(proto: onnx.NodeProto, node: Node, values: Mapping[str, Value]) -> list[Value]:
    """onnxruntime leaves a constant or a branch only where it could not tell a shape. Here every shape is known."""
    if node.op_type == "If":
        if isinstance(node.inputs[0], Computed):
            raise node.refuse("branches on the input", "Make the condition constant with --pin, or remove the branch")
        return _run_graph(
            node.attributes["then_branch" if node.inputs[0].item() else "else_branch"], values, node.opset
        )
    if node.op_type in ("Shape", "Size") or not any(isinstance(value, Computed) for value in node.inputs):
        known = {
            name: np.broadcast_to(np.float32(0), value.shape) if isinstance(value, Computed) else value
            for name, value in zip(proto.input, node.inputs, strict=True)
            if name
        }
        return [np.asarray(result) for result in ReferenceEvaluator(proto, opsets={"": node.opset}).run(None, known)]
    if node.op_type in ("QuantizeLinear", "DynamicQuantizeLinear"):
        raise node.refuse("belongs to a quantized ONNX model", "Give edgekit the float model, which it will quantize")
    if node.op_type not in _BUILDERS:
        raise node.refuse(
            "is an operator that edgekit lacks", "Replace that layer; docs/own-model.md lists the operators"
        )
    results = _BUILDERS[node.op_type](node)
    return list(results) if isinstance(results, Sequence) else [results]


def _run_original(
    session: Any,
    inputs: Mapping[str, tuple[str, tuple[int, ...]]],
    output_names: Sequence[str],
    frames: Values,
    pairs: Sequence[tuple[str, str]],
) -> Values:
    """`inputs` has the ONNX name and the shape of each port."""
    values = {port: np.zeros(shape, np.float32) for port, (_, shape) in inputs.items()}
    results = []
    for t in range(frame_count(frames)):
        values |= {port: sequence[t] for port, sequence in frames.items()}
        feeds = {name: np.reshape(values[port], shape) for port, (name, shape) in inputs.items()}
        results.append(dict(zip(output_names, session.run(None, feeds), strict=True)))
        values |= {source: results[-1][target] for source, target in pairs}
    return {name: np.stack([result[name] for result in results]) for name in output_names}
