"""The compiled network: its memory, its layers and its C."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby
from typing import TypeVar

from edgekit.common import rendering
from edgekit.compiler.emit import BUILDS, Builds, Emitter
from edgekit.compiler.ir.layers import shape_text
from edgekit.compiler.ir.network import Network
from edgekit.compiler.ir.views import Buffer, round_up
from edgekit.compiler.passes import run_passes
from edgekit.compiler.passes.memory import lifetimes
from edgekit.graph.reader import read_graph

_SHARED_HEADER = "runtime/kernels/parts/arithmetic.h"
_BYTES_AN_INSTRUCTION = 3.9
"""A few have two bytes, and the rest four."""

T = TypeVar("T")


def _by_condition(items: Iterable[tuple[T, Builds]]) -> list[tuple[str, list[T]]]:
    """Neighbours that the same builds use stand under one #if."""
    runs = groupby(items, key=lambda pair: pair[1].condition)
    return [(condition, [item for item, _ in run]) for condition, run in runs]


def _gathered(items: Mapping[T, Builds]) -> list[tuple[str, list[T]]]:
    """The same for items whose order does not matter."""
    return _by_condition(sorted(items.items(), key=lambda pair: pair[1].condition))


@dataclass(frozen=True)
class _Region:
    """One line of the memory map."""

    name: str
    offset: int
    description: str


class Program:
    """The network runs on two blocks of memory. The arena keeps nothing between calls, and the state block does."""

    def __init__(self, network: Network) -> None:
        assert network.layers is not None and network.plan
        self._network, self._plan = network, network.plan
        self.graph = network.graph
        self.layers = network.layers
        """Each layer is one kernel call."""
        self.arena_bytes = network.plan.arena_bytes
        self.state_bytes = network.plan.state_bytes
        self.input_offsets = self._offsets(network.inputs)
        """Where each signal input lies in the arena, in bytes, by its name in the signature."""
        self.output_offsets = self._offsets(network.outputs)
        self.state_offsets = self._offsets(network.states)
        """Where each state lies in the state block, by the name of its input."""

    @property
    def macs(self) -> int:
        return sum(layer.macs for layer in self.layers)

    @property
    def constant_bytes(self) -> int:
        """The weights, the tables and the layers' records on a 32-bit core, within about 1%. Code is extra."""
        return self._emitter.constant_bytes

    @property
    def generated_bytes(self) -> int:
        """The code of the generated kernels on the core that needs more, within a few percent."""
        builds = self._emitter.functions.values()
        lines = (sum(function.instruction_count for function in functions) for functions in builds)
        return round(_BYTES_AN_INSTRUCTION * max(lines))

    @property
    def headers(self) -> list[str]:
        """The runtime headers that the network's source includes."""
        return sorted({_SHARED_HEADER, *(kernel.header for kernel in self._emitter.kernels)})

    def render(self, name: str) -> dict[str, str]:
        """The network's sources and the runtime headers that they need, by path under a bundle's src/."""
        emitter, tensors = self._emitter, self.graph.input_tensors
        context = {
            "name": name,
            "program": self,
            "emitter": emitter,
            "arena_map": self._arena_map(),
            "state_map": [self._region(buffer, "") for buffer in self._network.states.values()],
            "state_fills": [
                (emitter.names.buffers[buffer], tensors[state].zero_point, round_up(buffer.nbytes))
                for state, buffer in self._network.states.items()
            ],
            "initial_states": [
                (emitter.names.buffers[buffer], tensors[state].initial)
                for state, buffer in self._network.states.items()
                if tensors[state].initial is not None
            ],
            "shared_header": _SHARED_HEADER,
            "builds": BUILDS,
            "kernels": _gathered(emitter.kernels),
            "record_types": _gathered(emitter.record_types),
            "inner_loops": _gathered(emitter.inner_loops),
            "constants": _by_condition((constant, constant.builds) for constant in emitter.constants.values()),
        }
        files = ["network.c", "network.h", *["assembly.h"] * any(emitter.functions.values())]
        sources = {f"{name}_{file}": rendering.render(f"network/{file}.j2", **context) for file in files}
        return sources | rendering.runtime_headers(self.headers)

    @cached_property
    def _emitter(self) -> Emitter:
        return Emitter(self._network)

    def _offsets(self, buffers: dict[str, Buffer]) -> dict[str, int]:
        return {name: self._plan.offsets[buffer] for name, buffer in buffers.items()}

    def _region(self, buffer: Buffer, lifetime: str) -> _Region:
        facts = [f"{buffer.dtype}[{shape_text(buffer.shape)}]", f"{buffer.nbytes} bytes", lifetime]
        return _Region(self._emitter.names.buffers[buffer], self._plan.offsets[buffer], ", ".join(filter(None, facts)))

    def _arena_map(self) -> list[_Region]:
        """In the order in which the regions come into use."""
        blocks = lifetimes(self.layers, self._network.inputs.values())
        regions = [(block.first, self._region(b, block.describe(len(self.layers)))) for b, block in blocks.items()]
        for position, statement in enumerate(self._emitter.statements):
            if statement.scratch and statement.layer.call:
                description = f"{statement.layer.call.scratch} bytes, layer {position}"
                regions.append(
                    (position, _Region(statement.scratch, self._plan.scratch_offsets[position], description))
                )
        return [region for _, region in sorted(regions, key=lambda pair: pair[0])]


@lru_cache(maxsize=2)  # An export asks for the same file at several steps.
def compile_network(tflite: bytes) -> Program:
    """Raises InputError, naming the cause, for a file that is damaged or that holds what the compiler lacks."""
    return Program(run_passes(read_graph(tflite)))
