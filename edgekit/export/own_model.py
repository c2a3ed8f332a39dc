"""Export the user's own Keras streaming model."""

import zipfile
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from edgekit.bundle.folder import Bundle
from edgekit.bundle.manifest import Engine, WeightSource
from edgekit.bundle.names import identifier
from edgekit.bundle.notices import read_header
from edgekit.bundle.render import Recipe
from edgekit.bundle.targets import load_target
from edgekit.common.quiet import quiet
from edgekit.errors import InputError
from edgekit.export.pipeline import Say, build_bundle, convert, destination, silent
from edgekit.graph.tensor import Values
from edgekit.importers.limits import check_size, file_sha256
from edgekit.material.frames import KEPT_FRAMES, Frames, read_sequences
from edgekit.models.presets import Precision
from edgekit.runners.base import frame_count
from edgekit.runners.litert import LiteRTStreamRunner
from edgekit.verify.closed_loop import tensor_agreement

if TYPE_CHECKING:
    import keras

_CHECK_FRAMES = 2000


def export_model(
    model: "keras.Model | str | Path",
    calibration: Frames | None = None,
    *,
    precision: Precision = "int8",
    target: str | Path = "apollo510",
    engine: Engine = "native",
    name: str | None = None,
    header: str | Path | None = None,
    output: str | Path | None = None,
    say: Say = silent,
) -> Bundle:
    """What `edgekit export --model` does, for a Functional model or its .keras file. See docs/own-model.md."""
    path = Path(model) if isinstance(model, str | Path) else None
    label = path.stem if path else model.name  # type: ignore[union-attr]
    name = identifier(label) if name is None else name
    folder, part = destination(name, precision, engine, output), load_target(target)
    header_text = read_header(header)
    if calibration is None and precision != "float32":
        raise InputError("An integer export needs frames of real input. Give them with --calibration FRAMES.npz.")
    source = WeightSource(name=path.name, sha256=file_sha256(path)) if path else WeightSource(name=label)

    say("Converting to LiteRT")
    reference = convert(_load(path) if path else model)
    runner = LiteRTStreamRunner(reference)
    if not (runner.signal_inputs and runner.signal_outputs):
        raise InputError("The model needs an input and an output besides its states. Name them anything but state_...")
    signals = {key: runner.inputs[key] for key in runner.signal_inputs}
    sequences = [] if calibration is None else read_sequences(calibration, signals)
    used = {"frames": sum(map(frame_count, sequences))} if precision != "float32" else None
    checked = _last_frames(sequences)
    recipe = Recipe(name, precision, engine, part, source, calibration=used, header=header_text)
    bundle = build_bundle(recipe, reference, sequences, partial(tensor_agreement, checked), folder, say)
    _keep_for_verify(bundle, checked, say)
    return bundle


def _load(path: Path) -> "keras.Model":
    remedy = 'Save the model with model.save("name.keras").'
    try:
        with zipfile.ZipFile(path) as archive:
            check_size(f"{path}, unpacked,", sum(member.file_size for member in archive.infolist()))
    except zipfile.BadZipFile:
        raise InputError(f"{path} is not a whole .keras file. {remedy}") from None
    with quiet():
        import keras

        import edgekit.models.layers  # noqa: F401 (registers edgekit's layers with Keras)

        try:
            return keras.saving.load_model(path.resolve(), compile=False, safe_mode=True)
        except Exception as error:  # Keras raises many unrelated types
            cause = str(error).strip().splitlines()[-1][:200] if str(error).strip() else type(error).__name__
            raise InputError(
                f"Keras cannot load {path} ({cause}). No code is run from a file, so a model with Lambda or custom "
                "layers must be built in Python and given to edgekit.export.export_model."
            ) from None


def _last_frames(sequences: list[Values]) -> list[Values]:
    """The last streams, of equal length, up to a number of frames that keeps the checks short."""
    frames = frame_count(sequences[0]) if sequences else 1
    last = sequences[-max(1, _CHECK_FRAMES // frames) :]
    return [{key: values[-_CHECK_FRAMES:] for key, values in sequence.items()} for sequence in last]


def _keep_for_verify(bundle: Bundle, sequences: list[Values], say: Say) -> None:
    """They are the user's data, so they go beside the bundle and not into it."""
    file = bundle.beside / KEPT_FRAMES
    try:
        file.unlink(missing_ok=True)
        if sequences:
            bundle.beside.mkdir(exist_ok=True)
            np.savez(file, **{key: np.stack([s[key] for s in sequences]) for key in sequences[0]})  # type: ignore[arg-type]
            say(f"Kept some of the frames for verify in {file}")
    except OSError as error:
        say(f"Warning: cannot write {file} ({error.strerror}). Give verify the frames with --frames.")
