"""Account for every tensor of a file, then assign them all or none."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from edgekit.errors import InputError
from edgekit.importers import Tensors
from edgekit.importers.limits import file_sha256

if TYPE_CHECKING:
    import keras

Shapes = Mapping[str, tuple[int, ...]]


@dataclass(frozen=True)
class WeightMapping:
    """Describes how to turn one file, identified by its sha256, into a model's weights."""

    name: str
    sha256: str
    shapes: Shapes
    convert: Callable[[Tensors], Tensors]
    """From the tensors of `shapes` to the model's weights, by "layer/weight"."""
    tensor_names: Mapping[str, str] = field(default_factory=dict)
    """The file's name for each tensor of `shapes` that it stores under another."""
    unused: frozenset[str] = frozenset()


def tensor_faults(tensors: Tensors, shapes: Shapes) -> list[str]:
    """One line for each tensor that is missing, misshapen, not finite in float32, or unexpected."""
    faults = []
    for name, shape in shapes.items():
        if name not in tensors:
            faults.append(f"{name} is missing")
        elif tensors[name].shape != tuple(shape):
            faults.append(f"{name} has shape {tensors[name].shape}, not {tuple(shape)}")
        elif not _is_float(tensors[name]):
            faults.append(f"{name} is {tensors[name].dtype}, not floating point")
        elif not (np.abs(tensors[name].astype(np.float64)) <= np.finfo(np.float32).max).all():
            faults.append(f"{name} has non-finite values")
    return faults + [f"{name} is unexpected" for name in tensors if name not in shapes]


def check_tensors(tensors: Tensors, shapes: Shapes, subject: str, remedy: str) -> dict[str, np.ndarray]:
    """The tensors as float32, or an error of the form "subject: every fault. remedy"."""
    if faults := tensor_faults(tensors, shapes):
        raise InputError("\n".join([f"{subject}:", *(f"  {fault}" for fault in faults), remedy]))
    return {name: np.array(tensors[name], np.float32, order="C") for name in shapes}


def assign_weights(model: "keras.Model", weights: Tensors) -> None:
    """Set every weight of the model, each named "layer/weight" even in a nested model."""
    variables = {"/".join(variable.path.split("/")[-2:]): variable for variable in model.weights}
    shapes = {path: tuple(variable.shape) for path, variable in variables.items()}
    subject = f"The weights do not fit the model {model.name}"
    for path, value in check_tensors(weights, shapes, subject, "Build it from the weights' own params.").items():
        variables[path].assign(value)


def import_weights(model: "keras.Model", mapping: WeightMapping, path: str | Path) -> None:
    """Assign a .onnx, .safetensors or PyTorch file's tensors to the model. On any fault nothing is assigned."""
    from edgekit.importers.files import read_weights
    from edgekit.importers.onnx_file import initializers

    path = Path(path)
    if (sha256 := file_sha256(path)) != mapping.sha256:
        raise InputError(
            f"{path} has sha256 {sha256}, but the mapping {mapping.name} is for {mapping.sha256}. "
            "Use that file, or make a mapping for this one."
        )
    names = {name: mapping.tensor_names.get(name, name) for name in mapping.shapes}
    shapes = {names[name]: shape for name, shape in mapping.shapes.items()}
    stored = read_weights(path)
    if not isinstance(stored, dict):
        # A graph's scalars and index vectors are no weights.
        constants = initializers(stored, path).items()
        stored = {name: value for name, value in constants if name in shapes or (value.size > 1 and _is_float(value))}
    tensors = check_tensors(
        {name: value for name, value in stored.items() if name in shapes or name not in mapping.unused},
        shapes,
        f"{path} does not fit the mapping {mapping.name}",
        "Check the params; give other names in tensor_names, and tensors to ignore in unused.",
    )
    assign_weights(model, mapping.convert({name: tensors[source] for name, source in names.items()}))


def _is_float(array: np.ndarray) -> bool:
    # By name, because NumPy does not count bfloat16 among its floating types.
    return "float" in array.dtype.name
