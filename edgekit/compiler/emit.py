"""Writes calls and their constants as C expressions, for the templates to lay out. Equal constants are shared."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgekit.common.rendering import c_number
from edgekit.compiler.fixedpoint import Factor
from edgekit.compiler.layers import Array, Call, Dots, End, Kernel, Macro, Struct
from edgekit.compiler.views import Buffer, View, round_up

_BASES = {"arena": "a", "state": "s"}


@dataclass(frozen=True, eq=False)
class Constant:
    """An array of numbers, or else the lines of a structure or of a list of structures."""

    name: str
    array: np.ndarray | None = None
    type: str = ""
    lines: tuple[str, ...] = ()
    is_list: bool = False

    @property
    def nbytes(self) -> int:
        """With a word for each field of a structure, and with an array's alignment."""
        if self.array is not None:
            return round_up(self.array.nbytes)
        return 4 * sum(line.count(" = ") - line.count(" = {.") for line in self.lines)


class Emitter:
    """`kernels`, `constants` and `functions` fill up as calls are written, each constant after what it refers to."""

    def __init__(self, offsets: Mapping[Buffer, int]) -> None:
        self._offsets = offsets
        self._counts: Counter[str] = Counter()
        self.kernels: set[Kernel] = set()
        self.constants: dict[tuple, Constant] = {}
        self.functions: dict[Dots, None] = {}
        self._spare: set[str] = set()
        self._alternatives: set[str] = set()

    @property
    def constant_bytes(self) -> int:
        return sum(constant.nbytes for constant in self.constants.values() if constant.name not in self._spare)

    @property
    def checked(self) -> dict[str, np.ndarray]:
        """The arrays that every build has. Naming an alternative in the checksum would link it into all."""
        constants = (constant for constant in self.constants.values() if constant.name not in self._alternatives)
        return {constant.name: constant.array for constant in constants if constant.array is not None}

    @property
    def checksums(self) -> tuple[int, int]:
        """The sum of those arrays' bytes, and the sum of its running values, in 32 bits."""
        arrays = (array.tobytes() for array in self.checked.values())
        running = np.cumsum(np.frombuffer(b"".join([b"\0", *arrays]), np.uint8), dtype=np.uint32)
        return int(running[-1]), int(running.sum(dtype=np.uint32))

    def call(self, call: Call, scratch: int) -> str:
        arguments = [*map(self._expression, call.arguments), *([f"a + {scratch}"] if call.scratch else [])]
        return f"{self._expression(Kernel(call.function))}({', '.join(arguments)})"

    def _expression(self, value: Any) -> str:
        match value:
            case None:
                return "NULL"
            case View(buffer=Buffer(data=np.ndarray() as data)):
                return f"{self._expression(Array('values', data))} + {value.start // value.itemsize}"
            case View():
                return f"{_BASES[value.buffer.space]} + {self._offsets[value.buffer] + value.start}"
            case Kernel():
                self.kernels.add(value)
                return value.name
            case Dots():
                self.functions[value] = None
                return value.name
            case Macro():
                arguments = list(map(self._expression, value.arguments))
                if isinstance(value.arguments[0], Array) and len(set(arguments)) > 1:
                    self._spare.add(arguments[0])  # a build keeps one of the alternatives
                    self._alternatives.update(arguments)
                return f"{value.name}({', '.join(arguments)})"
            case End():
                return f"{self._expression(value.array)} + {len(value.array.values)}"
            case Array(values=np.ndarray() as array):
                return self._share((array.dtype.name, array.tobytes()), value.role, array=array)
            case Array():
                lines = tuple(map(self._expression, value.values))
                return self._share((value.type, lines), value.role, type=value.type, lines=lines, is_list=True)
            case Struct():
                lines = self._fields(value.fields)
                role = value.type.removeprefix("ek_")
                return "&" + self._share((value.type, lines), role, type=value.type, lines=lines)
            case Factor():
                return self._expression(value._asdict())
            case str():
                return value
            case list():
                return f"{{{', '.join(map(self._expression, value))}}}"
            case Mapping():
                return f"{{{', '.join(self._fields(value))}}}"
        return c_number(value)

    def _fields(self, fields: Mapping[str, Any]) -> tuple[str, ...]:
        return tuple(f".{name} = {self._expression(value)}" for name, value in fields.items() if value is not None)

    def _share(self, key: tuple, role: str, **contents: Any) -> str:
        if key not in self.constants:
            self.constants[key] = Constant(f"{role}_{self._counts[role]}", **contents)
            self._counts[role] += 1
        return self.constants[key].name
