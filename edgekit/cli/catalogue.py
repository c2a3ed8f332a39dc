"""The command `edgekit list`."""

import click


@click.command("list")
def catalogue() -> None:
    """Show the presets, their weights, and the targets."""
    from edgekit.cli import console

    console.print_catalogue()
