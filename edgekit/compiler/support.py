"""What the compiler takes. Everything else is refused by name, as is what TFLite Micro cannot run."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from edgekit.errors import InputError
from edgekit.graph.model import Graph, Operator
from edgekit.graph.states import state_pairs
from edgekit.graph.tensor import Tensor

MAX_ELEMENTS = 1 << 22
WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")

# The inputs of each operator: x is an activation or a constant of the output's type, c must be a constant, ? is an
# optional constant, and * repeats x.
OPERATORS = {
    **dict.fromkeys(WEIGHTED, "xc?"),
    **dict.fromkeys(("BATCH_MATMUL", "ADD", "SUB", "MUL"), "xx"),
    **dict.fromkeys(("SOFTMAX", "LOGISTIC", "TANH", "RELU", "RELU6", "LEAKY_RELU", "HARD_SWISH", "QUANTIZE"), "x"),
    **dict.fromkeys(("AVERAGE_POOL_2D", "MAX_POOL_2D", "SQUEEZE", "UNPACK"), "x"),
    **dict.fromkeys(("MEAN", "REDUCE_MAX", "EXPAND_DIMS", "TRANSPOSE", "PAD"), "xc"),
    **dict.fromkeys(("SLICE", "SPLIT_V"), "xcc"),
    **dict.fromkeys(("CONCATENATION", "PACK"), "*"),
    "RESHAPE": "x?",
    "STRIDED_SLICE": "xccc",
    "SPLIT": "cx",
}
_TYPES = ("int8", "int16", "float32")
_NOT_IN_MICRO = {("HARD_SWISH", "int16"), ("REDUCE_MAX", "int16")}
_MAX_RANK = {"BATCH_MATMUL": 5, "STRIDED_SLICE": 4, "SLICE": 5, "PAD": 5, "TRANSPOSE": 5}
_SAME_QUANTIZATION = ("CONCATENATION", "REDUCE_MAX")
_UNSET_OPTIONS = ("ellipsis_mask", "new_axis_mask", "offset", "weights_format")
_MICRO_CONCATENATION_INPUTS = 10
_LAST_ACTIVATION = 3


def refuse(op: Operator, output: Tensor, cause: str, remedy: str = "Rewrite that layer") -> InputError:
    return InputError(f"{op.name} (tensor {output.name!r}) {cause}. {remedy}.")


def refuse_scales(op: Operator, output: Tensor) -> InputError:
    cause = "has scales outside the range of TFLite Micro's arithmetic"
    return refuse(op, output, cause, "Calibrate on data that makes this layer active")


@contextmanager
def refusing_misfits(op: Operator, output: Tensor) -> Iterator[None]:
    """Shapes, axes and options that contradict each other make NumPy raise. Only a damaged file has them."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, ArithmeticError) as error:
        raise refuse(op, output, f"has operands that do not fit ({error})", "Export the model again") from error


def require_shape(op: Operator, output: Tensor, shape: Iterable[int]) -> None:
    expected = tuple(map(int, shape))
    if output.shape != expected:
        raise refuse(op, output, f"gives shape {expected}, but the file says {output.shape}", "Export the model again")


def check(graph: Graph) -> None:
    """Raise InputError unless the operators, types and states are ones that the compiler takes."""
    unknown = sorted({op.name for op in graph.operators} - set(OPERATORS))
    if unknown:
        raise InputError(
            f"The compiler lacks the operator {', '.join(unknown)}. Use only these: {', '.join(sorted(OPERATORS))}."
        )
    if graph.external_buffers:
        raise InputError("The model's weights lie outside its flatbuffer, where TFLite Micro misses them. Inline them.")
    for index in (*graph.inputs.values(), *graph.outputs.values()):
        _check_activation(graph.tensors[index])
    known = set(graph.inputs.values()) | {k for k, tensor in enumerate(graph.tensors) if tensor.data is not None}
    for op in graph.operators:
        if not op.outputs or not known >= set(op.inputs) - {-1} or known & set(op.outputs):
            raise InputError(f"The .tflite file is damaged: {op.name} is out of order. Export the model again.")
        known |= set(op.outputs)
        _check_operator(graph, op)
    if not known >= set(graph.outputs.values()) or len(set(graph.inputs.values())) < len(graph.inputs):
        raise InputError("The .tflite file is damaged: its signature does not fit its graph. Export the model again.")
    for source, target in state_pairs(graph.inputs, graph.outputs):
        a, b = (
            f"{t.dtype} {t.shape}, scale {t.scale!r}, zero point {t.zero_point}"
            for t in (graph.tensors[graph.inputs[source]], graph.tensors[graph.outputs[target]])
        )
        if a != b:
            raise InputError(f"{source} ({a}) and {target} ({b}) are not tied. Give both ends one shape and one range.")


def _check_activation(tensor: Tensor) -> None:
    subject = f"Tensor {tensor.name!r}"
    if tensor.dtype.name not in _TYPES:
        raise InputError(f"{subject} has type {tensor.dtype}. Use int8, int16 or float32.")
    if not 0 < tensor.size <= MAX_ELEMENTS:
        raise InputError(f"{subject} has {tensor.size:,} elements. Keep it between 1 and {MAX_ELEMENTS:,}.")
    if tensor.dtype.kind == "i":
        zero_points = range(-128, 128) if tensor.dtype == np.int8 else (0,)
        if len(tensor.scales) != 1 or not 0 < tensor.scale < np.inf or tensor.zero_point not in zero_points:
            raise InputError(f"{subject} needs one positive scale and a zero point, 0 for int16. Quantize it again.")


def _check_operator(graph: Graph, op: Operator) -> None:
    y = graph.tensors[op.outputs[0]]
    pattern = OPERATORS[op.name].replace("*", "x" * len(op.inputs))
    if not len(pattern.rstrip("?")) <= len(op.inputs) <= len(pattern):
        raise refuse(op, y, f"has {len(op.inputs)} inputs", "Export the model again")
    activations = [graph.tensors[index] for index in op.outputs]
    for role, index in zip(pattern, op.inputs, strict=False):
        if role == "?" and index == -1:
            continue
        tensor = graph.tensors[index]
        if index == -1 or (role != "x" and tensor.data is None):
            raise refuse(op, y, "needs its weights, axes and sizes to be constants")
        if tensor.data is not None and not np.isfinite(tensor.data).all():
            raise refuse(op, y, "has a constant that is not finite", "Check the weights")
        activations += [tensor] * (role == "x")
    types = sorted({tensor.dtype.name for tensor in activations})
    allowed = set(types) <= {"int8", "int16"} if op.name == "QUANTIZE" else len(types) == 1 and types[0] in _TYPES
    if not allowed:
        raise refuse(op, y, f"works on {' and '.join(types)}", "Use int8, int16 or float32 throughout")
    if (op.name, y.dtype.name) in _NOT_IN_MICRO:
        raise refuse(op, y, f"cannot run in {y.dtype} on TFLite Micro", "Use int8 or float32, or rewrite that layer")
    for tensor in activations:
        _check_activation(tensor)
        if len(tensor.shape) > _MAX_RANK.get(op.name, 6):
            raise refuse(op, y, f"has {len(tensor.shape)} axes, more than TFLite Micro takes")
        if op.name in _SAME_QUANTIZATION and (tensor.scale, tensor.zero_point) != (y.scale, y.zero_point):
            raise refuse(op, y, "changes the scale, which TFLite Micro cannot", "Give its inputs and output one range")
    for option in _UNSET_OPTIONS:
        if op.options.get(option):
            raise refuse(op, y, f"sets {option}, which the compiler lacks")
    if not 0 <= op.options.get("fused_activation_function", 0) <= (op.name != "CONCATENATION") * _LAST_ACTIVATION:
        raise refuse(op, y, "has a fused activation that TFLite Micro does not apply")
    if op.name == "CONCATENATION" and len(op.inputs) > _MICRO_CONCATENATION_INPUTS:
        raise refuse(op, y, f"has more than the {_MICRO_CONCATENATION_INPUTS} inputs that TFLite Micro takes")
