"""Export the user's own model: a .tflite, a Keras model or an ONNX file. docs/own-model.md is the guide."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from edgekit.audio.files import Paths, as_paths
from edgekit.audio.pipeline import Analysis
from edgekit.audio.stft import StftRecord
from edgekit.bundle.folder import Bundle
from edgekit.bundle.manifest import Engine, Gate, WeightSource
from edgekit.bundle.names import identifier
from edgekit.bundle.notices import read_header
from edgekit.bundle.render import Recipe
from edgekit.bundle.targets import load_target
from edgekit.compiler import compile_network
from edgekit.errors import InputError
from edgekit.export.own_stft import parse_stft, spectrum_pipeline
from edgekit.export.pipeline import Say, build_bundle, destination, silent, write
from edgekit.frontends import import_file, import_keras, read_model_file
from edgekit.frontends.source import Imported, ImportOptions, check_against_oracle
from edgekit.frontends.states import StateChoice
from edgekit.frontends.tflite import Normalized, normalize
from edgekit.graph.model import Graph
from edgekit.graph.reader import read_graph
from edgekit.graph.states import signals
from edgekit.graph.tensor import Values
from edgekit.material.calibration import builtin_spectra, own_spectra
from edgekit.material.frames import Frames, keep_frames, read_sequences
from edgekit.models.presets import Precision
from edgekit.quantize.policy import FOR_ANY_MODEL
from edgekit.runners.base import frame_count
from edgekit.runners.litert import LiteRTStreamRunner
from edgekit.verify.closed_loop import audio_agreement
from edgekit.verify.tensor_gate import tensor_agreement

if TYPE_CHECKING:
    import keras

_ORACLE_FRAMES, _ORACLE_VALUES = 24, 500_000


def export_model(
    model: "keras.Model | str | Path",
    calibration: Frames | Paths | None = None,
    *,
    precision: Precision | None = None,
    states: Mapping[str, str] | Sequence[str] | str = (),
    stream: bool = False,
    shapes: Mapping[str, Sequence[int]] | None = None,
    pins: Mapping[str, float] | None = None,
    stft: str | Sequence[int | str] | None = None,
    target: str | Path = "apollo510",
    engine: Engine = "native",
    name: str | None = None,
    header: str | Path | None = None,
    output: str | Path | None = None,
    say: Say = silent,
) -> Bundle:
    """What `edgekit export --model` does. `states` maps inputs to outputs, or lists the texts of `--state`.

    A float model becomes int8 unless `precision` says otherwise. With `stft`, `calibration` is audio.
    """
    path = Path(model) if isinstance(model, str | Path) else None
    label = path.stem if path else model.name  # type: ignore[union-attr]
    name = identifier(label) if name is None else name
    destination(name, precision or "int8", engine, output)
    part, header_text, choice = load_target(target), read_header(header), StateChoice.parse(states)
    framing = None if stft is None else parse_stft(stft)
    options = ImportOptions(stream, shapes or {}, pins or {})

    content = read_model_file(path) if path else b""
    source = (
        WeightSource(name=path.name, sha256=hashlib.sha256(content).hexdigest()) if path else WeightSource(name=label)
    )
    say("Reading the model")
    imported = import_file(path, content, options) if path else import_keras(model, options)
    normalized = normalize(imported.tflite, choice)
    # Compiling refuses whatever else is wrong with the file, before any runtime has seen it.
    graph = compile_network(normalized.tflite).graph
    _tell_of(imported, normalized, say)
    precision = _precision(normalized, precision, has_calibration=bool(framing) or calibration is not None)
    folder = destination(name, precision, engine, output)
    recipe = Recipe(name, precision, engine, part, source, header=header_text, state_names=normalized.pairs)

    if framing:
        return _export_enhancer(recipe, imported, normalized, framing, calibration, folder, say)
    inputs = {key: tensor for key, tensor in graph.input_tensors.items() if signals([key])}
    sequences = [] if calibration is None else read_sequences(_one_source(calibration), inputs)
    if normalized.precision != "float32":
        bundle = write(replace(recipe, source_is_integer=True), normalized.tflite, content, folder, say)
    else:
        _check_import(imported, normalized, graph, sequences, say)
        recipe = replace(recipe, calibration=_frames_used(precision, sequences))
        compare = partial(tensor_agreement, sequences, read_graph(normalized.tflite))
        bundle = build_bundle(recipe, normalized.tflite, sequences, compare, folder, say, policies=FOR_ANY_MODEL)
    keep_frames(bundle.beside, sequences, say)
    return bundle


def _export_enhancer(
    recipe: Recipe,
    imported: Imported,
    normalized: Normalized,
    stft: StftRecord,
    audio: Frames | Paths | None,
    folder: Path,
    say: Say,
) -> Bundle:
    if normalized.precision != "float32" or isinstance(audio, Mapping):
        raise InputError(
            "--stft needs the float model, and audio files for any calibration. Verify listens against float."
        )
    graph = read_graph(normalized.tflite)
    pipeline = spectrum_pipeline(stft, graph)
    own, left_out = own_spectra(pipeline.framing, as_paths(audio or ()))
    for reason in left_out:
        say(f"Left out of calibration: {reason}")
    spectra = own if recipe.precision == "float32" else builtin_spectra(pipeline.framing, 0) + own
    sequences = [Analysis(pipeline).of_spectra(stream)[1] for stream in spectra]
    _check_import(imported, normalized, graph, sequences, say)
    recipe = replace(recipe, pipeline=pipeline, calibration=_frames_used(recipe.precision, sequences))
    compare = partial(audio_agreement, pipeline, Gate.of(pipeline))
    return build_bundle(recipe, normalized.tflite, sequences, compare, folder, say, policies=FOR_ANY_MODEL)


def _tell_of(imported: Imported, normalized: Normalized, say: Say) -> None:
    for note in imported.notes:
        say(f"Warning: {note}")
    for source, target in normalized.pairs:
        say(f"State: {target} is fed back to {source}")
    for source, target in normalized.unpaired:
        say(f"Warning: {source} and {target} stay signals. If they are a state, add --state {source}={target}.")


def _precision(normalized: Normalized, wanted: Precision | None, has_calibration: bool) -> Precision:
    if normalized.precision != "float32":
        if wanted not in (None, normalized.precision):
            raise InputError(
                f"The file is {normalized.precision} already, and is compiled as it is. "
                f"Leave out --{wanted}, or give the float model."
            )
        return normalized.precision
    if wanted != "float32" and not has_calibration:
        raise InputError(
            "An integer export of a float model needs frames of real input. "
            "Give them with --calibration FRAMES.npz, or use --float32."
        )
    return wanted or "int8"


def _one_source(calibration: Frames | Paths) -> Frames:
    if isinstance(calibration, Mapping | str | Path):
        return calibration
    if len(files := as_paths(calibration)) != 1:
        raise InputError("--model takes one --calibration: an .npz with an array for each input.")
    return files[0]


def _frames_used(precision: Precision, sequences: Sequence[Values]) -> dict[str, int] | None:
    return None if precision == "float32" else {"frames": sum(map(frame_count, sequences))}


def _check_import(
    imported: Imported, normalized: Normalized, graph: Graph, sequences: Sequence[Values], say: Say
) -> None:
    """Streams the float .tflite beside the user's own model, on the first of the user's frames or else on noise."""
    if not imported.oracle:
        return
    inputs = {name: tensor for name, tensor in graph.input_tensors.items() if signals([name])}
    affordable = max(2, _ORACLE_VALUES // sum(tensor.size for tensor in inputs.values()))
    count, rng = imported.oracle_frames or min(_ORACLE_FRAMES, affordable), np.random.default_rng(0)
    frames = {
        name: np.resize(sequences[0][name][:count], (count, *tensor.shape))
        if sequences
        else rng.uniform(-1, 1, (count, *tensor.shape))
        for name, tensor in inputs.items()
    }
    frames = {name: values.astype(np.float32) for name, values in frames.items()}
    found = LiteRTStreamRunner(normalized.tflite).run(frames)
    own_pairs = [*normalized.pairs, *read_graph(imported.tflite).state_pairs]
    say(check_against_oracle(imported, frames, {name: found[name] for name in signals(found)}, own_pairs))
