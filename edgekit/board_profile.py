"""The cycles of a bundle as a real board counts them, beside the modelled ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgekit.bundle.fit import loads
from edgekit.bundle.folder import Bundle
from edgekit.bundle.manifest import LayerInfo, Manifest
from edgekit.errors import MissingToolError
from edgekit.profile import BACK_END, FRONT_END, Profile, profile, sample_calls
from edgekit.runners.board import OWN_COUNTER, BoardRunner, Timing
from edgekit.runners.link import DEFAULT_BAUD
from edgekit.runners.toolchain import GCC

_MOST_CALLS = 64


@dataclass(frozen=True)
class BoardStage:
    """`cycles` is the median over the calls, which a rare interrupt does not move."""

    name: str
    kind: str
    macs: int
    cycles: int
    modelled_cycles: int | None


@dataclass(frozen=True)
class BoardProfile:
    """`cycles` and `modelled_cycles` are those of the worst call, and `load` is by the target's clocks in MHz.

    Where a figure is missing, one of the `notes` says how to get it.
    """

    counter: str
    calls: int
    cycles: int
    median_cycles: int
    modelled_cycles: int | None
    load: dict[float, float]
    stages: list[BoardStage]
    notes: list[str]


def profile_board(
    bundle: Bundle | str | Path,
    port: str,
    *,
    baud: int = DEFAULT_BAUD,
    core: str | None = None,
    compiler: str = GCC,
    optimization: str = "3",
) -> BoardProfile:
    """What `edgekit profile --board` does. `core`, `compiler` and `optimization` choose the build that is modelled."""
    bundle = Bundle.open(bundle).require_whole()
    manifest = bundle.manifest
    with BoardRunner(bundle.c_sources, port, baud) as board:
        timing = board.time(sample_calls(bundle, board)[:_MOST_CALLS])

    modelled, notes = _modelled(bundle, core, compiler, optimization)
    if manifest.engine == "native" and not timing.has_layers:
        notes.append("For a row for each layer, compile the bundle's sources with EK_PROFILE defined.")
    totals = timing.laps.sum(axis=1)
    load = {}
    if OWN_COUNTER in timing.counter:
        notes.append(f"The figures are in ticks of {OWN_COUNTER}, which are cycles only if it has the core's clock.")
    elif manifest.audio:
        load = loads(int(totals.max()), manifest.audio, manifest.target)
    return BoardProfile(
        counter=timing.counter,
        calls=len(totals),
        cycles=int(totals.max()),
        median_cycles=round(np.median(totals)),
        modelled_cycles=modelled.cycles if modelled else None,
        load=load,
        stages=_stages(manifest, timing, modelled),
        notes=notes,
    )


def _modelled(bundle: Bundle, core: str | None, compiler: str, optimization: str) -> tuple[Profile | None, list[str]]:
    """The profile from the emulator if it has cycles, and otherwise a note that says why not."""
    if bundle.manifest.engine != "native":
        return None, ["This bundle runs on TFLite Micro, so its network is one row and no cycles are modelled."]
    try:
        modelled = profile(bundle, core=core, compiler=compiler, optimization=optimization)
    except MissingToolError as error:
        return None, [f"No cycles are modelled. {error}"]
    return (None, [f"No cycles are modelled. {modelled.note}"]) if modelled.cycles is None else (modelled, [])


def _stages(manifest: Manifest, timing: Timing, modelled: Profile | None) -> list[BoardStage]:
    layers = manifest.layers if timing.has_layers else [LayerInfo(name="network", kind="", macs=manifest.macs)]
    layers = [FRONT_END, *layers, BACK_END] if manifest.audio else layers
    expected: Sequence[int | None] = [None] * len(layers)
    if modelled:
        expected = cycles = [stage.cycles or 0 for stage in modelled.stages]
        if not timing.has_layers:
            expected = [cycles[0], sum(cycles[1:-1]), cycles[-1]] if manifest.audio else [sum(cycles)]
    return [
        BoardStage(**vars(layer), cycles=round(median), modelled_cycles=modelled_cycles)
        for layer, median, modelled_cycles in zip(layers, np.median(timing.laps, axis=0), expected, strict=True)
    ]
