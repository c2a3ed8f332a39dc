"""The weight file that `edgekit train` writes: safetensors, with a description of the model in its metadata."""

from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from edgekit.errors import invalid
from edgekit.importers import Tensors
from edgekit.models.family import Settings
from edgekit.models.fastenhancer.params import FastEnhancerParams

_KEY = "edgekit"


class Description(BaseModel):
    """All that export needs besides the tensors. `terms` are those of the weights that training started from."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    preset: str
    params: FastEnhancerParams
    settings: Settings
    terms: str | None = Field(default=None, max_length=1000)


def serialized(description: Description, tensors: Tensors) -> bytes:
    contiguous = {name: np.ascontiguousarray(tensor, np.float32) for name, tensor in tensors.items()}
    return safetensors.numpy.save(contiguous, {_KEY: description.model_dump_json()})


def read_description(path: Path) -> Description | None:
    """Reads the description in a file of `edgekit train`. Gives None for any other weight file."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            text = (file.metadata() or {}).get(_KEY)
    except (safetensors.SafetensorError, OSError):
        return None
    try:
        return Description.model_validate_json(text) if text else None
    except ValidationError as error:
        raise invalid(f"The description in {path}", error) from None
