"""The command line. Each command imports what it needs when it runs, so that help is instant."""

import dataclasses
import json
import os
import signal
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgekit import __version__
from edgekit.audio.raw import RAW_FORMATS, RawPcm
from edgekit.errors import EdgekitError, InputError

if TYPE_CHECKING:
    from edgekit.bundle.folder import Bundle

PATH = click.Path(path_type=Path, readable=False)
_PRESET_ONLY = (
    "weights",
    "config",
    "overrides",
    "seed",
    "as_published",
    "level_tracker",
    "state_decay_s",
    "whole_graph",
)


def _say(line: str) -> None:
    click.echo(line, err=True)


def _print_json(values: dict[str, Any]) -> None:
    # Through a second pass, NaN becomes null: JSON has no NaN.
    click.echo(json.dumps(json.loads(json.dumps(values), parse_constant=lambda name: None), indent=2))


def _bundle(path: Path | None) -> "Bundle":
    from edgekit.bundle.folder import Bundle

    if path:
        return Bundle.open(path)
    bundle = Bundle.newest()
    _say(f"Using the newest bundle, {bundle.path}")
    return bundle


def _overrides(context: click.Context, parameter: click.Parameter, items: tuple[str, ...]) -> dict[str, Any]:
    import yaml

    try:
        return {key.strip(): yaml.safe_load(value) for key, value in (item.split("=", 1) for item in items)}
    except (ValueError, yaml.YAMLError):
        raise click.BadParameter("write KEY=VALUE, such as resnet=true or 'kernel_size=[8, 3]'") from None


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except EdgekitError as error:
            _say(f"Error: {error}")
            ctx.exit(error.exit_status)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="edgekit")
def cli() -> None:
    """Put a streaming speech enhancer on a microcontroller.

    \b
      edgekit export --preset fastenhancer_t --int8
      edgekit verify

    Exit status: 0 done, 1 a check failed, 2 bad input or usage.
    """


@cli.command()
@click.option("--preset", help="The model and its size; see `edgekit list`.")
@click.option("--model", type=PATH, help="In place of a preset: your own streaming model, as a .keras file.")
@click.option("--int8", is_flag=True, help="8-bit weights and activations.")
@click.option("--int16x8", is_flag=True, help="8-bit weights, 16-bit activations.")
@click.option("--float32", is_flag=True, help="No quantization. With none of the three: the preset's own precision.")
@click.option("--weights", metavar="FILE|NAME", help="A weight file, or a name from `edgekit list`.")
@click.option("--config", type=PATH, help="Upstream's configuration file, for weights of other sizes or options.")
@click.option("--set", "overrides", multiple=True, metavar="KEY=VALUE", callback=_overrides, help="Change a param.")
@click.option(
    "--calibration",
    type=PATH,
    multiple=True,
    help="Audio files, folders or an .npy of spectra, beside the built-in audio. For --model: an .npz of frames.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Of the built-in calibration audio.")
@click.option("--as-published", is_flag=True, help="Upstream's main release and exact behaviour, with no additions.")
@click.option(
    "--level-tracker/--no-level-tracker", default=None, help="Bring quiet or loud speech to the network's level."
)
@click.option(
    "--state-decay", "state_decay_s", type=float, metavar="SECONDS", help="The states' time constant; 0 for none."
)
@click.option("--whole-graph", is_flag=True, help="With --float32: model.tflite goes from spec_in to spec_out.")
@click.option("--target", default="apollo510", show_default=True, help="A name from `edgekit list`, or a TOML file.")
@click.option(
    "--engine",
    type=click.Choice(["native", "tflm"], case_sensitive=False),
    default="native",
    show_default=True,
    help="What runs the network.",
)
@click.option("--name", help="The prefix of C symbols and files.  [default: the preset]")
@click.option("--header", type=PATH, help="A text file, such as your copyright notice, to put atop every source.")
@click.option("-o", "--output", type=PATH, help="The bundle's folder.  [default: bundles/<name>-<precision>]")
def export(preset: str | None, model: Path | None, calibration: tuple[Path, ...], **options: Any) -> None:
    """Write a bundle: the .tflite, and C that takes audio in and gives audio out.

    \b
      edgekit export --preset fastenhancer_t --int8
      edgekit export --preset fastenhancer_b --weights 00500.pth --target apollo330p
      edgekit export --model spotter.keras --calibration frames.npz
    """
    chosen = [precision for precision in ("int8", "int16x8", "float32") if options.pop(precision)]
    if len(chosen) > 1:
        raise InputError(f"--{' and --'.join(chosen)} exclude each other. Give one.")
    if preset is None and model is None and options["weights"]:
        from edgekit.models.trained import read_description

        description = read_description(Path(options["weights"]))
        preset = description.preset if description else None
    if (preset is None) == (model is None):
        raise InputError("Give either --preset, such as fastenhancer_t (see `edgekit list`), or --model FILE.keras.")
    options |= {"say": _say} | ({"precision": chosen[0]} if chosen else {})
    if model:
        if any([options.pop(key) for key in _PRESET_ONLY]) or len(calibration) > 1:  # noqa: C419 (pops every key)
            raise InputError(
                "--model takes one --calibration, a precision, --target, --engine, --name, --header and -o. "
                "Leave the rest out."
            )
        from edgekit.export import export_model

        bundle = export_model(model, calibration[0] if calibration else None, **options)
    else:
        from edgekit.export import export_preset

        bundle = export_preset(preset, calibration=calibration, **options)
    click.echo(f"Wrote {bundle.path}. Check it with `edgekit verify`.")


@cli.command()
@click.argument("bundle", type=PATH, required=False)
@click.option("--audio", type=PATH, multiple=True, help="Your own noisy recordings: a file or a folder.")
@click.option("--clean", type=PATH, multiple=True, help="Their clean references, under the same names.")
@click.option("--frames", type=PATH, help="For a bundle made with --model: an .npz of input frames.")
@click.option("--emulate", is_flag=True, help="Also build for the target's core and run on QEMU.")
@click.option("--report", type=PATH, help="Where the page goes.  [default: <bundle>.verify/report.html]")
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the table.")
def verify(bundle: Path | None, report: Path | None, as_json: bool, **options: Any) -> None:
    """Check a bundle's files, its bytes on each runtime, and how it sounds. By default the newest under bundles/.

    \b
      edgekit verify --emulate
      edgekit verify bundles/fastenhancer_t-int8 --audio noisy/ --clean clean/ --json
    """
    from edgekit import console
    from edgekit.verify import verify
    from edgekit.verify.report import report_path, write_report

    opened = _bundle(bundle)
    report = report_path(opened, report)
    with console.progress_bar() as progress:
        verdict = verify(opened, progress=progress, **options)
    if not as_json:
        console.print_verdict(verdict)
    page = write_report(verdict, report)
    if as_json:
        _print_json(verdict.as_json() | {"report": str(page)})
    else:
        click.echo(f"Report: {page}")
    sys.exit(0 if verdict.passed else 1)


@cli.command()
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
    from edgekit import console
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
    enhancer = Enhancer(_bundle(bundle), attenuation_limit)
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


@cli.command()
@click.argument("bundle", type=PATH, required=False)
@click.option(
    "--core", type=click.Choice(["cortex-m55", "cortex-m4"], case_sensitive=False), help="[default: the target's]"
)
@click.option("--compiler", default="arm-none-eabi-gcc", show_default=True, help="Or a clang, such as clang-19.")
@click.option("-O", "optimization", type=click.Choice(["0", "1", "2", "3", "s"]), default="3", show_default=True)
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the table.")
def profile(bundle: Path | None, as_json: bool, **options: Any) -> None:
    """Count instructions for each hop and layer, RAM and flash, on an emulated core.

    \b
      edgekit profile
      edgekit profile --core cortex-m4 --compiler clang-19 -Os --json
    """
    from edgekit import console
    from edgekit.profile import profile

    opened = _bundle(bundle)
    with console.progress_bar() as progress:
        progress("Building and emulating", 0)
        result = profile(opened, **options)
    if as_json:
        _print_json({"bundle": str(opened.path), "unit": "instructions, emulated"} | dataclasses.asdict(result))
    else:
        console.print_profile(result)


@cli.command()
@click.option("--preset", required=True, help="A FastEnhancer from `edgekit list`.")
@click.option("--noise", type=PATH, multiple=True, required=True, help="Recordings of noise alone: files or folders.")
@click.option("--speech", type=PATH, multiple=True, help="Clean speech.  [default: the built-in synthetic voices]")
@click.option("--rooms", type=PATH, multiple=True, help="Impulse responses, beside the generated ones.")
@click.option("--weights", metavar="FILE|NAME", help="The weights to start from.  [default: starter, where they fit]")
@click.option("--from-scratch", is_flag=True, help="Start from random weights.")
@click.option("--set", "overrides", multiple=True, metavar="KEY=VALUE", callback=_overrides, help="Change a param.")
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
    from edgekit import console
    from edgekit.train import train

    with console.progress_bar() as progress:
        trained = train(preset, say=_say, progress=progress, **options)
    console.print_scores(trained)
    click.echo(f"Wrote {click.format_filename(trained.path)}. Give it to `edgekit export` with --weights.")


@cli.command("list")
def catalogue() -> None:
    """Show the presets, their weights, and the targets."""
    from edgekit import console

    console.print_catalogue()


def main() -> None:
    # Export needs this backend, whichever the user's own work has chosen.
    os.environ["KERAS_BACKEND"] = "tensorflow"
    # Ending by an exception lets a command that is told to stop take away its temporary files.
    # A signal that is ignored, as SIGHUP is under nohup, stays ignored.
    for stop in signal.Signals:
        if stop.name in ("SIGTERM", "SIGHUP", "SIGQUIT") and signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, lambda number, frame: sys.exit(128 + number))
    cli()
