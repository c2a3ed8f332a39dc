"""Write a graph as a .tflite with one subgraph and one signature."""

from collections.abc import Mapping
from typing import Any

import flatbuffers
import numpy as np

from edgekit.graph.model import ABSENT, Graph, Operator
from edgekit.graph.reader import INITIAL_STATE, option_name, schema
from edgekit.graph.tensor import Tensor

_ALIGNMENT = 16
"""TFLite Micro reads weights where they lie in the file."""


def write_graph(graph: Graph) -> bytes:
    """Tensors that nothing uses are left out, and every name in the file is different."""
    ports = (*graph.inputs.values(), *graph.outputs.values())
    used = {index for op in graph.operators for index in op.inputs + op.outputs + op.intermediates} | set(ports)
    numbers = {index: number for number, index in enumerate(sorted(used - {ABSENT}))}
    builder = flatbuffers.Builder()
    model = schema.ModelT(version=3, description="edgekit", buffers=[schema.BufferT()], operatorCodes=[], metadata=[])

    def add_buffer(values: np.ndarray) -> int:
        model.buffers.append(_AlignedBuffer(values.tobytes()))
        return len(model.buffers) - 1

    subgraph, names = schema.SubGraphT(tensors=[], operators=[], name="main"), set()
    for index in numbers:
        tensor = graph.tensors[index]
        name = tensor.name if tensor.name and tensor.name not in names else f"{tensor.name};{index}"
        names.add(name)
        subgraph.tensors.append(_tensor(tensor, name, 0 if tensor.data is None else add_buffer(tensor.data)))
    codes = list(dict.fromkeys((op.name, op.version) for op in graph.operators))
    for name, version in codes:
        builtin = getattr(schema.BuiltinOperator, name)
        code = schema.OperatorCodeT(deprecatedBuiltinCode=min(builtin, 127), version=version, builtinCode=builtin)
        model.operatorCodes.append(code)
    subgraph.operators = [_operator(op, codes.index((op.name, op.version)), numbers) for op in graph.operators]
    subgraph.inputs = _in_order(graph.inputs, graph.input_positions, numbers)
    subgraph.outputs = _in_order(graph.outputs, graph.output_positions, numbers)
    for name, index in graph.inputs.items():
        if (initial := graph.tensors[index].initial) is not None:
            model.metadata.append(schema.MetadataT(INITIAL_STATE + name, add_buffer(initial)))
    signature = schema.SignatureDefT(signatureKey="serving_default")
    signature.inputs = [schema.TensorMapT(name, numbers[index]) for name, index in graph.inputs.items()]
    signature.outputs = [schema.TensorMapT(name, numbers[index]) for name, index in graph.outputs.items()]
    model.subgraphs, model.signatureDefs = [subgraph], [signature]
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


class _AlignedBuffer:
    """Stands in for the schema's `BufferT`, which aligns nothing."""

    def __init__(self, content: bytes) -> None:
        self._content = content

    def Pack(self, builder: flatbuffers.Builder) -> int:
        builder.Prep(_ALIGNMENT, len(self._content))
        data = builder.CreateByteVector(self._content)
        schema.BufferStart(builder)
        schema.BufferAddData(builder, data)
        return schema.BufferEnd(builder)


def _tensor(tensor: Tensor, name: str, buffer: int) -> Any:
    type_number = getattr(schema.TensorType, tensor.dtype.name.upper())
    result = schema.TensorT(list(tensor.shape), type_number, buffer, name, isVariable=tensor.is_variable, hasRank=True)
    if tensor.scales:
        # Some converters give a bias the axis of its weights, which LiteRT refuses.
        axis = tensor.axis if len(tensor.shape) > 1 else 0
        zero_points = np.resize(np.array(tensor.zero_points or (0,), np.int64), len(tensor.scales))
        scales = np.array(tensor.scales, np.float32)
        result.quantization = schema.QuantizationParametersT(
            scale=scales, zeroPoint=zero_points, quantizedDimension=axis
        )
    return result


def _operator(op: Operator, code: int, numbers: Mapping[int, int]) -> Any:
    inputs, outputs, intermediates = (
        [numbers.get(index, ABSENT) for index in indices] for indices in (op.inputs, op.outputs, op.intermediates)
    )
    result = schema.OperatorT(code, inputs, outputs, intermediates=intermediates or None)
    if op.options_type:
        result.builtinOptionsType = getattr(schema.BuiltinOptions, op.options_type)
        result.builtinOptions = options = getattr(schema, f"{op.options_type}T")()
        for attribute, default in vars(options).items():
            setattr(options, attribute, op.options.get(option_name(attribute), default))
    return result


def _in_order(ports: Mapping[str, int], positions: Mapping[str, int], numbers: Mapping[int, int]) -> list[int]:
    return [numbers[ports[name]] for name in sorted(ports, key=positions.__getitem__)]
