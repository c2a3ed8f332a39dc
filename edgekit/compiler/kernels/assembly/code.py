"""What a generator writes: instructions as text, memory accesses by position, and loops.

A generator never moves a pointer itself. It says at which position, in bytes, each access lies.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Access:
    """A load or a store."""

    instruction: str
    """All but its address, such as `vldrw.32 w`. For ldm and stm, the register list follows the mnemonic."""
    pointer: str
    position: int
    index: str = ""
    """The vector of offsets, for a gather or a scatter."""
    is_predicated: bool = False
    """Whether it touches only the lanes that the last `vctp` chose. Such a load makes the others zero."""

    @property
    def mnemonic(self) -> str:
        return self.instruction.split()[0]

    @property
    def is_store(self) -> bool:
        return self.mnemonic.startswith(("st", "vst"))


@dataclass(frozen=True)
class Holds:
    """Says that a pointer has just been set to this position. It takes no instruction."""

    pointer: str
    position: int = 0


@dataclass(frozen=True)
class Seek:
    """Moves a pointer to a position, for an instruction that reads the pointer itself."""

    pointer: str
    position: int


@dataclass(frozen=True)
class Counter:
    """How a loop counts its turns."""

    start: Sequence[str]
    step: Sequence[str]
    branch: str = "bne"


@dataclass(frozen=True)
class Loop:
    body: "Sequence[Item]"
    """Its positions are those of the first turn."""
    turns: int
    counter: Counter
    advances: Mapping[str, int] = field(default_factory=dict)
    """By how many bytes each turn moves the positions of a pointer."""
    head: "Sequence[Item]" = ()
    """Comes before the body in every turn but the first. It can end one turn's work while it starts the next one's."""


Step = str | Access | Holds | Seek
"""Straight-line code. A text of several lines stays together."""
Item = Step | Loop

LOW_OVERHEAD = "le lr,"
"""Helium's branch that counts lr down by itself, and takes no cycle."""


def loop(body: Sequence[Item], turns: int, counter: str | Counter, **advances: int) -> list[Item]:
    """`counter` may be the name of a register. A loop of one turn is just its body."""
    if turns <= 1:
        return list(body) if turns == 1 else []
    return [Loop(body, turns, counter_in(counter, turns) if isinstance(counter, str) else counter, advances)]


def counter_in(register: str, turns: int) -> Counter:
    return Counter(constant(register, turns), [f"subs {register}, #1"])


def low_overhead(turns: int) -> Counter:
    return Counter(constant("lr", turns), [], LOW_OVERHEAD)


def low_overhead_loop(body: Sequence[Item], turns: int, **advances: int) -> list[Item]:
    return loop(body, turns, low_overhead(turns), **advances)


def first_lanes(count: int, bits: int) -> list[Step]:
    """Makes predicated instructions touch only so many lanes. It overwrites the register `spare`."""
    return [*constant("spare", count), f"vctp.{bits} spare"]


def predicated(instruction: str, is_partial: bool = True) -> str:
    """The instruction, limited to the lanes that the last `vctp` chose if the vector is partial."""
    return "vpst\n" + instruction.replace(".", "t.", 1) if is_partial else instruction


def constant(register: str, value: int) -> list[str]:
    """Sets a register, and leaves the flags alone."""
    high, low = divmod(value % 2**32, 2**16)
    return [f"movw {register}, #{low}", *[f"movt {register}, #{high}"] * (high != 0)]


def add(register: str, value: int) -> list[str]:
    """Adds a number to a register, and leaves the flags alone. An immediate has 12 bits, or 8 that are shifted."""
    name, rest = "add" if value > 0 else "sub", abs(value)
    lines = []
    while rest >= 2**12:
        shift = rest.bit_length() - 8
        lines.append(f"{name} {register}, {register}, #{rest >> shift << shift}")
        rest &= (1 << shift) - 1
    return lines + [f"{name}w {register}, {register}, #{rest}"] * (rest != 0)


def listed(registers: Sequence[str]) -> str:
    """The operand of an ldm or an stm. The registers must be in ascending order."""
    return "{" + ", ".join(registers) + "}"


class Frame:
    """Words on the stack, for what does not fit the registers."""

    def __init__(self, *names: str) -> None:
        self._names = names
        self.nbytes = 4 * len(names)

    def __getitem__(self, name: str) -> str:
        return f"[sp, #{4 * self._names.index(name)}]"

    def add(self, name: str, value: int, through: str) -> list[str]:
        """Adds a number to a word, by way of a free register."""
        return [f"ldr {through}, {self[name]}", *add(through, value), f"str {through}, {self[name]}"] if value else []

    def counter(self, name: str, turns: int, through: str) -> Counter:
        """Counts a loop's turns in a word, by way of a register that is free at both ends of the body."""
        store = f"str {through}, {self[name]}"
        return Counter(
            [*constant(through, turns), store], [f"ldr {through}, {self[name]}", f"subs {through}, #1", store]
        )
