"""The compiled network: its memory, its layers and its C."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

from edgekit.common import rendering
from edgekit.compiler.emit import Emitter
from edgekit.compiler.ir.layers import shape_text
from edgekit.compiler.ir.network import Network
from edgekit.compiler.ir.views import Buffer, round_up
from edgekit.compiler.passes import run_passes
from edgekit.compiler.passes.memory import lifetimes
from edgekit.graph.reader import read_graph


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
    def headers(self) -> list[str]:
        """The runtime headers that the network's source includes."""
        return sorted({"runtime/platform.h", *(kernel.header for kernel in self._emitter.kernels)})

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
            "record_sizes": [
                (record.c_type, record.layouts[4].itemsize, record.layouts[8].itemsize)
                for record in emitter.record_types
            ],
        }
        sources = {f"{name}_network.{kind}": rendering.render(f"network/network.{kind}.j2", **context) for kind in "ch"}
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
