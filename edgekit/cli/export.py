"""The command `edgekit export`."""

from pathlib import Path
from typing import Any

import click

from edgekit.cli.shared import PATH, say, set_option
from edgekit.errors import InputError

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
_MODEL_ONLY = ("states", "stream", "shapes", "pins", "stft")


def _parse_shapes(context: click.Context, parameter: click.Parameter, items: tuple[str, ...]) -> dict[str, list[int]]:
    try:
        return {
            name: [int(size) for size in sizes.split(",")] for name, sizes in (item.rsplit("=", 1) for item in items)
        }
    except ValueError:
        raise click.BadParameter("write the input's name and its whole shape, such as input=1,576") from None


def _parse_pins(context: click.Context, parameter: click.Parameter, items: tuple[str, ...]) -> dict[str, float]:
    try:
        return {name: float(value) for name, value in (item.rsplit("=", 1) for item in items)}
    except ValueError:
        raise click.BadParameter("write the input's name and a number, such as sr=16000") from None


def _leave_out(options: dict[str, Any], keys: tuple[str, ...], chosen: str) -> None:
    """Removes these options, none of which may have been given."""
    flags = {parameter.name: parameter.opts[0] for parameter in export.params}
    if given := [flags[key] for key in keys if options.pop(key)]:
        raise InputError(f"{chosen} does not take {', '.join(given)}. Leave that out.")


@click.command()
@click.option("--preset", help="The model and its size; see `edgekit list`.")
@click.option("--model", type=PATH, help="In place of a preset: your own .tflite, .keras, .h5 or .onnx file.")
@click.option(
    "--state",
    "states",
    multiple=True,
    metavar="IN=OUT",
    help="An input and the output that is fed back to it, or `none`.",
)
@click.option("--stream", is_flag=True, help="Make a Keras model over a fixed number of frames take one a call.")
@click.option(
    "--shape", "shapes", multiple=True, metavar="IN=1,576", callback=_parse_shapes, help="Fix an input's free axes."
)
@click.option(
    "--pin", "pins", multiple=True, metavar="IN=VALUE", callback=_parse_pins, help="Make an ONNX input a constant."
)
@click.option("--stft", metavar="RATE,N_FFT,HOP,WINDOW", help="Give a spectrum-to-spectrum model the audio interface.")
@click.option("--int8", is_flag=True, help="8-bit weights and activations.")
@click.option("--int16x8", is_flag=True, help="8-bit weights, 16-bit activations.")
@click.option("--float32", is_flag=True, help="No quantization. With none of the three: the preset's own precision.")
@click.option("--weights", metavar="FILE|NAME", help="A weight file, or a name from `edgekit list`.")
@click.option("--config", type=PATH, help="Upstream's configuration file, for weights of other sizes or options.")
@set_option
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
      edgekit export --model spotter_int8.tflite
      edgekit export --model gtcrn.onnx --float32 --stft 16000,512,256,sqrt-hann
    """
    chosen = [precision for precision in ("int8", "int16x8", "float32") if options.pop(precision)]
    if len(chosen) > 1:
        raise InputError(f"--{' and --'.join(chosen)} exclude each other. Give one.")
    if preset is None and model is None and options["weights"]:
        from edgekit.models.trained import read_description

        description = read_description(Path(options["weights"]))
        preset = description.preset if description else None
    if (preset is None) == (model is None):
        raise InputError("Give either --preset, such as fastenhancer_t (see `edgekit list`), or --model FILE.")
    options |= {"say": say} | ({"precision": chosen[0]} if chosen else {})
    if model:
        _leave_out(options, _PRESET_ONLY, "--model")
        from edgekit.export import export_model

        bundle = export_model(model, calibration or None, **options)
    else:
        _leave_out(options, _MODEL_ONLY, "--preset")
        from edgekit.export import export_preset

        bundle = export_preset(preset, calibration=calibration, **options)
    click.echo(f"Wrote {bundle.path}. Check it with `edgekit verify`.")
