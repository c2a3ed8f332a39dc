"""Wraps a generator's instructions as a function that C can call."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from edgekit.compiler.ir.layers import Assembly
from edgekit.compiler.kernels.assembly.addressing import resolve
from edgekit.compiler.kernels.assembly.code import Item

SCALARS = ("r0", "r1", "r2", "r3", "r4", "r5", "r6", "r7", "r8", "r10", "r11", "r12", "lr")
"""All that a kernel may use. Firmware may reserve r9, even in interrupts, for its static base."""
VECTORS = tuple(f"q{k}" for k in range(8))

Registers = Mapping[str, str]
"""The register that each name stands for. Names that are never needed together may share one."""


@dataclass(frozen=True)
class Signature:
    name: str
    summary: str
    parameters: tuple[str, ...]


def stack_argument(number: int) -> str:
    """The address of an argument, counted from 0. The first four arrive in r0 to r3."""
    return f"[sp, #pushed + {4 * (number - 4)}]"


def assign(names: Sequence[str], registers: Sequence[str]) -> dict[str, str]:
    """Gives each name the next of these registers."""
    return dict(zip(names, registers[: len(names)], strict=True))


def function(signature: Signature, registers: Registers, body: Sequence[Item], frame_bytes: int = 0) -> Assembly:
    """It saves those registers of the caller that the body names."""
    lines = resolve(body)
    words = set(re.findall(r"\w+", " ".join(line.partition(" ")[2] for line in lines)))
    named = {name: register for name, register in registers.items() if name in words}
    used = words | set(named.values())
    scalars = [register for register in SCALARS[4:-2] if register in used]
    vectors = [k for k in range(4, 8) if VECTORS[k] in used]
    doubles = f"{{d{2 * vectors[0]}-d{2 * vectors[-1] + 1}}}" if vectors else ""
    pushed = 4 * len(scalars) + 4 + (16 * (vectors[-1] - vectors[0] + 1) if vectors else 0) + frame_bytes
    lines = [
        *(f"{name} .req {register}" for name, register in named.items()),
        f"push {{{', '.join([*scalars, 'lr'])}}}",
        *[f"vpush {doubles}"] * bool(vectors),
        *[f"sub sp, #{frame_bytes}"] * bool(frame_bytes),
        *(line.replace("#pushed", f"#{pushed}") for line in lines),
        *[f"add sp, #{frame_bytes}"] * bool(frame_bytes),
        *[f"vpop {doubles}"] * bool(vectors),
        f"pop {{{', '.join([*scalars, 'pc'])}}}",
        *(f".unreq {name}" for name in named),
    ]
    return Assembly(signature.name, signature.summary, signature.parameters, tuple(lines))


def words(values: np.ndarray | Sequence[int]) -> np.ndarray:
    """The bytes of these numbers as 32-bit words, along the last axis."""
    return np.ascontiguousarray(np.asarray(values, np.int64).astype("<u4")).view(np.int8)


def packed(*parts: np.ndarray) -> np.ndarray:
    """These bytes one after another, as the words that a generated kernel reads."""
    return np.concatenate([part.ravel() for part in parts]).view("<u4")
