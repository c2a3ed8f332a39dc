"""Writes calls and their constants as C expressions, for the templates to lay out. Equal constants are shared.

The C has three builds: one for each instruction set that gets generated kernels, and the portable one.
Everything here knows which of them use it, so that a build compiles nothing else.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from edgekit.common.rendering import c_number
from edgekit.compiler.ir.layers import EXTENSIONS, Assembly, Extension, Layer
from edgekit.compiler.ir.network import Network
from edgekit.compiler.ir.records import Array, End, InnerLoop, Kernel, Macro, Pointer, Record, RecordArray
from edgekit.compiler.ir.views import View, round_up
from edgekit.compiler.names import Names

BUILDS = (*EXTENSIONS, "portable")


class Builds(set[str]):
    """Some of the builds."""

    @property
    def condition(self) -> str:
        """The preprocessor's test for them. It is empty if they are all."""
        if "portable" in self:
            return " && ".join(f"!{build}" for build in EXTENSIONS if build not in self)
        return " || ".join(build for build in EXTENSIONS if build in self)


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
    builds: Builds = field(default_factory=Builds)


@dataclass(frozen=True)
class CallText:
    function: str
    arguments: tuple[str, ...]
    is_generated: bool
    """The name of a generated function still lacks the network's prefix."""


@dataclass(frozen=True)
class Statement:
    """One layer's call, in each of the forms that the builds give it."""

    layer: Layer
    calls: dict[CallText, Builds]
    scratch: str | None
    """The name of its scratch memory, if it has any."""


class Emitter:
    """Writes all of a network's calls when it is made."""

    def __init__(self, network: Network) -> None:
        assert network.layers is not None
        self.names = Names(network)
        self.kernels: dict[Kernel, Builds] = {}
        self.inner_loops: dict[InnerLoop, Builds] = {}
        self.record_types: dict[type[Record], Builds] = {}
        self.functions: dict[Extension, dict[Assembly, str]] = {extension: {} for extension in EXTENSIONS}
        """The generated functions, with their names."""
        self.constants: dict[tuple, Constant] = {}
        """By their contents. Each comes after those that it points to."""
        self._namesakes = Counter[tuple[Extension, str]]()
        self._layer_name = ""
        self._builds = Builds()
        """Those for which a call is being written."""
        self.statements = [self._statement(*pair) for pair in zip(network.layers, self.names.layers, strict=True)]

    @property
    def constant_bytes(self) -> int:
        """On the core that needs more."""
        return max(sum(c.nbytes for c in self.constants.values() if build in c.builds) for build in EXTENSIONS)

    def checked_arrays(self, build: str) -> dict[str, np.ndarray]:
        """The arrays that the checksum of a build covers."""
        constants = (constant for constant in self.constants.values() if build in constant.builds)
        return {constant.name: constant.numbers for constant in constants if constant.numbers is not None}

    def checksums(self, build: str) -> tuple[int, int]:
        """The sum of those arrays' bytes, and the sum of its running values, in 32 bits."""
        arrays = (array.tobytes() for array in self.checked_arrays(build).values())
        running = np.cumsum(np.frombuffer(b"".join([b"\0", *arrays]), np.uint8), dtype=np.uint32)
        return int(running[-1]), int(running.sum(dtype=np.uint32))

    def _statement(self, layer: Layer, name: str) -> Statement:
        call = layer.call
        assert call
        self._layer_name = name
        scratch = self.names.unique(f"{name}_scratch") if call.scratch else None
        last = [f"arena + {scratch}_at"] if scratch else []
        generated = {build: kernel for build in EXTENSIONS if call.generate and (kernel := call.generate(build))}
        packed_name = self.names.unique(f"{name}_packed") if generated else ""
        calls: dict[CallText, Builds] = {}
        for build, kernel in generated.items():
            self._builds = Builds([build])
            views = [self._address(view) for view in call.arguments if isinstance(view, View)]
            constants = [] if kernel.packed is None else [self._packed(kernel.packed, build, packed_name)]
            constants += map(self._expression, kernel.tables)
            arguments = (*constants, *views, *last)[: len(kernel.function.parameters)]
            calls.setdefault(CallText(self._function(kernel.function, build), arguments, True), Builds()).add(build)
        self._builds = Builds(build for build in BUILDS if build not in generated)
        arguments = (*map(self._expression, call.arguments), *last)
        calls[CallText(self._expression(Kernel(call.function)), arguments, False)] = self._builds
        return Statement(layer, calls, scratch)

    def _function(self, function: Assembly, build: Extension) -> str:
        if function not in self.functions[build]:
            self._namesakes[build, function.name] += 1
            count = self._namesakes[build, function.name]
            self.functions[build][function] = function.name + (f"_{count}" if count > 1 else "")
        return self.functions[build][function]

    def _packed(self, packed: np.ndarray, build: Extension, name: str) -> str:
        """The constants of a generated kernel have one name in both builds, and different contents."""
        constant = Constant(name, round_up(packed.nbytes), packed, builds=Builds([build]))
        return self.constants.setdefault((build, packed.tobytes()), constant).name

    def _expression(self, value: Any) -> str:
        match value:
            case None:
                return "NULL"
            case View():
                return self._address(value)
            case Kernel():
                self.kernels.setdefault(value, Builds()).update(self._builds)
                return value.name
            case InnerLoop():
                self.inner_loops.setdefault(value, Builds()).update(self._builds)
                return value.name
            case Macro():
                return value.name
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
        self.record_types.setdefault(type(record), Builds()).update(self._builds)
        return tuple(f".{name} = {self._expression(value)}" for name, value in record.members().items())

    def _records(self, records: Sequence[Record], lines: tuple[str, ...], role: str, is_array: bool) -> str:
        c_type, nbytes = records[0].c_type, len(records) * records[0].layouts[4].itemsize
        return self._shared((c_type, lines), role, nbytes, c_type=c_type, lines=lines, is_array=is_array)

    def _shared(self, key: tuple, role: str, nbytes: int, **contents: Any) -> str:
        """The name of the constant with these contents. It is named for the first layer that uses it."""
        if key not in self.constants:
            self.constants[key] = Constant(self.names.unique(f"{self._layer_name}_{role}"), nbytes, **contents)
        self.constants[key].builds.update(self._builds)
        return self.constants[key].name
