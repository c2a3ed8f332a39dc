"""The compiler is this list of passes. Each takes a `Network` and gives a new one."""

from collections.abc import Callable

from edgekit.compiler.ir.network import Network
from edgekit.compiler.passes.channels import drop_dead_channels
from edgekit.compiler.passes.check import check
from edgekit.compiler.passes.fusion import absorb_tables, drop_copies, hoist_state_copies
from edgekit.compiler.passes.lower import lower
from edgekit.compiler.passes.memory import plan_memory
from edgekit.compiler.passes.schedule import schedule
from edgekit.compiler.passes.tables import fuse_silu, make_tables
from edgekit.errors import unknown_name
from edgekit.graph.model import Graph

PASSES: dict[str, Callable[[Network], Network]] = {
    # These work on the graph's operators.
    "check": check,
    "drop-dead-channels": drop_dead_channels,
    "make-tables": make_tables,
    "fuse-silu": fuse_silu,
    "schedule": schedule,
    # This turns the operators into layers, and the rest work on those.
    "lower": lower,
    "drop-copies": drop_copies,
    "absorb-tables": absorb_tables,
    "drop-more-copies": drop_copies,
    "hoist-state-copies": hoist_state_copies,
    "plan-memory": plan_memory,
}


def run_passes(graph: Graph, last: str | None = None) -> Network:
    """Run every pass, or all up to the one that is named."""
    if last is not None and last not in PASSES:
        raise unknown_name("pass", last, PASSES)
    network = Network(graph)
    for name, run in PASSES.items():
        network = run(network)
        if name == last:
            break
    return network
