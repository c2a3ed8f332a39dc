"""The command `edgekit dump`."""

from pathlib import Path

import click

from edgekit.cli.shared import PATH, open_bundle


@click.command()
@click.argument("bundle", type=PATH, required=False)
@click.option("--after", metavar="PASS", help="The last pass to run, such as check or lower.  [default: all of them]")
def dump(bundle: Path | None, after: str | None) -> None:
    """Show a bundle's network as the compiler sees it after any of its passes.

    \b
      edgekit dump --after schedule
    """
    from edgekit.compiler.dump import dump
    from edgekit.graph.reader import read_graph

    click.echo(dump(read_graph(open_bundle(bundle).network), after))
