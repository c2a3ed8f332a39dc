"""The steps that every export shares, from a float .tflite on: quantize, check, render, write."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from edgekit.bundle.folder import DEFAULT_PARENT, Bundle, check_destination, write_bundle
from edgekit.bundle.manifest import Engine
from edgekit.bundle.names import check_name
from edgekit.bundle.render import Recipe, Renderer
from edgekit.common.quiet import quiet
from edgekit.compiler import compile_network
from edgekit.errors import CheckError, unknown_name
from edgekit.graph.tensor import Sequences
from edgekit.models.presets import Precision
from edgekit.quantize.policy import FOR_PRESETS, Policy
from edgekit.runners.base import StreamRunner, frame_count
from edgekit.runners.litert import LiteRTStreamRunner
from edgekit.verify.closed_loop import Agreement
from edgekit.verify.tensor_gate import TensorAgreement

if TYPE_CHECKING:
    import keras

Say = Callable[[str], None]
Compare = Callable[[StreamRunner, StreamRunner, int], Agreement | TensorAgreement]
_STREAMED_MACS = 500_000_000_000
"""Past this much work, a preset is calibrated on only some of the streams."""
_COMPARED_MACS, _AMPLE_DB = 10_000_000_000, 15
"""Past this much work, or with this margin, the first way of quantizing that passes is kept."""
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
    policies: Sequence[Policy] = FOR_PRESETS,
) -> Bundle:
    """Quantizes, checks, renders and writes. Nothing is written unless the integer model agrees with float."""
    if recipe.precision not in _BITS:
        return write(recipe, reference, reference, folder, say, whole_graph)
    macs = compile_network(reference).macs
    work = macs * sum(map(frame_count, sequences))
    if not policies[0].covers_every_frame:
        sequences = sequences[:: 1 + work // _STREAMED_MACS]
    say(f"Calibrating and quantizing to {recipe.precision}")
    results = []
    with quiet():
        from edgekit.quantize.run import quantize

        for network in quantize(reference, sequences, _BITS[recipe.precision], policies):
            renderer = Renderer(recipe, network, reference, whole_graph)
            # LiteRT has some integer kernels wrong or missing, but none that a preset needs.
            runner = LiteRTStreamRunner(network) if recipe.preset else renderer.host
            agreement = compare(runner, LiteRTStreamRunner(reference), macs)
            results.append((renderer, agreement))
            if agreement.passed and (agreement.margin > _AMPLE_DB or work > _COMPARED_MACS or len(results) > 1):
                break
    renderer, agreement = max(results, key=lambda result: (result[1].passed, result[1].margin))
    if not agreement.passed:
        raise CheckError(
            f"At {recipe.precision} this model is too far from float: {agreement}. No bundle was written. "
            f"Export it with --{_NEXT_TO_TRY[recipe.precision]}."
        )
    say(f"Against float, in closed loop: {agreement}")
    return _write(renderer, folder, say)


def write(
    recipe: Recipe, network: bytes, reference: bytes, folder: Path, say: Say, whole_graph: bytes | None = None
) -> Bundle:
    """For a network that needs no quantization."""
    return _write(Renderer(recipe, network, reference, whole_graph), folder, say)


def _write(renderer: Renderer, folder: Path, say: Say) -> Bundle:
    for warning in renderer.fit.warnings:
        say(f"Warning: {warning}")
    say("Compiling the C")
    bundle = write_bundle(folder, renderer.manifest, renderer.files())
    say(f"Estimated for {renderer.manifest.target.name}: {renderer.fit.summary}")
    return bundle
