"""What the host and the emulator share: a bundle's C, and the frames of bytes that its harness speaks."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgekit.common.rendering import render
from edgekit.graph.tensor import Tensor, Values
from edgekit.runners.base import StreamRunner


@dataclass(frozen=True)
class CSources:
    """A bundle's src/ folder and its network's tensors.

    `hop` is None for a bundle without audio stages. `has_probe` is false for format 1, which has no probe header.
    """

    folder: Path
    name: str
    inputs: Mapping[str, Tensor]
    outputs: Mapping[str, Tensor]
    hop: int | None
    layers: int
    macs: int
    has_probe: bool

    @property
    def files(self) -> list[Path]:
        return sorted(self.folder.resolve().glob(f"{self.name}*.c"))

    @property
    def flags(self) -> list[str]:
        """They select the bundle's own kernels even when its engine is TFLite Micro, which gives the same bytes."""
        return [f"-I{self.folder.resolve()}", f"-D{self.name.upper()}_USE_TFLM=0"]

    @property
    def has_selftest(self) -> bool:
        return (self.folder / f"{self.name}_selftest.c").exists()

    @property
    def has_stream(self) -> bool:
        """Whether it has the stream interface, the bypass and the speech probability, which older bundles lack."""
        return (self.folder / f"{self.name}_stream.c").exists()

    def harness(self, template: str, **context: int) -> str:
        """A program under templates/harness/, for this bundle."""
        parts = {"audio": self.hop, "has_probe": self.has_probe, "has_stream": self.has_stream}
        return render(f"harness/{template}.c.j2", name=self.name, **parts, **context)


def frame_type(specs: Mapping[str, Tensor]) -> np.dtype:
    """One frame of these tensors, packed."""
    return np.dtype([(name, spec.dtype, spec.shape) for name, spec in specs.items()])


class CompiledRunner(StreamRunner):
    """Runs the network of a bundle's C."""

    frames_a_run: int
    """The most frames that `_run_packed` is given at once."""

    def __init__(self, sources: CSources) -> None:
        super().__init__(sources.inputs, sources.outputs)
        self.sources = sources
        self.input_frame = frame_type({name: self.inputs[name] for name in self.signal_inputs})
        order = [*self.signal_outputs, *(name for _, name in self.state_pairs)]
        self.output_frame = frame_type({name: self.outputs[name] for name in order})

    def pack(self, inputs: Values) -> np.ndarray:
        """Stored signal inputs as the harness takes them."""
        packed = np.empty(len(inputs[self.signal_inputs[0]]), self.input_frame)
        for name in self.signal_inputs:
            packed[name] = inputs[name]
        return packed

    def _run(self, inputs: Values, frames: int) -> Values:
        packed, results = self.pack(inputs), np.empty(frames, self.output_frame)
        for start in range(0, frames, self.frames_a_run):
            part = slice(start, start + self.frames_a_run)
            states = b"".join(self.states[name].tobytes() for name, _ in self.state_pairs)
            results[part] = self._run_packed(states, packed[part])
            self.states = {a: results[part][b][-1].copy() for a, b in self.state_pairs}
        return {name: np.array(results[name]) for name in self.outputs}

    @abstractmethod
    def _run_packed(self, states: bytes, frames: np.ndarray) -> np.ndarray:
        """An array of `output_frame` for an array of `input_frame`."""
