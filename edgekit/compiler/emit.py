"""Writes calls and their constants as C expressions, for the templates to lay out. Equal constants are shared."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgekit.common.rendering import c_number
from edgekit.compiler.ir.layers import Layer
from edgekit.compiler.ir.network import Network
from edgekit.compiler.ir.records import Array, Choice, End, InnerLoop, Kernel, Macro, Pointer, Record, RecordArray
from edgekit.compiler.ir.views import View, round_up
from edgekit.compiler.names import Names


@dataclass(frozen=True, eq=False)
class Constant:
    """An array of numbers, one record, or an array of records."""

    name: str
    nbytes: int
    """Its size on a 32-bit core."""
    numbers: np.ndarray | None = None
    c_type: str = ""
    lines: tuple[str, ...] = ()
    """A record's members, or the records of an array."""
    is_array: bool = True


@dataclass(frozen=True)
class Statement:
    """One layer's call."""

    layer: Layer
    function: str
    arguments: list[str]
    scratch: str | None
    """The name of its scratch memory, if it has any."""


class Emitter:
    """Writes all of a network's calls when it is made."""

    def __init__(self, network: Network) -> None:
        assert network.layers is not None
        self.names = Names(network)
        self.kernels: set[Kernel] = set()
        self.inner_loops: dict[InnerLoop, None] = {}
        self.record_types: dict[type[Record], None] = {}
        self.constants: dict[tuple, Constant] = {}
        """By their contents. Each comes after those that it points to."""
        self._choices: list[tuple[str, str]] = []
        self._layer_name = ""
        self.statements = [self._statement(*pair) for pair in zip(network.layers, self.names.layers, strict=True)]

    @property
    def constant_bytes(self) -> int:
        """A build keeps only one array of each `Choice`, and both have the same size."""
        dropped = {first for first, _ in self._choices}
        return sum(constant.nbytes for constant in self.constants.values() if constant.name not in dropped)

    @property
    def checked_arrays(self) -> dict[str, np.ndarray]:
        """The arrays that every build has. Naming one of a `Choice` in the checksum would link it into all builds."""
        optional = {name for choice in self._choices for name in choice}
        constants = (constant for constant in self.constants.values() if constant.name not in optional)
        return {constant.name: constant.numbers for constant in constants if constant.numbers is not None}

    @property
    def checksums(self) -> tuple[int, int]:
        """The sum of those arrays' bytes, and the sum of its running values, in 32 bits."""
        arrays = (array.tobytes() for array in self.checked_arrays.values())
        running = np.cumsum(np.frombuffer(b"".join([b"\0", *arrays]), np.uint8), dtype=np.uint32)
        return int(running[-1]), int(running.sum(dtype=np.uint32))

    def _statement(self, layer: Layer, name: str) -> Statement:
        assert layer.call
        self._layer_name = name
        arguments = [self._expression(argument) for argument in layer.call.arguments]
        scratch = self.names.unique(f"{name}_scratch") if layer.call.scratch else None
        if scratch:
            arguments.append(f"arena + {scratch}_at")
        return Statement(layer, self._expression(Kernel(layer.call.function)), arguments, scratch)

    def _expression(self, value: Any) -> str:
        match value:
            case None:
                return "NULL"
            case View():
                return self._address(value)
            case Kernel():
                self.kernels.add(value)
                return value.name
            case InnerLoop():
                self.inner_loops[value] = None
                return value.name
            case Macro():
                return f"{value.name}({self._list(value.arguments)})" if value.arguments else value.name
            case Choice():
                first, second = self._expression(value.first), self._expression(value.second)
                if first != second:
                    self._choices.append((first, second))
                return f"{value.macro}({first}, {second})"
            case Array(values=numbers):
                key = (numbers.dtype.name, numbers.tobytes())
                return self._shared(key, value.role, round_up(numbers.nbytes), numbers=numbers)
            case RecordArray():
                return self._records(value.records, tuple(map(self._expression, value.records)), value.role, True)
            case End():
                return f"{self._expression(value.array)} + {len(value.array.records)}"
            case Pointer():
                return "&" + self._records([value.record], self._members(value.record), value.role, False)
            case Record():
                return f"{{{', '.join(self._members(value))}}}"
            case tuple():
                return f"{{{self._list(value)}}}"
        return c_number(value)

    def _list(self, values: Sequence[Any]) -> str:
        return ", ".join(map(self._expression, values))

    def _address(self, view: View) -> str:
        buffer = view.buffer
        if buffer.data is not None:
            base, offset = self._expression(Array("values", buffer.data)), view.start // view.itemsize
        else:
            base, offset = f"{buffer.space} + {self.names.buffers[buffer]}_at", view.start
        return f"{base} + {offset}" if offset else base

    def _members(self, record: Record) -> tuple[str, ...]:
        self.record_types[type(record)] = None
        return tuple(f".{name} = {self._expression(value)}" for name, value in record.members().items())

    def _records(self, records: Sequence[Record], lines: tuple[str, ...], role: str, is_array: bool) -> str:
        c_type, nbytes = records[0].c_type, len(records) * records[0].layouts[4].itemsize
        return self._shared((c_type, lines), role, nbytes, c_type=c_type, lines=lines, is_array=is_array)

    def _shared(self, key: tuple, role: str, nbytes: int, **contents: Any) -> str:
        """The name of the constant with these contents. It is named for the first layer that uses it."""
        if key not in self.constants:
            self.constants[key] = Constant(self.names.unique(f"{self._layer_name}_{role}"), nbytes, **contents)
        return self.constants[key].name
