"""How a stage of the audio pipeline describes its C version, so that a bundle can be generated from it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

FLOAT_BYTES = 4


@dataclass(frozen=True)
class CMember:
    """A member of a C struct. It is a float, an array of floats if it has a `shape`, or else the nested `struct`."""

    name: str
    comment: str
    shape: tuple[int, ...] = ()
    struct: "CStruct | None" = None

    @property
    def dimensions(self) -> tuple[int, ...]:
        """The shape as it is declared. C has no empty arrays, so an empty one gets a single unused element."""
        return tuple(max(1, size) for size in self.shape)

    @property
    def nbytes(self) -> int:
        return self.struct.nbytes if self.struct else FLOAT_BYTES * math.prod(self.dimensions)


@dataclass(frozen=True)
class CStruct:
    """A struct in the context. The public header declares it as `<bundle>_<name>`, and the runtime uses `ek_<name>`.

    Its array sizes differ from bundle to bundle, and one file may include the headers of several bundles.
    That is why it is generated, and not declared in the runtime's own header.
    """

    name: str
    members: tuple[CMember, ...]

    @property
    def nbytes(self) -> int:
        return sum(member.nbytes for member in self.members)

    def declarations(self) -> list["CStruct"]:
        """The structs that this one contains, each once, and then this one."""
        nested = [each for member in self.members if member.struct for each in member.struct.declarations()]
        return list(dict.fromkeys([*nested, self]))


@dataclass(frozen=True)
class CStage:
    """`header` is the stage's code, under templates/. The bundle defines the other three before it includes that."""

    header: str
    state: CStruct
    defines: Mapping[str, int | float]
    tables: Mapping[str, np.ndarray] = field(default_factory=dict)
