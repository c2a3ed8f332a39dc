"""The steps that every export shares, from a Keras model on: convert, quantize, check, render, write."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from edgekit.bundle.folder import DEFAULT_PARENT, Bundle, check_destination, write_bundle
from edgekit.bundle.manifest import Engine
from edgekit.bundle.names import check_name
from edgekit.bundle.render import Recipe, Renderer
from edgekit.common.quiet import quiet
from edgekit.compiler import compile_network
from edgekit.errors import CheckError, unknown_name
from edgekit.models.presets import Precision
from edgekit.quantize.calibrate import Sequences
from edgekit.runners.base import StreamRunner, frame_count
from edgekit.runners.litert import LiteRTStreamRunner
from edgekit.verify.closed_loop import Agreement

if TYPE_CHECKING:
    import keras

Say = Callable[[str], None]
Compare = Callable[[StreamRunner, StreamRunner, int], Agreement]
_STREAMED_MACS = 500_000_000_000
"""Past this much work, only some of the streams are calibrated on."""
_BITS = {"int8": 8, "int16x8": 16}
_NEXT_TO_TRY = {"int8": "int16x8", "int16x8": "float32"}


def silent(line: str) -> None:
    """A `Say` that says nothing."""


def destination(name: str, precision: str, engine: str, output: str | Path | None) -> Path:
    """Check the arguments that every export has, and give the bundle's folder."""
    for kind, value, choices in (("precision", precision, Precision), ("engine", engine, Engine)):
        if value not in get_args(choices):
            raise unknown_name(kind, value, get_args(choices))
    check_name(name)
    folder = DEFAULT_PARENT / f"{name}-{precision}" if output is None else Path(output)
    check_destination(folder)
    return folder


def convert(model: "keras.Model") -> bytes:
    with quiet():
        from edgekit.frontends.keras.convert import to_float_tflite

        return to_float_tflite(model)


def build_bundle(
    recipe: Recipe,
    reference: bytes,
    sequences: Sequences,
    compare: Compare,
    folder: Path,
    say: Say,
    whole_graph: bytes | None = None,
) -> Bundle:
    """Quantizes, checks, renders and writes. Nothing is written unless the integer model agrees with float."""
    macs = compile_network(reference).macs
    network = reference
    if bits := _BITS.get(recipe.precision):
        say(f"Calibrating and quantizing to {recipe.precision}")
        frames = sum(map(frame_count, sequences))
        with quiet():
            from edgekit.quantize.run import quantize

            network = quantize(reference, sequences[:: 1 + frames * macs // _STREAMED_MACS], bits)
    renderer = Renderer(recipe, network, reference, whole_graph)
    for warning in renderer.fit.warnings:
        say(f"Warning: {warning}")
    if bits:
        agreement = compare(LiteRTStreamRunner(network), LiteRTStreamRunner(reference), macs)
        if not agreement.passed:
            raise CheckError(
                f"At {recipe.precision} this model is too far from float: {agreement}. No bundle was written. "
                f"Export it with --{_NEXT_TO_TRY[recipe.precision]}."
            )
        say(f"Against float, in closed loop: {agreement}")
    say("Compiling the C")
    bundle = write_bundle(folder, renderer.manifest, renderer.files())
    say(f"Estimated for {recipe.target.name}: {renderer.fit.summary}")
    return bundle
