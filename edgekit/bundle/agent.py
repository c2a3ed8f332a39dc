"""The files of a bundle's agent, which answers `edgekit verify --board` and `edgekit profile --board`."""

from collections.abc import Mapping
from typing import Any

from edgekit.bundle.layout import Layout
from edgekit.bundle.manifest import Manifest
from edgekit.common.rendering import render, runtime_headers
from edgekit.runners.board import agent_source


def agent_files(layout: Layout, manifest: Manifest, template_values: Mapping[str, Any]) -> dict[str, str]:
    """The text of each file by its path. The agent sees tensors only as bytes, so their types do not matter."""
    input_bytes, output_bytes, state_bytes = (
        sum(placed.tensor.nbytes for placed in group) for group in (layout.inputs, layout.outputs, layout.states)
    )
    sizes = {
        "INPUT_BYTES": input_bytes,
        "STATE_BYTES": state_bytes,
        "RESULT_BYTES": output_bytes + state_bytes,
        "MOST_LAPS": max(1, len(manifest.layers)) + 2,  # The front end and the back end have a lap each.
    }
    return {
        f"include/{manifest.name}_agent.h": render("bundle/include/agent.h.j2", **template_values),
        agent_source(manifest.name): render("bundle/agent/agent.c.j2", **template_values, agent_sizes=sizes),
        **runtime_headers(["agent/link.h"]),
    }
