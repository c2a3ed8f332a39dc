"""From the models that users bring to a .tflite that has one signature and explicit state pairs."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from edgekit.common.quiet import quiet
from edgekit.errors import InputError
from edgekit.frontends.source import Imported, ImportOptions
from edgekit.graph.reader import is_tflite
from edgekit.importers.limits import check_size

if TYPE_CHECKING:
    import keras

_KINDS = "Give a .tflite, .keras, .h5 or .onnx file."
_ZIP, _HDF5 = b"PK\x03\x04", b"\x89HDF\r\n\x1a\n"
_ONNX = b"\x08"
"""Its first field is the version of the format."""


def read_model_file(path: Path) -> bytes:
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder. For a SavedModel, convert it with tf.lite.TFLiteConverter. {_KINDS}")
        with path.open("rb") as file:
            check_size(path, os.fstat(file.fileno()).st_size)
            return file.read(os.fstat(file.fileno()).st_size)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. {_KINDS}") from None


def import_file(path: Path, content: bytes, options: ImportOptions) -> Imported:
    """The kind of file is told by its content. A .tflite needs no TensorFlow."""
    if is_tflite(content):
        if options != ImportOptions():
            raise InputError("A .tflite is compiled as it is. Leave out --stream, --shape and --pin.")
        return Imported(content)
    if content.startswith((_ZIP, _HDF5)):
        with quiet():
            from edgekit.frontends.keras.load import load_keras_file

            return import_keras(load_keras_file(path, content, is_legacy=content.startswith(_HDF5)), options)
    if content.startswith(_ONNX):
        with quiet():
            from edgekit.frontends.onnx.run import import_onnx

            return import_onnx(path, content, options)
    if content.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is only a pointer to a file in Git LFS. Run `git lfs pull` to get the model.")
    raise InputError(f"{path} is {'not a model file that edgekit knows' if content else 'empty'}. {_KINDS}")


def import_keras(model: "keras.Model", options: ImportOptions) -> Imported:
    with quiet():
        from edgekit.frontends.keras.run import import_keras_model

        return import_keras_model(model, options)
