"""Which instructions a program ran on the emulator, read from QEMU's log as it is written.

QEMU runs a program in blocks of consecutive instructions. It logs a block's addresses when it first translates the
block, and one line each time it runs it. Loops repeat the same few blocks, so the trace is kept as counts, and its size
follows the size of the code and not the length of the run.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

LOG_OPTIONS = ("-d", "op,exec,nochain")
CONTEXT = 12
"""How many earlier instructions are kept with a block. Those before them have left the pipeline."""

# A run of a block is logged as "Trace 0: HOST_ADDRESS [FLAGS/ADDRESS/...", and an instruction as " ---- OFFSET ...".
_EVENT = re.compile(rb"\n(?:Trace \d+: (\w+ \[\w+/\w+)| ---- ([0-9a-f]+)|Stopped execution)")

Addresses = tuple[int, ...]


class Step(NamedTuple):
    """A block of instructions, and the instructions that ran just before it."""

    before: Addresses
    block: Addresses


Span = Counter[Step]
"""How often each step ran between one marker and the next."""


def _whole_lines(log: Iterable[bytes]) -> Iterator[bytes]:
    """The log in pieces that each start at a line break."""
    rest = b"\n"
    for piece in log:
        text = rest + piece
        last_break = text.rindex(b"\n")
        yield text[:last_break]
        rest = text[last_break:]
    yield rest


def _blocks(log: Iterable[bytes]) -> Iterator[Addresses]:
    """The blocks in the order in which they ran."""
    known: dict[bytes, Addresses] = {}
    translated: list[int] = []
    entered: Addresses = ()
    for text in _whole_lines(log):
        for key, offset in _EVENT.findall(text):
            if key:
                if translated:
                    page = int(key.rpartition(b"/")[2], 16) - translated[0]
                    known[key], translated = tuple(page + at for at in translated), []
                if entered:
                    yield entered
                entered = known.get(key, ())
            elif offset:
                translated.append(int(offset, 16))
            else:
                # QEMU was interrupted before it ran the block that it had just logged.
                entered = ()
    if entered:
        yield entered


def read_spans(log: Iterable[bytes], markers: Collection[int]) -> list[Span]:
    """What ran from each call of a marker to the next. `markers` are the addresses of functions without branches."""
    spans: list[Span] = []
    before: Addresses = ()
    counts: Counter[tuple[Addresses, Addresses]] | None = None
    for block in _blocks(log):
        if block[0] in markers:
            if counts is not None:
                spans.append(Counter({Step(*step): count for step, count in counts.items()}))
            counts, before = Counter(), ()
        elif counts is not None:
            counts[before, block] += 1
            before = (before + block)[-CONTEXT:]
    return spans


def instructions_in(span: Span) -> int:
    return sum(len(step.block) * count for step, count in span.items())
