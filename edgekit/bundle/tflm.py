"""What the TFLite Micro engine needs to know of a graph: its operators, and an arena that suffices."""

import math
from dataclasses import dataclass

from edgekit.compiler.ir.views import round_up
from edgekit.compiler.operators import all_rules, rule_of
from edgekit.graph.model import ABSENT, Graph, Operator
from edgekit.graph.tensor import Tensor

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
    rules = [all_rules()[name] for name in sorted({op.name for op in graph.operators})]
    operators = [rule.micro.resolver_name or rule.name.title().replace("_", "") for rule in rules]
    scratch = [size for op in graph.operators for size in rule_of(op).micro.scratch_bytes(op, *_operands(graph, op))]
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
    layout = rule_of(op).weights
    return graph.tensors[op.inputs[1]].shape[layout.channel_axis] if layout else 0


def _kept_bytes(graph: Graph, pointer: int) -> int:
    """An upper bound on the records of the allocator, the tensors and the operators."""
    total = pointer * (96 + 3 * len(graph.tensors) + 20 * (len(graph.inputs) + len(graph.outputs)))
    for op in graph.operators:
        micro = rule_of(op).micro
        total += 8 * pointer + (48 if micro.has_few_options else 112 + 4 * pointer)
        total += 2 * round_up(4 * _channels(graph, op))
        total += micro.kept_bytes(op, *_operands(graph, op))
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


def _operands(graph: Graph, op: Operator) -> tuple[list[Tensor], Tensor]:
    return [graph.tensors[index] for index in op.inputs if index != ABSENT], graph.tensors[op.outputs[0]]
