"""Running a delaying, hop-at-a-time processor over pieces of any length, in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

import numpy as np

Process = Callable[[np.ndarray], np.ndarray]
"""One stream: a whole number of hops in, as many samples out."""

Item = TypeVar("Item")


def fan_out(items: Iterable[Item], count: int) -> list[Iterator[Item]]:
    """Like itertools.tee, but it lets go of an item as soon as all have had it, where tee holds dozens."""
    source = iter(items)
    queues: list[deque[Item]] = [deque() for _ in range(count)]

    def copy(own: deque[Item]) -> Iterator[Item]:
        while True:
            if not own:
                for item in islice(source, 1):
                    for queue in queues:
                        queue.append(item)
            if not own:
                return
            yield own.popleft()

    return [copy(queue) for queue in queues]


def aligned(process: Process, pieces: Iterable[np.ndarray], hop: int, delay: int) -> Iterator[np.ndarray]:
    """For each piece of one stream, its output with the delay taken out. The stream is flushed with silence."""
    owed: deque[int] = deque()
    waiting = ready = np.zeros(0, np.float32)
    to_drop = delay

    def feed(samples: np.ndarray) -> Iterator[np.ndarray]:
        nonlocal waiting, ready, to_drop
        waiting = np.concatenate([waiting, samples])
        whole, waiting = np.split(waiting, [len(waiting) // hop * hop])
        if len(whole):
            output = process(whole)
            ready, to_drop = np.concatenate([ready, output[to_drop:]]), max(0, to_drop - len(output))
        while owed and owed[0] <= len(ready):
            done, ready = np.split(ready, [owed.popleft()])
            yield done

    for piece in pieces:
        owed.append(len(piece))
        yield from feed(piece)
    yield from feed(np.zeros(delay + hop - 1, np.float32))
