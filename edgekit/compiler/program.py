"""The compiled network: its memory, its layers and its C."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

import numpy as np

from edgekit import rendering
from edgekit.compiler import memory
from edgekit.compiler.emit import Emitter
from edgekit.compiler.fusion import fuse
from edgekit.compiler.graph import Tensor, read_graph
from edgekit.compiler.layers import Layer
from edgekit.compiler.lowering import lower
from edgekit.compiler.support import check
from edgekit.compiler.views import Buffer, round_up


@dataclass(frozen=True)
class Port:
    """A row-major tensor at `offset` bytes into the arena, or for a state into the state block."""

    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype
    scale: float
    zero_point: int

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


@dataclass(frozen=True, eq=False)
class Program:
    """Signals go by signature name, and states in numeric order. Each layer is one kernel call."""

    inputs: dict[str, Port]
    outputs: dict[str, Port]
    states: list[Port]
    arena_bytes: int
    state_bytes: int
    layers: list[Layer] = field(repr=False)
    _offsets: dict[Buffer, int] = field(repr=False)
    _scratch: list[int] = field(repr=False)

    @property
    def macs(self) -> int:
        return sum(layer.macs for layer in self.layers)

    @property
    def constant_bytes(self) -> int:
        """Weights, tables and descriptions of layers on a 32-bit core, to within about one percent. Code is extra."""
        return self._emitted[0].constant_bytes

    @property
    def headers(self) -> list[str]:
        """The runtime headers that the network's source includes."""
        return sorted({"runtime/platform.h", *(kernel.header for kernel in self._emitted[0].kernels)})

    @cached_property
    def _emitted(self) -> tuple[Emitter, list[str]]:
        emitter = Emitter(self._offsets)
        pairs = zip(self.layers, self._scratch, strict=True)
        return emitter, [emitter.call(layer.call, scratch) for layer, scratch in pairs if layer.call]

    def render(self, name: str) -> dict[str, str]:
        """The network's sources and the runtime headers that they need, by path under a bundle's src/."""
        emitter, calls = self._emitted
        context = {
            "name": name,
            "program": self,
            "headers": self.headers,
            "functions": list(emitter.functions),
            "constants": list(emitter.constants.values()),
            "calls": list(zip(self.layers, calls, strict=True)),
            "checked": list(emitter.checked),
            "checksums": emitter.checksums,
            "resets": [{"offset": s.offset, "byte": s.zero_point, "bytes": round_up(s.nbytes)} for s in self.states],
        }
        sources = {f"{name}_network.{kind}": rendering.render(f"network/network.{kind}.j2", **context) for kind in "ch"}
        return sources | rendering.runtime_headers(self.headers)


def compile_network(tflite: bytes) -> Program:
    """Raises InputError, naming the cause, for a file that is damaged or that holds what the compiler lacks."""
    graph = read_graph(tflite)
    check(graph)
    lowered = lower(graph)
    layers = fuse(lowered.layers)
    plan = memory.plan(layers, lowered.inputs.values())
    *starts, state_bytes = accumulate((round_up(buffer.nbytes) for buffer in lowered.states.values()), initial=0)
    offsets = plan.offsets | dict(zip(lowered.states.values(), starts, strict=True))

    def port(buffer: Buffer, tensor: Tensor) -> Port:
        return Port(offsets[buffer], tensor.shape, tensor.dtype, tensor.scale, tensor.zero_point)

    return Program(
        {name: port(buffer, graph.tensors[graph.inputs[name]]) for name, buffer in lowered.inputs.items()},
        {name: port(buffer, graph.tensors[graph.outputs[name]]) for name, buffer in lowered.outputs.items()},
        [port(buffer, graph.tensors[graph.inputs[name]]) for name, buffer in lowered.states.items()],
        plan.arena_bytes,
        state_bytes,
        layers,
        offsets,
        plan.scratch,
    )
