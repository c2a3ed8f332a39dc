"""Reads a .keras or .h5 file. No code is run from it."""

import io
import json
import subprocess
import sys
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import Any

import keras

import edgekit.models.layers  # noqa: F401 (registers edgekit's layers with Keras)
from edgekit.errors import InputError
from edgekit.frontends.source import MAX_DEPTH
from edgekit.graph.reader import MAX_OPERATORS
from edgekit.importers.limits import MAX_WEIGHT_BYTES, check_size

_SAVE_AGAIN = 'Save the model again with model.save("name.keras").'
_LEGACY_SECONDS = 120


def load_keras_file(path: Path, content: bytes, is_legacy: bool) -> keras.Model:
    with tempfile.TemporaryDirectory(prefix="edgekit-") as folder:
        # Keras goes by the extension.
        copy = Path(folder) / ("model.h5" if is_legacy else "model.keras")
        config = _copy_legacy_file(path, content, copy) if is_legacy else _copy_archive(path, content, copy)
        _check_layers(path, config)
        try:
            return keras.saving.load_model(copy, compile=False, safe_mode=True)
        except Exception as error:  # Keras raises many unrelated types.
            cause = str(error).strip().splitlines()[-1][:200] if str(error).strip() else type(error).__name__
            raise InputError(
                f"Keras cannot load {path} ({cause}). No code is run from a file, so a model with Lambda or custom "
                "layers must be built in Python and given to edgekit.export.export_model."
            ) from None


def _copy_archive(path: Path, content: bytes, copy: Path) -> bytes:
    """Gives the model's configuration. The checksums of the archive guard the weights against damage."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_size(f"{path}, unpacked,", sum(member.file_size for member in archive.infolist()))
            if "config.json" not in archive.namelist():
                raise InputError(f"{path} is an archive with no Keras model. From PyTorch, export the model to ONNX.")
            if archive.testzip():
                raise zipfile.BadZipFile
            copy.write_bytes(content)
            return archive.read("config.json")
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, ValueError, OSError, EOFError, RuntimeError):
        raise InputError(f"{path} is not a whole .keras file. {_SAVE_AGAIN}") from None


def _copy_legacy_file(path: Path, content: bytes, copy: Path) -> bytes:
    """An HDF5 file has no checksums, and a damaged one can crash or hang the library. So another process reads it."""
    script = Path(__file__).with_name("copy_h5.py")
    command = [sys.executable, "-P", str(script), str(copy), str(MAX_WEIGHT_BYTES)]
    try:
        done = subprocess.run(command, input=content, capture_output=True, timeout=_LEGACY_SECONDS)
    except subprocess.TimeoutExpired:
        raise InputError(f"{path} is a damaged .h5 file, whose reading does not end. {_SAVE_AGAIN}") from None
    if done.returncode:
        cause = (done.stderr.decode(errors="replace").strip().splitlines() or ["it is damaged"])[-1].split("Error: ")[
            -1
        ][:200]
        raise InputError(f"{path} is not a whole Keras model ({cause}). {_SAVE_AGAIN}")
    return done.stdout


def _check_layers(path: Path, config: bytes) -> None:
    """Names the first layer that holds code, and refuses a model past the limits before Keras builds it."""
    try:
        pending: list[tuple[Any, int]] = [(json.loads(config), 0)]
    except (ValueError, RecursionError):
        raise InputError(f"{path} has a damaged or far too deeply nested configuration. {_SAVE_AGAIN}") from None
    count = 0
    while pending:
        layer, depth = pending.pop()
        count += 1
        if depth > MAX_DEPTH or count > MAX_OPERATORS:
            raise InputError(
                f"{path} has over {MAX_OPERATORS:,} layers, or nests over {MAX_DEPTH} models. Use a simpler one."
            )
        own = layer.get("config") if isinstance(layer, dict) else None
        if not isinstance(own, dict):
            continue
        if layer.get("class_name") in ("Lambda", "TFOpLambda", "SlicingOpLambda", "TorchModuleWrapper", "TFSMLayer"):
            function = own.get("function")
            if not (isinstance(function, dict) and function.get("class_name") == "function"):
                raise InputError(
                    f"Layer {own.get('name')!r} of {path} is a {layer['class_name']}. No code is run from a file, so "
                    "build the model in Python and give it to edgekit.export.export_model, or convert it to .tflite."
                )
        inner = own["layers"] if isinstance(own.get("layers"), list) else [own["layer"]] if "layer" in own else []
        pending += [(each, depth + 1) for each in inner]
