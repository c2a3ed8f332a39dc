"""The command `edgekit profile`."""

import dataclasses
from pathlib import Path
from typing import Any

import click

from edgekit.cli.shared import PATH, open_bundle, print_json


@click.command()
@click.argument("bundle", type=PATH, required=False)
@click.option(
    "--core", type=click.Choice(["cortex-m55", "cortex-m4"], case_sensitive=False), help="[default: the target's]"
)
@click.option("--compiler", default="arm-none-eabi-gcc", show_default=True, help="Or a clang, such as clang-19.")
@click.option("-O", "optimization", type=click.Choice(["0", "1", "2", "3", "s"]), default="3", show_default=True)
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the table.")
def profile(bundle: Path | None, as_json: bool, **options: Any) -> None:
    """Give modelled cycles and instructions for each call and layer, and RAM and flash, from an emulated core.

    \b
      edgekit profile
      edgekit profile --core cortex-m4 --compiler clang-19 -Os --json
    """
    from edgekit.cli import console
    from edgekit.profile import profile

    opened = open_bundle(bundle)
    with console.progress_bar() as progress:
        progress("Building and emulating", 0)
        result = profile(opened, **options)
    if as_json:
        units = {"unit": "instructions, emulated", "cycles_unit": "cycles, modelled"}
        print_json({"bundle": str(opened.path)} | units | dataclasses.asdict(result))
    else:
        console.print_profile(result)
