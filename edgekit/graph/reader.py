"""Read a .tflite into frozen records. The reader trusts nothing in the file, and judges no operator."""

import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from edgekit.common.lazy import LazyModule
from edgekit.errors import InputError
from edgekit.graph.model import ABSENT, Graph, Operator
from edgekit.graph.names import port_names, with_layer_names
from edgekit.graph.tensor import Tensor

schema = LazyModule("ai_edge_litert.schema_py_generated")

MAX_OPERATORS = 10_000
MAX_CONSTANT_BYTES = 256 << 20
INITIAL_STATE = "edgekit.initial."
"""With a state's name after it, this names the metadata that holds the state's first value."""
_MAX_TENSORS = 8 * MAX_OPERATORS
_MAX_LIST = 4096
"""No shape, and no operator's list of tensors, is longer."""
_NUMBERS = (
    *("float16", "float32", "float64", "complex64", "bool"),
    *("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
)
_HANDLES = ("resource", "variant")
_REMEDY = "Convert the model again, or fetch another copy."


def is_tflite(content: bytes) -> bool:
    return content[4:8] == b"TFL3"


@lru_cache(maxsize=4)  # An export, and verify, ask for the same file at many steps.
def read_graph(tflite: bytes) -> Graph:
    """For a file as edgekit writes them, with one subgraph and one signature."""
    with _refusing_damage(tflite):
        model = _unpack(tflite)
        if len(model.subgraphs) != 1:
            raise InputError(f"The model has {len(model.subgraphs)} subgraphs. Give it to `edgekit export --model`.")
        if len(model.signatureDefs or ()) != 1:
            raise InputError("The model needs exactly one signature. Give it to `edgekit export --model`.")
        return _graph(model, 0, tflite)


def read_subgraphs(tflite: bytes) -> list[Graph]:
    """For any file. The first subgraph is the model itself. Without a signature, the tensors name its ports."""
    with _refusing_damage(tflite):
        model = _unpack(tflite)
        return [_graph(model, number, tflite) for number in range(len(model.subgraphs))]


def initial_states(tflite: bytes) -> dict[str, bytes]:
    """The first value of each state that does not start at its zero point, by the name of its input."""
    with _refusing_damage(tflite):
        model = schema.Model.GetRootAs(tflite)
        entries = {_text(entry.Name()): entry.Buffer() for entry in map(model.Metadata, range(model.MetadataLength()))}
        return {
            name.removeprefix(INITIAL_STATE): model.Buffers(buffer).DataAsNumpy().tobytes()
            for name, buffer in entries.items()
            if name.startswith(INITIAL_STATE)
        }


def option_name(attribute: str) -> str:
    """From the name in the schema's Python classes to that in `Operator.options`."""
    return re.sub("([A-Z])", r"_\1", attribute).lower()


@contextmanager
def _refusing_damage(tflite: bytes) -> Iterator[None]:
    if not is_tflite(tflite):
        raise InputError(f"The model is not a .tflite file. {_REMEDY}")
    try:
        yield
    except InputError:
        raise
    except (struct.error, LookupError, ValueError, TypeError, AttributeError, OverflowError) as error:
        raise InputError(f"The .tflite file is damaged ({error}). {_REMEDY}") from None


def _unpack(tflite: bytes) -> Any:
    """The counts are checked first, since a few bytes can claim any number of tables."""
    root = schema.Model.GetRootAs(tflite)
    if not 0 < root.SubgraphsLength() <= _MAX_LIST or root.SignatureDefsLength() > _MAX_LIST:
        raise ValueError(f"it claims {root.SubgraphsLength():,} subgraphs")
    subgraphs = [root.Subgraphs(number) for number in range(root.SubgraphsLength())]
    operators = sum(subgraph.OperatorsLength() for subgraph in subgraphs)
    tables = sum(subgraph.TensorsLength() for subgraph in subgraphs), root.BuffersLength(), root.OperatorCodesLength()
    if operators > MAX_OPERATORS or max(*tables, root.MetadataLength()) > _MAX_TENSORS:
        raise InputError(
            f"The model has {operators:,} operators and {tables[0]:,} tensors. The limits are {MAX_OPERATORS:,} and "
            f"{_MAX_TENSORS:,}. If a recurrent layer is unrolled over time, export it with --stream."
        )
    return schema.ModelT.InitFromObj(root)


def _graph(model: Any, number: int, tflite: bytes) -> Graph:
    subgraph, types = model.subgraphs[number], _names(schema.TensorType)
    tensors = [_tensor(t, types[t.type].lower(), model.buffers[t.buffer], tflite) for t in subgraph.tensors or ()]
    if sum(tensor.nbytes for tensor in tensors if tensor.data is not None) > MAX_CONSTANT_BYTES:
        raise InputError(
            f"The model has over {MAX_CONSTANT_BYTES >> 20} MB of weights, which no microcontroller holds."
        )
    builtins, option_types = _names(schema.BuiltinOperator), _names(schema.BuiltinOptions)
    operators = tuple(
        _operator(op, model.operatorCodes[op.opcodeIndex], builtins, option_types) for op in subgraph.operators or ()
    )
    input_order, output_order = _ints(subgraph.inputs), _ints(subgraph.outputs)
    used = [k for op in operators for k in (*op.outputs, *(i for i in op.inputs + op.intermediates if i != ABSENT))]
    if not all(0 <= index < len(tensors) for index in (*used, *input_order, *output_order)):
        raise ValueError("it refers to a tensor that it does not have")

    signature = next((each for each in model.signatureDefs or () if each.subgraphIndex == number), None)
    inputs = _ports(signature and signature.inputs, input_order, tensors, "input")
    outputs = _ports(signature and signature.outputs, output_order, tensors, "output")
    for name, raw in initial_states(tflite).items() if number == 0 else ():
        state = tensors[inputs[name]]
        tensors[inputs[name]] = replace(state, initial=np.frombuffer(raw, state.dtype).reshape(state.shape))
    graph = Graph(
        tensors=tuple(tensors),
        operators=operators,
        inputs=inputs,
        outputs=outputs,
        input_positions={name: input_order.index(index) for name, index in inputs.items()},
        output_positions={name: output_order.index(index) for name, index in outputs.items()},
        external_buffers=any(buffer.offset > 1 for buffer in model.buffers),
    )
    return with_layer_names(graph)


def _ports(entries: Any, order: Sequence[int], tensors: Sequence[Tensor], side: str) -> dict[str, int]:
    """The signature's names if it lists every port, and otherwise the tensors' own."""
    ports = {_text(entry.name): int(entry.tensorIndex) for entry in entries or ()}
    if set(ports.values()) == set(order):
        return ports
    return dict(zip(port_names([tensors[index].name for index in order], side), order, strict=True))


def _operator(op: Any, code: Any, builtins: dict[int, str], option_types: dict[int, str]) -> Operator:
    number = max(code.builtinCode, code.deprecatedBuiltinCode)
    name = _text(code.customCode) if code.customCode else builtins.get(number, f"number {number}")
    options = vars(op.builtinOptions) if op.builtinOptions else {}
    return Operator(
        name=f"custom {name!r}" if code.customCode else name,
        inputs=_ints(op.inputs),
        outputs=_ints(op.outputs),
        options={option_name(attribute): value for attribute, value in options.items()},
        options_type=option_types[op.builtinOptionsType] if op.builtinOptions else "",
        version=code.version,
        intermediates=_ints(op.intermediates),
    )


def _tensor(tensor: Any, type_name: str, buffer: Any, tflite: bytes) -> Tensor:
    name, shape = _text(tensor.name), _ints(tensor.shape)
    if type_name in _HANDLES:
        return Tensor(name, (), np.dtype(object))
    if type_name not in _NUMBERS:
        raise InputError(f"Tensor {name!r} has type {type_name}. Convert the model to int8, 16x8 or float32.")
    if tensor.sparsity:
        raise InputError(f"Tensor {name!r} is sparse, which TFLite Micro cannot read. Convert without that option.")
    if min(shape, default=0) < 0:
        raise ValueError(f"tensor {name!r} has shape {shape}")
    raw = memoryview(tflite)[buffer.offset : buffer.offset + buffer.size] if buffer.offset > 1 else buffer.data
    raw = b"" if raw is None else raw
    # A variable starts at its zero point, whatever its buffer holds.
    is_constant = (len(raw) or 0 in shape) and not tensor.isVariable
    data = np.frombuffer(raw, type_name).reshape(shape) if is_constant else None
    result = Tensor(name, shape, np.dtype(type_name), data=data, is_variable=bool(tensor.isVariable))
    quantization = tensor.quantization
    if quantization is None or quantization.scale is None or result.is_float:
        return result
    scales = tuple(np.asarray(quantization.scale, float).tolist())
    zero_points = () if quantization.zeroPoint is None else tuple(np.asarray(quantization.zeroPoint).tolist())
    return replace(result, scales=scales, zero_points=zero_points, axis=quantization.quantizedDimension)


def _ints(values: Any) -> tuple[int, ...]:
    if values is not None and len(values) > _MAX_LIST:
        raise ValueError(f"a list has {len(values):,} entries")
    return () if values is None else tuple(map(int, values))


def _text(name: bytes | None) -> str:
    return (name or b"")[:_MAX_LIST].decode(errors="replace")


def _names(enumeration: type) -> dict[int, str]:
    return {value: name for name, value in vars(enumeration).items() if not name.startswith("_")}
