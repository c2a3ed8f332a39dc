"""The compiled network: its memory, its layers and its C."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

from edgekit.common import rendering
from edgekit.compiler import memory
from edgekit.compiler.emit import Emitter
from edgekit.compiler.fusion import fuse
from edgekit.compiler.layers import Layer
from edgekit.compiler.lowering import lower
from edgekit.compiler.support import check
from edgekit.compiler.views import Buffer, round_up
from edgekit.graph.model import Graph
from edgekit.graph.reader import read_graph


@dataclass(frozen=True, eq=False)
class Program:
    """Each layer is one kernel call."""

    input_offsets: dict[str, int]
    """Where each signal input lies in the arena, in bytes, by its name in the signature."""
    output_offsets: dict[str, int]
    state_offsets: dict[str, int]
    """Where each state lies in the state block, by the name of its input."""
    graph: Graph = field(repr=False)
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
        ends = self.graph.input_tensors
        context = {
            "name": name,
            "program": self,
            "headers": self.headers,
            "functions": list(emitter.functions),
            "constants": list(emitter.constants.values()),
            "calls": list(zip(self.layers, calls, strict=True)),
            "checked": list(emitter.checked),
            "checksums": emitter.checksums,
            "resets": [
                {"offset": at, "byte": ends[k].zero_point, "bytes": round_up(ends[k].nbytes)}
                for k, at in self.state_offsets.items()
            ],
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

    return Program(
        {name: offsets[buffer] for name, buffer in lowered.inputs.items()},
        {name: offsets[buffer] for name, buffer in lowered.outputs.items()},
        {name: offsets[buffer] for name, buffer in lowered.states.items()},
        graph,
        plan.arena_bytes,
        state_bytes,
        layers,
        offsets,
        plan.scratch,
    )
