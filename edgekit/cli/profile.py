"""The command `edgekit profile`."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgekit.cli.shared import PATH, baud_option, board_option, open_bundle, print_json

if TYPE_CHECKING:
    from edgekit.bundle.folder import Bundle


@click.command()
@click.argument("bundle", type=PATH, required=False)
@click.option(
    "--core", type=click.Choice(["cortex-m55", "cortex-m4"], case_sensitive=False), help="[default: the target's]"
)
@click.option("--compiler", default="arm-none-eabi-gcc", show_default=True, help="Or a clang, such as clang-19.")
@click.option("-O", "optimization", type=click.Choice(["0", "1", "2", "3", "s"]), default="3", show_default=True)
@board_option
@baud_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the table.")
def profile(bundle: Path | None, board: str | None, baud: int, as_json: bool, **options: Any) -> None:
    """Give modelled cycles and instructions for each call and layer, and RAM and flash, from an emulated core.

    \b
      edgekit profile
      edgekit profile --core cortex-m4 --compiler clang-19 -Os --json
      edgekit profile --board /dev/ttyACM0
    """
    from edgekit.cli import console
    from edgekit.profile import profile

    opened = open_bundle(bundle)
    if board is not None:
        _profile_board(opened, board, as_json, baud=baud, **options)
        return
    with console.progress_bar() as progress:
        progress("Building and emulating", 0)
        result = profile(opened, **options)
    if as_json:
        units = {"unit": "instructions, emulated", "cycles_unit": "cycles, modelled"}
        print_json({"bundle": str(opened.path)} | units | dataclasses.asdict(result))
    else:
        console.print_profile(result)


def _profile_board(bundle: "Bundle", port: str, as_json: bool, **options: Any) -> None:
    from edgekit.board_profile import profile_board
    from edgekit.cli import console

    with console.progress_bar() as progress:
        progress("Timing and modelling", 0)
        result = profile_board(bundle, port, **options)
    if as_json:
        print_json({"bundle": str(bundle.path), "unit": "cycles, on the board"} | dataclasses.asdict(result))
    else:
        console.print_board_profile(result)
