"""Read a .tflite into frozen records."""

import re
import struct
from typing import Any

import numpy as np

from edgekit.errors import InputError
from edgekit.graph.model import Graph, Operator
from edgekit.graph.names import with_layer_names
from edgekit.graph.tensor import Tensor

_DTYPES = ("float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "bool")
_REMEDY = "Export the model again."


def read_graph(tflite: bytes) -> Graph:
    """Refuses a damaged file, and one without exactly one subgraph and one signature. Judges no operator."""
    if tflite[4:8] != b"TFL3":
        raise InputError(f"The model is not a .tflite file. {_REMEDY}")
    try:
        return _read(tflite)
    except InputError:
        raise
    except (struct.error, LookupError, ValueError, TypeError, AttributeError, OverflowError) as error:
        raise InputError(f"The .tflite file is damaged ({error}). {_REMEDY}") from None


def _read(tflite: bytes) -> Graph:
    from ai_edge_litert import schema_py_generated as schema

    model = schema.ModelT.InitFromPackedBuf(tflite, 0)
    if len(model.subgraphs) != 1:
        raise InputError(
            f"The model has {len(model.subgraphs)} subgraphs, and edgekit takes one. "
            "Write loops and recurrent layers as one step of plain operators."
        )
    if len(model.signatureDefs or ()) != 1:
        raise InputError(f"The model needs exactly one signature, which names its inputs and outputs. {_REMEDY}")
    subgraph, signature = model.subgraphs[0], model.signatureDefs[0]
    types, builtins = _names(schema.TensorType), _names(schema.BuiltinOperator)
    tensors = tuple(_tensor(t, types[t.type].lower(), model.buffers[t.buffer], tflite) for t in subgraph.tensors)
    codes = [builtins[max(code.builtinCode, code.deprecatedBuiltinCode)] for code in model.operatorCodes or ()]
    operators = tuple(
        Operator(codes[op.opcodeIndex], _ints(op.inputs), _ints(op.outputs), _options(op.builtinOptions))
        for op in subgraph.operators or ()
    )
    inputs, outputs = (
        {end.name.decode(errors="replace"): int(end.tensorIndex) for end in ends or ()}
        for ends in (signature.inputs, signature.outputs)
    )
    used = [index for op in operators for index in (*op.outputs, *(i for i in op.inputs if i != -1))]
    if not all(0 <= index < len(tensors) for index in (*used, *inputs.values(), *outputs.values())):
        raise ValueError("it refers to a tensor that it does not have")
    input_positions, output_positions = [
        {name: _ints(order).index(index) for name, index in ends.items()}
        for ends, order in ((inputs, subgraph.inputs), (outputs, subgraph.outputs))
    ]
    external = any(buffer.offset > 1 for buffer in model.buffers)
    return with_layer_names(Graph(tensors, operators, inputs, outputs, input_positions, output_positions, external))


def _tensor(tensor: Any, type_name: str, buffer: Any, tflite: bytes) -> Tensor:
    name, shape = (tensor.name or b"").decode(errors="replace"), _ints(tensor.shape)
    if type_name not in _DTYPES:
        raise InputError(f"Tensor {name!r} has type {type_name}. Use int8, int16 or float32.")
    if tensor.isVariable or tensor.sparsity:
        raise InputError(f"Tensor {name!r} is a variable or sparse. Use dense weights and explicit state pairs.")
    if min(shape, default=0) < 0:
        raise ValueError(f"tensor {name!r} has shape {shape}")
    raw = tflite[buffer.offset : buffer.offset + buffer.size] if buffer.offset > 1 else buffer.data
    raw = b"" if raw is None else bytes(raw)
    data = np.frombuffer(raw, type_name).reshape(shape) if raw or 0 in shape else None
    quantization = tensor.quantization
    if quantization is None or quantization.scale is None:
        return Tensor(name, shape, np.dtype(type_name), data=data)
    scales, zero_points = tuple(map(float, quantization.scale)), _ints(quantization.zeroPoint)
    return Tensor(name, shape, np.dtype(type_name), scales, zero_points, quantization.quantizedDimension, data)


def _ints(values: Any) -> tuple[int, ...]:
    return () if values is None else tuple(map(int, values))


def _names(enumeration: type) -> dict[int, str]:
    return {value: name for name, value in vars(enumeration).items() if not name.startswith("_")}


def _options(options: Any) -> dict[str, Any]:
    fields = vars(options) if options else {}
    return {re.sub("([A-Z])", r"_\1", key).lower(): value for key, value in fields.items()}
