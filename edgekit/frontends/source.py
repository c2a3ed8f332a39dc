"""What every front end is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from edgekit.errors import InputError, unknown_name
from edgekit.graph.tensor import Values

MAX_DEPTH = 32
"""How deeply models, or an ONNX file's branches, may be nested."""


@dataclass(frozen=True)
class ImportOptions:
    stream: bool = False
    """Take axis 1 of a Keras model for time, even if it has a fixed length."""
    shapes: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """The whole shape of each input that has free axes."""
    pins: Mapping[str, float] = field(default_factory=dict)
    """ONNX inputs that become constants."""

    def shape_of(self, name: str, declared: Sequence[int | None]) -> tuple[int | None, ...]:
        """The input's shape with what the user has fixed. None stands for a free axis."""
        given = self.shapes.get(name)
        if given is None:
            return tuple(declared)
        fits = len(given) == len(declared) and all(old in (None, new) for old, new in zip(declared, given, strict=True))
        if not fits or min(given, default=1) < 1:
            raise InputError(
                f"--shape gives {name} the shape {tuple(given)}, but it has {tuple(declared)}. Fix only the free axes."
            )
        return tuple(given)

    def check_names(self, inputs: Sequence[str]) -> None:
        for name in (*self.shapes, *self.pins):
            if name not in inputs:
                raise unknown_name("input", name, inputs)


def free_axes_error(name: str, shape: Sequence[int | None]) -> InputError:
    example = ",".join("N" if size is None else str(size) for size in shape)
    return InputError(
        f"The input {name} has a free axis. Fix it with --shape {name}={example}, with a number for each N."
    )


Oracle = Callable[[Values, Sequence[tuple[str, str]]], Values]
"""Runs the user's own model on one stream of frames, given which inputs and outputs are state pairs.

The arrays go by the names of the ports. A result may have only the last frames, or only the very last.
"""


@dataclass(frozen=True)
class Imported:
    tflite: bytes
    """It may still have any names for its states, and variables inside."""
    oracle: Oracle | None = None
    oracle_name: str = ""
    notes: Sequence[str] = ()
    """What the user should be told."""
    oracle_frames: int | None = None
    """The length of a stream, for an oracle that takes no other."""


def check_against_oracle(imported: Imported, frames: Values, found: Values, pairs: Sequence[tuple[str, str]]) -> str:
    """Raises InputError unless `found` is what the user's own model gives for these frames. Gives a line to say."""
    assert imported.oracle
    worst = 0.0
    try:
        expected = imported.oracle(frames, pairs)
    except Exception as error:  # Keras and onnxruntime raise many unrelated types.
        cause = " ".join(str(error).split())[:200]
        raise InputError(
            f"{imported.oracle_name} cannot run your model ({cause}). Check that it runs by itself."
        ) from error
    for name in found.keys() & expected.keys():
        wanted = np.asarray(expected[name], np.float32)
        last = found[name].ravel()[-wanted.size :].reshape(wanted.shape)
        # Noise is no input that the model was made for, and it may give NaN on both sides.
        is_number = np.isfinite(wanted)
        difference = np.abs(last - wanted)[is_number].max(initial=0) / max(
            1.0, np.abs(wanted[is_number]).max(initial=0)
        )
        if not difference < 1e-3:
            raise InputError(
                f"The imported model's output {name} differs from {imported.oracle_name}'s by {difference:.2g}, "
                "so nothing was written. "
                "Check that every state is paired, and that no layer is random or depends on the batch."
            )
        worst = max(worst, float(difference))
    return f"Against {imported.oracle_name}: within {worst:.1e}"
