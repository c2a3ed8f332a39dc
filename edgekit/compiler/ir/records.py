"""The values that generated C passes to a kernel.

A `Record` mirrors one C structure of the runtime, member for member.
Every member must be given, and a number must fit its C type.
The generated C asserts the size of each structure, and a test compares the offset of every member.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Annotated, Any, ClassVar, Generic, TypeVar, dataclass_transform, get_args, get_origin, get_type_hints

import numpy as np

Int8 = Annotated[int, np.int8]
Int16 = Annotated[int, np.int16]
Int32 = Annotated[int, np.int32]
Flag = Annotated[bool, np.uint8]
Float32 = Annotated[float, np.float32]


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Record:
    """A subclass declares the members of its structure in their order.

    A member is a number of one of the types above, a tuple of numbers, or another record.
    A member of any other type is a pointer, and None is the null pointer.
    """

    c_type: ClassVar[str]
    layouts: ClassVar[dict[int, np.dtype]]
    """The structure as a C compiler lays it out, by the bytes of a pointer."""
    _limits: ClassVar[dict[str, np.iinfo]]

    def __init_subclass__(cls, c_type: str) -> None:
        cls.c_type = c_type
        dataclass(frozen=True, kw_only=True)(cls)
        cls.layouts = {pointer_bytes: _layout(cls, pointer_bytes) for pointer_bytes in (4, 8)}
        layout = cls.layouts[4]
        types = {name: layout[name].base for name in layout.names or ()}
        cls._limits = {name: np.iinfo(kind) for name, kind in types.items() if kind.kind in "iu"}

    def __post_init__(self) -> None:
        for name, limits in self._limits.items():
            value = getattr(self, name)
            for number in value if isinstance(value, tuple) else (value,):
                if isinstance(number, int | np.integer) and not limits.min <= number <= limits.max:
                    raise OverflowError(f"{number} does not fit {self.c_type}.{name}")

    def members(self) -> dict[str, Any]:
        return {member.name: getattr(self, member.name) for member in fields(self)}  # type: ignore[arg-type]


def _layout(record: type[Record], pointer_bytes: int) -> np.dtype:
    def member_type(hint: Any) -> np.dtype:
        if get_origin(hint) is Annotated:
            return np.dtype(get_args(hint)[1])
        if get_origin(hint) is tuple:
            return np.dtype((member_type(get_args(hint)[0]), len(get_args(hint))))
        if isinstance(hint, type) and issubclass(hint, Record):
            return hint.layouts[pointer_bytes]
        return np.dtype(f"u{pointer_bytes}")

    hints = get_type_hints(record, include_extras=True)
    members = [(member.name, member_type(hints[member.name])) for member in fields(record)]  # type: ignore[arg-type]
    return np.dtype(members, align=True)


R = TypeVar("R", bound=Record)


@dataclass(frozen=True, eq=False)
class Pointer(Generic[R]):
    """A pointer to a constant record."""

    record: R
    role: str = "layer"
    """It ends the constant's name in C."""


@dataclass(frozen=True, eq=False)
class Array:
    """A pointer to constant numbers."""

    role: str
    values: np.ndarray


@dataclass(frozen=True, eq=False)
class RecordArray(Generic[R]):
    """A pointer to several constant records."""

    role: str
    records: Sequence[R]


@dataclass(frozen=True, eq=False)
class End(Generic[R]):
    """A pointer just past the last of these records."""

    array: RecordArray[R]


@dataclass(frozen=True)
class Macro:
    """A constant of the runtime."""

    name: str


Int32OrMacro = Annotated[int | Macro, np.int32]


@dataclass(frozen=True)
class Kernel:
    """A function of the runtime, or a pointer to it. Each has a header to itself, so a bundle holds no other."""

    name: str

    @property
    def header(self) -> str:
        return f"runtime/kernels/{self.name.removeprefix('ek_')}.h"


@dataclass(frozen=True)
class InnerLoop:
    """A pointer to the function that a macro of the runtime defines for dot products of one length."""

    macro: str
    depth: int

    @property
    def name(self) -> str:
        return f"{self.macro.lower()}_{self.depth}"
