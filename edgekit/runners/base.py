"""What every runner of a streaming network offers, whichever runtime is behind it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping

import numpy as np

from edgekit.errors import InputError
from edgekit.graph.states import signals, state_pairs
from edgekit.graph.tensor import Tensor, Values

_BLOCK_VALUES = 1 << 20


def frame_count(sequence: Mapping[str, np.ndarray]) -> int:
    """The length of a sequence, which all of its tensors share."""
    return len(next(iter(sequence.values())))


def blocks_of(sequence: Mapping[str, np.ndarray], runner: "StreamRunner") -> Iterator[Values]:
    """The sequence in parts whose inputs, outputs and states take a few megabytes in this runner."""
    values = sum(tensor.size for tensor in (*runner.inputs.values(), *runner.outputs.values()))
    size = max(1, _BLOCK_VALUES // values)
    for start in range(0, frame_count(sequence), size):
        yield {name: frames[start : start + size] for name, frames in sequence.items()}


class StreamRunner(ABC):
    """Runs a network by signature names and carries its states, which usually start at their zero points.

    Inputs may be stored values of the tensor's own type, or real (floating-point) values, which are quantized.
    Outputs are stored values, the new states among them.
    """

    def __init__(self, inputs: Mapping[str, Tensor], outputs: Mapping[str, Tensor]) -> None:
        self.inputs, self.outputs = dict(inputs), dict(outputs)
        self.state_pairs = state_pairs(inputs, outputs)
        self.signal_inputs, self.signal_outputs = signals(inputs), signals(outputs)
        if untied := [a for a, b in self.state_pairs if inputs[a].storage != outputs[b].storage]:
            raise InputError(
                f"{', '.join(untied)} and the matching output differ in shape, type, scale or zero point, so the "
                "state cannot be carried. Export the model with edgekit, which ties every pair."
            )
        self.reset()

    def reset(self) -> None:
        """Start a new stream."""
        self.states = {name: self.inputs[name].start_value() for name, _ in self.state_pairs}

    def quantize(self, name: str, real: np.ndarray) -> np.ndarray:
        """Real values to what the named input or output stores."""
        return (self.inputs | self.outputs)[name].quantize(real)

    def dequantize(self, name: str, stored: np.ndarray) -> np.ndarray:
        """What the named input or output stores to real values."""
        return (self.inputs | self.outputs)[name].dequantize(stored)

    def step(self, inputs: Mapping[str, np.ndarray]) -> Values:
        """One frame."""
        outputs = self.run({name: np.asarray(value)[None] for name, value in inputs.items()})
        return {name: frames[0] for name, frames in outputs.items()}

    def run(self, inputs: Mapping[str, np.ndarray]) -> Values:
        """A sequence, with frames along the first axis. It goes on from the present states."""
        if sorted(inputs) != self.signal_inputs:
            raise InputError(f"The model's signal inputs are {self.signal_inputs}, but it was given {sorted(inputs)}.")
        stored = {name: self._stored(name, np.asarray(inputs[name])) for name in self.signal_inputs}
        lengths = {len(frames) for frames in stored.values()}
        if len(lengths) != 1:
            raise InputError(f"Every input needs the same number of frames, but they have {sorted(lengths)}.")
        return self._run(stored, lengths.pop())

    def run_real(self, inputs: Mapping[str, np.ndarray]) -> Values:
        """The same as `run`, with the outputs as real values."""
        return {name: self.outputs[name].dequantize(frames) for name, frames in self.run(inputs).items()}

    def _stored(self, name: str, frames: np.ndarray) -> np.ndarray:
        spec = self.inputs[name]
        if not spec.fits(frames.shape[1:]):
            raise InputError(f"A frame of {name} has shape {spec.shape}, but it was given {frames.shape[1:]}.")
        if frames.dtype.kind == "f":
            if not np.isfinite(frames).all():
                raise InputError(f"{name} holds NaN or infinite values. Remove them.")
            frames = spec.quantize(frames)
        elif frames.dtype != spec.dtype:
            raise InputError(f"{name} takes {spec.dtype} or real values, but it was given {frames.dtype}.")
        return np.ascontiguousarray(frames).reshape(len(frames), *spec.shape)

    @abstractmethod
    def _run(self, inputs: Values, frames: int) -> Values:
        """Run checked inputs from `self.states`, and leave the last states there."""


class InterpreterRunner(StreamRunner):
    """A runtime that takes the states as ordinary inputs, one frame a call."""

    def _run(self, inputs: Values, frames: int) -> Values:
        outputs = {name: np.empty((frames, *spec.shape), spec.dtype) for name, spec in self.outputs.items()}
        for t in range(frames):
            results = self._invoke({name: values[t] for name, values in inputs.items()} | self.states)
            self.states = {a: results[b] for a, b in self.state_pairs}
            for name, value in results.items():
                outputs[name][t] = value
        return outputs

    @abstractmethod
    def _invoke(self, inputs: Values) -> Values:
        """Copies of every output for these inputs."""
