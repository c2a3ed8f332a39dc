"""What the commands print. Results go to standard output; progress and notes to standard error."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from edgekit.board_profile import BoardProfile
    from edgekit.profile import Profile
    from edgekit.train.run import Trained
    from edgekit.verify.result import Verdict

_COLOURS = {"pass": "green", "fail": "bold red", "skipped": "yellow", "note": "blue"}
_PIPE_WIDTH = 160
_SHOWN_LAYERS = 3


def _print_table(headings: Sequence[str], rows: Iterable[Sequence[str | Text]], numbers: int = 0) -> None:
    """The last `numbers` columns are aligned right. Cells are text, never markup."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="right" if index >= len(headings) - numbers else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(cell) if isinstance(cell, str) else cell for cell in row))
    console = Console()
    (console if console.is_terminal else Console(width=_PIPE_WIDTH)).print(table, "")


@contextlib.contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Gives a function that takes a label and the share that is done. It draws only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda label, share: None
        return
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description:<26}"), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    # Its own descriptor, which `quiet` leaves alone.
    with (
        os.fdopen(os.dup(sys.stderr.fileno()), "w", errors="replace") as terminal,
        Progress(*columns, console=Console(file=terminal), transient=True) as bar,
    ):
        task = bar.add_task("Starting", total=1)
        yield lambda label, share: bar.update(task, description=label, completed=share)


def print_catalogue() -> None:
    from edgekit.bundle.targets import builtin_targets
    from edgekit.importers.releases import default_release, releases_of
    from edgekit.models.presets import PRESETS

    def weights(preset: str) -> str:
        releases = sorted(releases_of(preset).values(), key=lambda release: release != default_release(preset))
        return ", ".join(release.name + ("" if release.tested else " (untested)") for release in releases)

    def kilobytes(size: int | None) -> str:
        return f"{size // 1024:,} KiB" if size else "not checked"

    rows = [(name, PRESETS[name].default_precision(default_release(name).name), weights(name)) for name in PRESETS]
    _print_table(("Preset", "Default precision", "Weights, the default first"), rows)
    parts = [
        (
            name,
            t.description,
            t.core,
            ", ".join(f"{c:g}" for c in t.clocks_mhz),
            *map(kilobytes, (t.flash_bytes, t.ram_bytes)),
        )
        for name, t in builtin_targets().items()
    ]
    _print_table(("Target", "Part", "Core", "MHz", "Flash", "RAM"), parts, numbers=3)
    print("Untested: we never had the file, and its hash is from a third party's list.")


def print_verdict(verdict: "Verdict") -> None:
    rows = [(check.name, Text(check.status, _COLOURS[check.status]), check.detail) for check in verdict.checks]
    _print_table(("Check", "Result", "Detail"), rows)
    if worst := verdict.layers[:_SHOWN_LAYERS]:
        print("Layers that lose most:", ", ".join(f"{r.layer} ({r.operator}, {r.loss_db:.1f} dB)" for r in worst))
    print(verdict.summary)


def print_scores(trained: "Trained") -> None:
    from edgekit.verify.metrics import shown

    rows = [(noise, stage, scores) for noise, stages in trained.scores.items() for stage, scores in stages.items()]
    measures = list(rows[0][2])
    cells = [(noise, stage, *(shown(name, scores[name]) for name in measures)) for noise, stage, scores in rows]
    _print_table(("Held back from training", "Weights", *measures), cells, numbers=len(measures))
    if "PESQ" not in measures:
        print("For PESQ as well: pip install pesq")


def print_profile(profile: "Profile") -> None:
    from edgekit.bundle.fit import describe_loads

    has_cycles = profile.cycles is not None
    costs = [stage.instructions if stage.cycles is None else stage.cycles for stage in profile.stages]
    total = max(1, sum(costs))
    rows = []
    for stage, cost in zip(profile.stages, costs, strict=True):
        numbers = [stage.macs, stage.instructions, *([cost, stage.multiply_limit] if has_cycles else [])]
        rows.append((stage.name, stage.kind, *(f"{n:,}" if n else "" for n in numbers), f"{cost / total:.1%}"))
    headings = ["Multiply-adds", "Instructions", *["Modelled cycles", "Multiply limit"] * has_cycles, "Share"]
    _print_table(("Stage", "Kernel", *headings), rows, numbers=len(headings))
    caveat = (
        "Cycles are modelled, with memory that never waits." if has_cycles else "These are instructions, not cycles."
    )
    print(f"Emulated {profile.core}, {profile.compiler} {profile.optimization}. {caveat}")
    if has_cycles:
        print(f"Modelled cycles: {profile.cycles:,}, against the multiply pipe's limit of {profile.multiply_limit:,}")
    mean = f"{profile.mean_instructions:,} on average"
    print(f"Instructions: {profile.instructions:,} in the worst of {profile.calls} calls, {mean}")
    print(f"RAM: {profile.ram_bytes:,} bytes, of which stack {profile.stack_bytes:,}")
    print(f"Flash: {profile.flash_bytes:,} bytes, without the self-test")
    print(f"Weights and tables read for each call: {profile.weight_bytes:,} bytes")
    if profile.load:
        print(f"{'Modelled' if has_cycles else 'Estimated'} {describe_loads(profile.load)}")
    if profile.note:
        print(profile.note)


def print_board_profile(profile: "BoardProfile") -> None:
    from edgekit.bundle.fit import describe_loads

    has_model = profile.modelled_cycles is not None
    total = max(1, sum(stage.cycles for stage in profile.stages))
    rows = []
    for stage in profile.stages:
        cells = [f"{stage.macs:,}" if stage.macs else "", f"{stage.cycles:,}", f"{stage.cycles / total:.1%}"]
        if has_model:
            modelled = stage.modelled_cycles
            cells += [f"{modelled:,}", f"{stage.cycles / modelled:.2f}"] if modelled else ["", ""]
        rows.append((stage.name, stage.kind, *cells))
    headings = ["Multiply-adds", "Board's cycles", "Share", *["Modelled cycles", "Board / model"] * has_model]
    _print_table(("Stage", "Kernel", *headings), rows, numbers=len(headings))
    print(f"Counted on the board by {profile.counter}. Each row is the median of {profile.calls} calls.")
    print(f"Cycles: {profile.cycles:,} in the worst call, {profile.median_cycles:,} in the median one")
    if has_model:
        print(f"Modelled cycles: {profile.modelled_cycles:,}, with memory that never waits")
    if profile.load:
        print(f"Measured {describe_loads(profile.load)}")
    for note in profile.notes:
        print(note)
