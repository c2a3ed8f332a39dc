"""The command `edgekit enhance`."""

import sys
from functools import partial
from pathlib import Path

import click

from edgekit.audio.raw import RAW_FORMATS, RawPcm
from edgekit.cli.shared import PATH, open_bundle
from edgekit.errors import InputError


@click.command()
@click.argument("source", metavar="IN", type=PATH)
@click.argument("destination", metavar="OUT", type=PATH)
@click.option("--bundle", type=PATH, help="[default: the newest under bundles/]")
@click.option("--attenuation-limit", type=float, metavar="DB", help="Turn nothing down by more than this.")
@click.option("--rate", type=int, metavar="HZ", help="IN is raw PCM with no header, at this sample rate.")
@click.option(
    "--format", "raw_format", type=click.Choice(list(RAW_FORMATS), case_sensitive=False), help="Of raw PCM's samples."
)
@click.option("--channels", type=int, help="Of raw PCM, interleaved.  [default: 1]")
def enhance(
    source: Path,
    destination: Path,
    bundle: Path | None,
    attenuation_limit: float | None,
    rate: int | None,
    raw_format: str | None,
    channels: int | None,
) -> None:
    """Write what the bundle's C makes of a recording: aligned, and of the same rate, channels and length.

    IN and OUT are two files or two folders. A dash stands for standard input or output.

    \b
      edgekit enhance noisy.wav enhanced.wav
      edgekit enhance meeting.m4a meeting.flac --attenuation-limit 20
      edgekit enhance recordings/ enhanced/
      edgekit enhance dump.raw - --rate 16000 --format s16le
    """
    from edgekit.cli import console
    from edgekit.enhance import Enhancer

    raw = None
    if rate is not None and raw_format:
        raw = RawPcm(rate, raw_format, 1 if channels is None else channels)
    elif (rate, raw_format, channels) != (None, None, None):
        raise InputError("Raw PCM needs both --rate and --format, such as --rate 16000 --format s16le.")
    from_pipe, to_pipe = str(source) == "-", str(destination) == "-"
    if (from_pipe and sys.stdin.isatty()) or (to_pipe and sys.stdout.isatty()):
        raise InputError("Audio cannot come from a terminal or go to one. Use a pipe, or name a file.")
    if source.is_dir() and to_pipe:
        raise InputError(f"{source} is a folder. Give a folder for the output as well.")
    enhancer = Enhancer(open_bundle(bundle), attenuation_limit)
    with console.progress_bar() as bar:
        progress = partial(bar, "Enhancing")
        if source.is_dir():
            count = len(enhancer.enhance_folder(source, destination, progress, raw))
            click.echo(f"Wrote {count} recording{'s' * (count > 1)} to {click.format_filename(destination)}")
            return
        enhancer.enhance_file(
            sys.stdin.buffer if from_pipe else source, sys.stdout.buffer if to_pipe else destination, progress, raw
        )
    if not to_pipe:
        click.echo(f"Wrote {click.format_filename(destination)}")
