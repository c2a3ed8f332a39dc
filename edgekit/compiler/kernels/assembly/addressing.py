"""Turns positions into addressing modes, and loops into labels and branches.

An access uses an offset from its pointer where that reaches. A pointer that must move does so by the write-back of
its last access if it can, and otherwise by an addition.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import count

from edgekit.compiler.kernels.assembly.code import LOW_OVERHEAD, Access, Holds, Item, Loop, Seek, add, predicated

_LONGEST_LOW_OVERHEAD_LOOP = 1000
"""In instructions. Its branch reaches back 4,094 bytes."""


def resolve(items: Sequence[Item]) -> list[str]:
    """The lines of assembly. Each pointer starts at position 0."""
    resolver = _Resolver(count(1), {})
    resolver.emit(items)
    return resolver.lines


@cache
def _reach(mnemonic: str) -> tuple[range, range]:
    """The offsets that an instruction takes without write-back, and with it."""
    if mnemonic.startswith(("vldr", "vstr")):
        unit = {"b": 1, "h": 2, "w": 4}[mnemonic[4]]
        return (range(-127 * unit, 128 * unit, unit),) * 2
    if mnemonic in ("ldrd", "strd"):
        return (range(-1020, 1024, 4),) * 2
    if mnemonic.startswith(("ldr", "str")):
        return range(-255, 4096), range(-255, 256)
    return range(1), range(0)


def _end(access: Access) -> int:
    """Where an access can leave its pointer for free. An ldm or an stm moves it past its registers."""
    is_list = access.mnemonic in ("ldm", "stm")
    return access.position + (4 * access.instruction.count(",") + 4 if is_list else 0)


def _last_positions(items: Sequence[Item]) -> dict[str, int | None]:
    """Where these items last use each pointer. A pointer that they set before they use it has None."""
    last: dict[str, int | None] = {}
    for item in items:
        found: dict[str, int] = {}
        if isinstance(item, Loop):
            for pointer, position in _last_positions(item.body).items():
                if position is None:
                    last.setdefault(pointer, None)
                else:
                    found[pointer] = position + (item.turns - 1) * item.advances.get(pointer, 0)
        elif isinstance(item, Holds):
            last.setdefault(item.pointer, None)
        elif not isinstance(item, str):
            found[item.pointer] = _end(item) if isinstance(item, Access) else item.position
        last |= {pointer: position for pointer, position in found.items() if last.get(pointer, 0) is not None}
    return last


@dataclass(frozen=True)
class _Written:
    """An access that could still be given a write-back."""

    line: int
    instruction: str
    offset: int
    steps: range


class _Resolver:
    def __init__(self, labels: Iterator[int], positions: dict[str, int]) -> None:
        self.lines: list[str] = []
        self._positions = positions
        self._last: dict[str, _Written] = {}
        self._labels = labels

    def emit(self, items: Sequence[Item]) -> None:
        for item in items:
            match item:
                case str():
                    self.lines += item.split("\n")
                case Access():
                    self._access(item)
                case Holds():
                    self._positions[item.pointer] = item.position
                    self._last.pop(item.pointer, None)
                case Seek():
                    self._move(item.pointer, item.position)
                    self._last.pop(item.pointer, None)
                case Loop():
                    self._loop(item)

    def _access(self, access: Access) -> None:
        pointer, instruction = access.pointer, access.instruction
        offsets, steps = (range(1), range(0)) if access.index else _reach(access.mnemonic)
        self._move(pointer, access.position, offsets)
        offset = access.position - self._positions[pointer]
        self._last.pop(pointer, None)
        if access.mnemonic in ("ldm", "stm"):
            self.lines.append(instruction.replace(" ", f" {pointer}!, ", 1))
            self._positions[pointer] = _end(access)
            return
        *before, instruction = predicated(instruction, access.is_predicated).split("\n")
        self.lines += before
        self._last[pointer] = _Written(len(self.lines), instruction, offset, steps)
        second = f", {access.index}" if access.index else f", #{offset}" if offset else ""
        self.lines.append(f"{instruction}, [{pointer}{second}]")

    def _move(self, pointer: str, position: int, offsets: range = range(1)) -> None:
        """Brings a pointer to where one of these offsets reaches the position."""
        distance = position - self._positions.setdefault(pointer, 0)
        if distance in offsets:
            return
        last = self._last.pop(pointer, None)
        if last and last.offset == 0 and distance in last.steps:
            self.lines[last.line] = f"{last.instruction}, [{pointer}], #{distance}"
        elif last and last.offset in last.steps and distance - last.offset in offsets:
            self.lines[last.line] = f"{last.instruction}, [{pointer}, #{last.offset}]!"
            distance = last.offset
        else:
            self.lines += add(pointer, distance)
        self._positions[pointer] += distance

    def _loop(self, loop: Loop) -> None:
        """A turn starts with each pointer where the last access of the turn before could leave it."""
        starts = {}
        for pointer, last in _last_positions([*loop.head, *loop.body]).items():
            if last is not None:
                advance = loop.advances.get(pointer, 0)
                starts[pointer] = last - advance if advance or loop.head else self._positions.get(pointer, 0)
        top, inner = next(self._labels), _Resolver(self._labels, dict(starts))
        inner.emit(loop.head)
        for pointer in starts:
            self._move(pointer, inner._positions[pointer])
        self.lines += loop.counter.start
        if loop.head:
            entry = next(self._labels)
            self.lines.append(f"b {entry}f")
            inner.lines.append(f"{entry}:")
            inner._last.clear()
        inner.emit(loop.body)
        for pointer, start in starts.items():
            inner._move(pointer, start + loop.advances.get(pointer, 0))
            self._positions[pointer] = start + loop.turns * loop.advances.get(pointer, 0)
        self._positions |= {pointer: at for pointer, at in inner._positions.items() if pointer not in starts}
        self._last.clear()
        self.lines += [f"{top}:", *inner.lines]
        if loop.counter.branch == LOW_OVERHEAD and len(inner.lines) > _LONGEST_LOW_OVERHEAD_LOOP:
            self.lines += ["subs lr, #1", f"bne {top}b"]
        else:
            self.lines += [*loop.counter.step, f"{loop.counter.branch} {top}b"]
