"""What several commands share."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from edgekit.bundle.folder import Bundle

PATH = click.Path(path_type=Path, readable=False)


def say(line: str) -> None:
    click.echo(line, err=True)


def print_json(values: dict[str, Any]) -> None:
    # Through a second pass, NaN becomes null: JSON has no NaN.
    click.echo(json.dumps(json.loads(json.dumps(values), parse_constant=lambda name: None), indent=2))


def open_bundle(path: Path | None) -> "Bundle":
    from edgekit.bundle.folder import Bundle

    if path:
        return Bundle.open(path)
    bundle = Bundle.newest()
    say(f"Using the newest bundle, {bundle.path}")
    return bundle


def _parse_overrides(context: click.Context, parameter: click.Parameter, items: tuple[str, ...]) -> dict[str, Any]:
    import yaml

    try:
        return {key.strip(): yaml.safe_load(value) for key, value in (item.split("=", 1) for item in items)}
    except (ValueError, yaml.YAMLError):
        raise click.BadParameter("write KEY=VALUE, such as resnet=true or 'kernel_size=[8, 3]'") from None


set_option = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", callback=_parse_overrides, help="Change a param."
)
board_option = click.option("--board", metavar="PORT", help="The serial port of a board that runs the bundle's agent.")
baud_option = click.option("--baud", type=click.IntRange(1), default=115200, show_default=True, help="Of that port.")
