"""Reads an ONNX file, fixes its free axes and pinned inputs, and folds its constants and branches."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from google.protobuf.message import DecodeError

from edgekit.compiler.passes.check import MAX_ELEMENTS
from edgekit.errors import InputError
from edgekit.frontends.source import MAX_DEPTH, ImportOptions, free_axes_error
from edgekit.graph.reader import MAX_OPERATORS
from edgekit.importers.limits import check_size
from edgekit.importers.onnx_file import onnx_errors

_MAX_NODES = 5 * MAX_OPERATORS
"""Most nodes of a file that was never simplified are constants and arithmetic on shapes."""


def read_onnx(path: Path, content: bytes) -> onnx.ModelProto:
    """Weights in another file are read if it lies in the model's own folder, as PyTorch writes them."""
    try:
        model = onnx.load_model_from_string(content)
    except DecodeError:
        raise InputError(f"{path} is not a whole ONNX file. Download or export it again.") from None
    nodes = list(_all_nodes(path, model.graph, 0))
    if len(nodes) > _MAX_NODES:
        raise InputError(
            f"{path} has {len(nodes):,} nodes, and the limit is {_MAX_NODES:,}. Export it for one frame a call."
        )
    own_functions = {(function.domain, function.name) for function in model.functions}
    for node in nodes:
        if node.domain not in ("", "ai.onnx") and (node.domain, node.op_type) not in own_functions:
            raise InputError(
                f"Node {node.name!r} of {path} is the custom operator {node.op_type}. Export it with standard ones."
            )
        if node.op_type in ("Loop", "Scan"):
            raise InputError(
                f"Node {node.name!r} of {path} is a {node.op_type}. Export the model for one frame a call."
            )
    with onnx_errors(path):
        size = sum(4 * int(np.prod(tensor.dims, dtype=object)) for tensor in model.graph.initializer)
    check_size(path, size)
    with onnx_errors(path):
        onnx.external_data_helper.load_external_data_for_model(model, str(path.parent))
        onnx.checker.check_model(model)
    return model


def _all_nodes(path: Path, graph: onnx.GraphProto, depth: int) -> Iterator[onnx.NodeProto]:
    if depth > MAX_DEPTH:
        raise InputError(f"{path} nests over {MAX_DEPTH} branches. Export it without them.")
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            for inner in (*([attribute.g] if attribute.HasField("g") else []), *attribute.graphs):
                yield from _all_nodes(path, inner, depth + 1)


def fix_inputs(model: onnx.ModelProto, options: ImportOptions) -> dict[str, tuple[int, ...]]:
    """Changes the model so that it has only float inputs of fixed shapes, and gives those shapes."""
    graph = model.graph
    constants = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in constants]
    options.check_names([value.name for value in inputs])
    sizes = _named_axes(inputs, options)
    shapes = {}
    for value in inputs:
        kind, dims = value.type.tensor_type.elem_type, value.type.tensor_type.shape.dim
        declared = [dim.dim_value if dim.dim_value > 0 else sizes.get(dim.dim_param) for dim in dims]
        if len(declared) > 1 and declared[0] is None and value.name not in options.shapes:
            declared[0] = 1
        shape = options.shape_of(value.name, declared)
        if value.name in options.pins:
            pinned = np.full([size or 1 for size in shape], options.pins[value.name])
            graph.initializer.append(
                onnx.numpy_helper.from_array(pinned.astype(onnx.helper.tensor_dtype_to_np_dtype(kind)), value.name)
            )
            graph.input.remove(value)
            continue
        if kind != onnx.TensorProto.FLOAT:
            raise InputError(
                f"The input {value.name} is not float32. "
                f"If it is a setting, make it a constant with --pin {value.name}=VALUE."
            )
        if None in shape:
            raise free_axes_error(value.name, shape)
        shapes[value.name] = tuple(size or 1 for size in shape)
        if np.prod(shapes[value.name], dtype=object) > MAX_ELEMENTS:
            raise InputError(
                f"The input {value.name} has over {MAX_ELEMENTS:,} elements. Export the model for one frame a call."
            )
        for dim, size in zip(dims, shapes[value.name], strict=True):
            dim.dim_value = size
    # Shapes that were noted for other sizes would only contradict the new ones.
    del graph.value_info[:]
    for output in graph.output:
        output.type.tensor_type.ClearField("shape")
    return shapes


def _named_axes(inputs: list[onnx.ValueInfoProto], options: ImportOptions) -> dict[str, int]:
    """An axis has one size wherever its name appears. The batch is 1 unless the user says otherwise."""
    sizes: dict[str, int] = {}
    for value in inputs:
        dims = value.type.tensor_type.shape.dim
        sizes |= {dim.dim_param: 1 for dim in dims if "batch" in dim.dim_param.lower()}
    for value in inputs:
        dims = value.type.tensor_type.shape.dim
        sizes |= {dim.dim_param: size for dim, size in zip(dims, options.shapes.get(value.name, ()), strict=False)}
    sizes.pop("", None)
    return sizes


def folded(path: Path, model: onnx.ModelProto) -> onnx.ModelProto:
    """With onnxruntime's basic optimizations, which use only standard operators."""
    with tempfile.TemporaryDirectory(prefix="edgekit-") as folder, onnx_errors(path):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(Path(folder) / "folded.onnx")
        onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
        return onnx.load(options.optimized_model_filepath)
