"""What the TFLite Micro engine needs to know of a graph: its operators, and an arena that suffices."""

import math
from dataclasses import dataclass

from edgekit.compiler.views import round_up
from edgekit.graph.model import Graph, Operator

_IRREGULAR = {"CONV_2D": "Conv2D", "BATCH_MATMUL": "BatchMatMul"}
_CHANNEL_AXIS = {"CONV_2D": 0, "DEPTHWISE_CONV_2D": 3, "FULLY_CONNECTED": 0}
_FEW_OPTIONS = {"RESHAPE", "TRANSPOSE", "SQUEEZE", "EXPAND_DIMS", "SPLIT", "SPLIT_V", "LOGISTIC", "TANH", "RELU"}
_SOFTMAX_TABLE_BYTES = 2 * 1040
_MARGIN = 1.125
"""On the tensors' plan, which another version of the library, or a kernel's scratch, may lay out differently."""


@dataclass(frozen=True)
class MicroPlan:
    """`operators` are the resolver's `Add...` names. Sizes suffice anywhere; `mcu_` ones with 32-bit pointers.

    Below `least_bytes`, allocation is not even tried: the library's kernels do not check that it succeeded.
    """

    operators: list[str]
    arena_bytes: int
    least_bytes: int
    mcu_arena_bytes: int
    mcu_least_bytes: int


def plan_micro(graph: Graph) -> MicroPlan:
    names = sorted({op.name for op in graph.operators})
    operators = [_IRREGULAR.get(name, name.title().replace("_", "")) for name in names]
    scratch = [size for op in graph.operators for size in _scratch_sizes(graph, op)]
    running = _MARGIN * _greedy_bytes(graph) + max(scratch, default=0)
    preparing = 16 * len(scratch) + max((_temporary_bytes(graph, op) for op in graph.operators), default=0)
    buffers = sum(tensor.data is None for tensor in graph.tensors) + len(scratch)
    sizes = []
    for pointer in (8, 4):
        # The library keeps its records for good. The rest of the arena serves three phases in turn.
        kept = _kept_bytes(graph, pointer)
        planning = 256 + (20 + 2 * pointer) * (len(graph.tensors) + 2 * len(scratch)) + 40 * buffers
        resolver_and_interpreter = pointer * (64 + 10 * len(operators))
        arena = resolver_and_interpreter + kept + max(preparing, planning, running)
        sizes += [256 * math.ceil(arena / 256), kept + preparing]
    return MicroPlan(operators, *sizes)


def _channels(graph: Graph, op: Operator) -> int:
    return graph.tensors[op.inputs[1]].shape[_CHANNEL_AXIS[op.name]] if op.name in _CHANNEL_AXIS else 0


def _kept_bytes(graph: Graph, pointer: int) -> int:
    """An upper bound on the records of the allocator, the tensors and the operators."""
    total = pointer * (96 + 3 * len(graph.tensors) + 20 * (len(graph.inputs) + len(graph.outputs)))
    for op in graph.operators:
        total += 8 * pointer + (48 if op.name in _FEW_OPTIONS else 112 + 4 * pointer)
        total += 2 * round_up(4 * _channels(graph, op))
        first, last = graph.tensors[op.inputs[0]], graph.tensors[op.inputs[-1]]
        if op.name == "FULLY_CONNECTED":
            total += round_up(4 * _channels(graph, op))  # CMSIS-NN's sums of the weights
        elif op.name == "SOFTMAX" and first.dtype == "int16":
            total += _SOFTMAX_TABLE_BYTES
        elif op.name == "BATCH_MATMUL":  # transposed copies
            total += 192 + first.nbytes * bool(op.options.get("adj_x")) + last.nbytes * (not op.options.get("adj_y"))
    return total


def _temporary_bytes(graph: Graph, op: Operator) -> int:
    """A kernel may unpack each of its tensors twice, with a zero point for each channel of its weights and bias."""
    return 256 * (2 + len(op.inputs) + len(op.outputs)) + 16 * _channels(graph, op)


def _greedy_bytes(graph: Graph) -> int:
    """The library's plan: the largest tensor first, each in the lowest gap that is free for all of its life."""
    first = dict.fromkeys(graph.inputs.values(), -1)
    first |= {index: step for step, op in enumerate(graph.operators) for index in op.outputs}
    last = first | {index: step for step, op in enumerate(graph.operators) for index in op.inputs}
    last |= dict.fromkeys(graph.outputs.values(), len(graph.operators))
    placed: list[tuple[int, int, int]] = []
    for size, index in sorted(((round_up(graph.tensors[index].nbytes), index) for index in first), reverse=True):
        offset = 0
        for start, end, _ in sorted(p for p in placed if first[p[2]] <= last[index] and first[index] <= last[p[2]]):
            if start < offset + size:
                offset = max(offset, end)
        placed.append((offset, offset + size, index))
    return max(end for _, end, _ in placed)


def _scratch_sizes(graph: Graph, op: Operator) -> list[int]:
    """The most that the reference, DSP or Helium kernel asks for: an entry for each request, the sum in the first."""
    source, output = graph.tensors[op.inputs[0]], graph.tensors[op.outputs[0]]
    match op.name:
        case "CONV_2D" | "DEPTHWISE_CONV_2D" if source.dtype.kind == "i":
            weights, depth = graph.tensors[op.inputs[1]], source.shape[-1]
            taps, as_convolution = math.prod(weights.shape[1:3]), weights.nbytes * (depth == 1)
            if op.name == "DEPTHWISE_CONV_2D" and source.dtype == "int8":
                return [taps * max(2 * depth, 512) + as_convolution]
            return [4 * source.dtype.itemsize * round_up(taps * depth) + 16]
        case "FULLY_CONNECTED":
            return [8 * output.shape[-1] + 4 * source.shape[-1] + 32, 0]
        case "BATCH_MATMUL" | "AVERAGE_POOL_2D":
            return [4 * max(output.shape) + 16]
        case "MEAN" | "REDUCE_MAX":
            return [4 * output.size + 96, 0, 0]
    return []
