"""The command `edgekit train`."""

from typing import Any

import click

from edgekit.cli.shared import PATH, say, set_option


@click.command()
@click.option("--preset", required=True, help="A FastEnhancer from `edgekit list`.")
@click.option("--noise", type=PATH, multiple=True, required=True, help="Recordings of noise alone: files or folders.")
@click.option("--speech", type=PATH, multiple=True, help="Clean speech.  [default: the built-in synthetic voices]")
@click.option("--rooms", type=PATH, multiple=True, help="Impulse responses, beside the generated ones.")
@click.option("--weights", metavar="FILE|NAME", help="The weights to start from.  [default: starter, where they fit]")
@click.option("--from-scratch", is_flag=True, help="Start from random weights.")
@set_option
@click.option("--minutes", type=float, default=5, show_default=True, help="How long to train.")
@click.option("--learning-rate", type=float, help="The peak rate.  [default: one that suits the start]")
@click.option("--seed", type=click.IntRange(0), default=0, help="Of the mixing, and of random weights.")
@click.option("-o", "--output", type=PATH, required=True, help="The .safetensors file to write.")
def train(preset: str, **options: Any) -> None:
    """Adapt a preset's weights to your own noise, or train new ones. The same command resumes a stopped run.

    \b
      edgekit train --preset fastenhancer_t --noise workshop/ -o workshop.safetensors
      edgekit export --preset fastenhancer_t --weights workshop.safetensors
    """
    from edgekit.cli import console
    from edgekit.train import train

    with console.progress_bar() as progress:
        trained = train(preset, say=say, progress=progress, **options)
    console.print_scores(trained)
    click.echo(f"Wrote {click.format_filename(trained.path)}. Give it to `edgekit export` with --weights.")
