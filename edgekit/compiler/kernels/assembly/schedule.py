"""Orders straight-line code for the Cortex-M55.

The core issues one instruction a cycle, in order. It has three vector pipes: memory, integer, and multiply.
A vector instruction holds its pipe for two cycles, so neighbours overlap only if their pipes differ.
The latencies are the larger of those in LLVM's model of the core and in SLOTHY's.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from random import Random

from edgekit.compiler.kernels.assembly.code import Access, Item, Loop, Step, predicated
from edgekit.compiler.kernels.assembly.function import Registers

_SCALAR, _MEMORY, _INTEGER, _MULTIPLY = range(4)
_KINDS = (
    # The start of a mnemonic, its pipe, and the cycles until its result can be read.
    (r"vld|vst", _MEMORY, 1),
    (r"vpst|vctp", _SCALAR, 1),
    (r"vpt", _MULTIPLY, 1),
    (r"vmul|vml|vqr?dm|vaddv", _MULTIPLY, 2),
    (r"vq?movu?n|vq?r?shru?n", _INTEGER, 3),
    (r"vrsh|vqr?shl|vmovl|vshll|vsli|vmaxv", _INTEGER, 2),
    (r"v", _INTEGER, 1),
    (r"ld|mul|mla|umull|ssat|sqrshr", _SCALAR, 2),
    (r"", _SCALAR, 1),
)
_GATHER_DELAY = 4
"""A gather or a scatter reads its offsets so many cycles early."""
_ONLY_READS = re.compile(r"v?st|cmp|vctp|vpt")
_WRITES_TWO = re.compile(r"vidup|ldrd|umull|vmlalv|sqrshrl")
_KEEPS_PART = re.compile(
    r"vidup|vld2|vmla(va|lva|s?\.)|vqr?dmla|vq?movu?n|vq?r?shru?n|vmov |vsli|vaddva|vmaxv|movt|sqrshrl|v\w+t\."
)
_PACES = (0.8, 1.1, 1.5)
_SEARCH_STEPS = 100


@dataclass(frozen=True)
class _Facts:
    pipe: int
    latency: int
    slots: int
    reads: frozenset[str]
    writes: frozenset[str]
    offsets: frozenset[str]
    """The vector that holds the offsets of a gather or a scatter."""
    is_store: bool


@cache
def _facts(text: str) -> _Facts:
    """Registers go by their names here. The predicate, the flags and the stack count as registers."""
    reads, writes = set(), set()
    for line in text.split("\n"):
        mnemonic, _, rest = line.partition(" ")
        operands = re.findall(r"\b[a-z]\w*", rest)
        results = 0 if _ONLY_READS.match(line) else 2 if _WRITES_TWO.match(line) else 1
        if rest.startswith("{"):
            results *= rest.split("}")[0].count(",") + 1
        has_two_operands = mnemonic in ("subs", "adds") or (re.match(r"vq?r?shl", line) and len(operands) == 2)
        reads.update(operands if _KEEPS_PART.match(line) or has_two_operands else operands[results:])
        writes.update(operands[:results])
        writes.update(
            ["predicate"] * mnemonic.startswith(("vctp", "vpt")), ["flags"] * (mnemonic in ("adds", "subs", "cmp"))
        )
        writes.update(["sp"] * (mnemonic.startswith(("str", "vstr")) and "sp" in operands))
        reads.update(["predicate"] * mnemonic.startswith("vpst"))
    pipe, latency = next((pipe, latency) for start, pipe, latency in _KINDS if re.match(start, mnemonic))
    offsets = re.findall(r"\[\w+, ([a-z]\w*)", rest) if pipe == _MEMORY else []
    return _Facts(
        pipe=pipe,
        latency=latency + bool(offsets),
        slots=text.count("\n") + 1,
        reads=frozenset(reads),
        writes=frozenset(writes),
        offsets=frozenset(offsets),
        is_store=mnemonic.startswith(("st", "vst")),
    )


def _text(step: Step) -> str:
    if isinstance(step, str):
        return step
    if isinstance(step, Access):
        address = f"{step.pointer}, {step.index}" if step.index else step.pointer
        return predicated(f"{step.instruction}, [{address}]", step.is_predicated)
    return f"mov {step.pointer}, {step.pointer}"


def _dependences(steps: Sequence[Step], facts: Sequence[_Facts], registers: Registers) -> list[dict[int, int]]:
    """For each step, the earlier ones that it must follow, and by how many cycles.

    An output may overlap the input, so a store to it stays behind every earlier load.
    A load may pass a store through another pointer, since no kernel overwrites what it has yet to read.
    """
    writer: dict[str, int] = {}
    readers: dict[str, list[int]] = {}
    loads: dict[int, str] = {}
    stores: dict[str, list[int]] = {}
    result = []
    for k, (step, fact) in enumerate(zip(steps, facts, strict=True)):
        reads, writes = ([registers.get(name, name) for name in names] for names in (fact.reads, fact.writes))
        before = {j: 1 for register in writes for j in (*readers.get(register, ()), writer.get(register, k)) if j != k}
        if isinstance(step, Access):
            before |= dict.fromkeys(stores.get(step.pointer, []), 1)
            if step.is_store:
                before |= {j: 1 for j, pointer in loads.items() if step.pointer in (pointer, "output")}
                stores[step.pointer] = [k]
            else:
                loads[k] = step.pointer
        for name, register in zip(fact.reads, reads, strict=True):
            if register in writer:
                latency = facts[writer[register]].latency
                is_forwarded = fact.is_store and fact.pipe == _MEMORY and latency == 2 and name not in fact.offsets
                latency += _GATHER_DELAY * (name in fact.offsets) - is_forwarded
                before[writer[register]] = max(latency, before.get(writer[register], 1))
            readers.setdefault(register, []).append(k)
        for register in writes:
            writer[register], readers[register] = k, []
        result.append(before)
    return result


def _attempt(
    facts: Sequence[_Facts], before: Sequence[dict[int, int]], ranks: Sequence[float]
) -> tuple[int, list[int]]:
    """Always issues the step that can start first, and of several the one of lowest rank. Gives cycles and order."""
    waiting = [len(earlier) for earlier in before]
    after: list[list[int]] = [[] for _ in facts]
    for k, earlier in enumerate(before):
        for j in earlier:
            after[j].append(k)
    operands_ready, pipe_free = [0] * len(facts), [0] * 4
    ready, order = [k for k, count in enumerate(waiting) if not count], []
    now = last_result = 0
    last_store = -3

    def start(k: int) -> int:
        fact = facts[k]
        # Results are written in order. A load two cycles after a store may wait for the same bank of memory.
        cycle = max(now + fact.slots - 1, operands_ready[k], pipe_free[fact.pipe], last_result - fact.latency)
        return cycle + (fact.pipe == _MEMORY and not fact.is_store and cycle == last_store + 2)

    while ready:
        _, _, k = min((start(k) - facts[k].slots, ranks[k], k) for k in ready)
        cycle, fact = start(k), facts[k]
        ready.remove(k)
        order.append(k)
        now, pipe_free[fact.pipe] = cycle + 1, cycle + 1 + (fact.pipe != _SCALAR)
        if fact.is_store and fact.pipe == _MEMORY:
            last_store = cycle
        else:
            last_result = cycle + fact.latency
        for j in after[k]:
            operands_ready[j] = max(operands_ready[j], cycle + before[j][k])
            waiting[j] -= 1
            if not waiting[j]:
                ready.append(j)
    return now, order


def schedule(registers: Registers, *streams: Sequence[Step], is_hot: bool = False) -> list[Step]:
    """Interleaves streams of steps. The result computes what they would, one after another.

    A step's rank is how far along its stream it is, and the first stream is tried at several paces against the others.
    For code that runs often, a seeded search then moves a few ranks at a time and keeps what is no slower.
    """
    streams = tuple(stream for stream in streams if stream)
    steps = [step for stream in streams for step in stream]
    facts = [_facts(_text(step)) for step in steps]
    before = _dependences(steps, facts, registers)
    attempts = []
    for pace in _PACES if len(streams) > 1 else _PACES[:1]:
        ranks = [k / len(stream) * (1 if n else pace) for n, stream in enumerate(streams) for k in range(len(stream))]
        attempts.append(_attempt(facts, before, ranks))
    cycles, order = min(attempts)
    random = Random(0)
    for _ in range(_SEARCH_STEPS if is_hot and steps else 0):
        ranks = [0.0] * len(steps)
        for position, k in enumerate(order):
            ranks[k] = position
        for k in random.choices(range(len(streams[0])), k=3):
            ranks[k] += random.gauss(0, 6)
        found = _attempt(facts, before, ranks)
        cycles, order = found if found[0] <= cycles else (cycles, order)
    return [steps[k] for k in order]


def schedule_between_loops(
    registers: Registers, items: Sequence[Item], meanwhile: Sequence[Step] = (), is_hot: bool = False
) -> list[Item]:
    """Schedules each stretch of straight-line code, in loops too. The steps of `meanwhile` join the first stretch."""
    result: list[Item] = []
    stretch: list[Step] = []
    for item in items:
        if isinstance(item, Loop):
            result += schedule(registers, meanwhile, stretch, is_hot=is_hot)
            result.append(replace(item, body=schedule_between_loops(registers, item.body, is_hot=is_hot)))
            meanwhile, stretch = (), []
        else:
            stretch.append(item)
    return [*result, *schedule(registers, meanwhile, stretch, is_hot=is_hot)]
