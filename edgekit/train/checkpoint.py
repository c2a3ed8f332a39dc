"""The state of an unfinished run, kept beside its output so that the same command resumes it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors
import safetensors.numpy

from edgekit.common.atomic import write_file
from edgekit.errors import InputError


@dataclass
class Progress:
    steps: int = 0
    seconds: float = 0.0


class Checkpoint:
    """`job` is a digest of the model, its first weights and the recordings. Only the same job may resume."""

    def __init__(self, output: Path, job: str) -> None:
        self.path, self._job = output.with_name(f"{output.name}.checkpoint"), job

    def save(self, state: Any, progress: Progress) -> None:
        arrays = {str(index): np.array(leaf) for index, leaf in enumerate(jax.tree.leaves(state))}
        metadata = {"job": self._job, "steps": str(progress.steps), "seconds": str(progress.seconds)}
        write_file(self.path, safetensors.numpy.save(arrays, metadata))

    def progress(self) -> Progress:
        """How far the run had come. It is zero when there is no checkpoint."""
        if not self.path.exists():
            return Progress()
        remedy = "Delete it to start again, or give another name with -o."
        try:
            with safetensors.safe_open(self.path, "numpy") as file:
                metadata = file.metadata() or {}
            job, progress = metadata["job"], Progress(int(metadata["steps"]), float(metadata["seconds"]))
        except (safetensors.SafetensorError, OSError, KeyError, ValueError):
            raise InputError(f"{self.path} is damaged, or is no checkpoint. {remedy}") from None
        if job != self._job:
            raise InputError(f"{self.path} is from an unfinished run with other weights or recordings. {remedy}")
        return progress

    def state(self, like: Any) -> Any:
        arrays = safetensors.numpy.load_file(self.path)
        return jax.tree.unflatten(jax.tree.structure(like), [arrays[str(index)] for index in range(len(arrays))])
