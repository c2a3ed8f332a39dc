"""Packs blocks of memory that are needed at different times into as few bytes as it can."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from edgekit.compiler.ir.views import ALIGNMENT

_SEARCH_STEPS = 1_000_000
_MAX_ATTEMPTS = 1000


@dataclass(frozen=True)
class Block:
    """Bytes that are needed from one layer to another, both included."""

    size: int
    first: int
    last: int

    def describe(self, layers: int) -> str:
        first = "the caller" if self.first < 0 else f"layer {self.first}"
        last = "the caller" if self.last >= layers else f"layer {max(self.last, 0)}"
        return f"from {first} to {last}"


def place(blocks: Sequence[Block], overlaps: dict[tuple[int, int], int]) -> list[int]:
    """An aligned offset for each block. Blocks that are needed together do not overlap.

    The exception is a pair (a, b) in `overlaps`: block b may start anywhere up to that many bytes after block a.

    An attempt puts each block in turn as low as it goes. A seeded search looks for the order that ends lowest.
    """
    # For each block, the open intervals in which it must not start, relative to each other block.
    barred: list[list[tuple[int, int, int]]] = [[] for _ in blocks]
    by_start = sorted((k for k, block in enumerate(blocks) if block.size), key=lambda k: blocks[k].first)
    for position, a in enumerate(by_start):
        for b in by_start[position + 1 :]:
            if blocks[b].first > blocks[a].last:
                break
            low = max(-blocks[b].size, overlaps.get((a, b), -blocks[b].size) // ALIGNMENT * ALIGNMENT)
            high = min(blocks[a].size, -(overlaps.get((b, a), -blocks[a].size) // ALIGNMENT * ALIGNMENT))
            barred[b].append((a, low, high))
            barred[a].append((b, -high, -low))
    sizes = [block.size for block in blocks]

    def attempt(order: list[int]) -> dict[int, int]:
        offsets: dict[int, int] = {}
        for k in order:
            offset = 0
            for low, high in sorted([(offsets[j] + a, offsets[j] + b) for j, a, b in barred[k] if j in offsets]):
                if low < offset < high:
                    offset = high
            offsets[k] = offset
        return offsets

    def height(offsets: dict[int, int]) -> int:
        return max((offset + sizes[k] for k, offset in offsets.items()), default=0)

    order = sorted(by_start, key=lambda k: -sizes[k] * (blocks[k].last - blocks[k].first + 1))
    best, least, random = attempt(order), _least_bytes(blocks, overlaps), Random(0)
    for _ in range(min(_MAX_ATTEMPTS, _SEARCH_STEPS // max(1, sum(map(len, barred))))):
        if height(best) <= least:
            break
        # Move a block that reaches too high, or a neighbour of one, forward in the order. Keep what is no worse.
        moved = random.choice([k for k in order if best[k] + sizes[k] > least])
        moved = random.choice([moved, random.choice(barred[moved])[0]])
        changed = [k for k in order if k != moved]
        changed.insert(int(random.random() ** 2 * len(order)), moved)
        offsets = attempt(changed)
        if height(offsets) <= height(best):
            order, best = changed, offsets
    return [best.get(k, 0) for k in range(len(blocks))]


def _least_bytes(blocks: Sequence[Block], overlaps: dict[tuple[int, int], int]) -> int:
    """What the fullest layer needs when its output overlaps an input as far as it may."""
    totals, savings = Counter[int](), Counter[int]()
    for block in blocks:
        totals.update(dict.fromkeys(range(block.first, block.last + 1), block.size))
    for (a, b), latest in overlaps.items():
        overlap = min(blocks[a].size, blocks[b].size + min(latest, 0) // ALIGNMENT * ALIGNMENT)
        savings[blocks[b].first] = max(savings[blocks[b].first], overlap)
    return max((totals - savings).values(), default=0)
