"""What goes from each pass of the compiler to the next."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from edgekit.compiler.ir.layers import Layer
from edgekit.compiler.ir.views import Buffer
from edgekit.graph.model import Graph, Operator


@dataclass(frozen=True)
class MemoryPlan:
    offsets: dict[Buffer, int]
    """Where each buffer starts in the arena or in the state block, in bytes."""
    scratch_offsets: list[int]
    """Where each layer's scratch starts in the arena."""
    arena_bytes: int
    state_bytes: int


@dataclass(frozen=True)
class Network:
    """Before lowering it has only its graph. The last pass adds the plan."""

    graph: Graph
    layers: tuple[Layer, ...] | None = None
    inputs: dict[str, Buffer] = field(default_factory=dict)
    """The buffers of the signals, by their names in the signature."""
    outputs: dict[str, Buffer] = field(default_factory=dict)
    states: dict[str, Buffer] = field(default_factory=dict)
    """Each goes by the name of its input."""
    plan: MemoryPlan | None = None

    def with_operators(self, operators: Iterable[Operator]) -> "Network":
        return replace(self, graph=replace(self.graph, operators=tuple(operators)))
