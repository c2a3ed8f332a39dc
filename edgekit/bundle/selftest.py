"""Records what a bundle's self-test compares with, from the bundle's own C. See templates/runtime/selftest.h."""

import zlib
from dataclasses import dataclass

import numpy as np

from edgekit.audio.files import to_pcm16
from edgekit.audio.samples import sample_audio
from edgekit.graph.tensor import Values
from edgekit.runners.host import HostContext, HostRunner

_SPEECH_FRAMES, _NOISE_FRAMES = 8, 24
_FEATURE_TOLERANCE = 2e-3
"""In real values, and beyond one stored step. The power law magnifies the FFT's rounding in the quietest bins."""


@dataclass(frozen=True)
class Recording:
    speech_frames: int
    digests: np.ndarray
    tables: dict[str, np.ndarray]
    tolerances: list[float]


def record(runner: HostRunner, sample_rate: int | None) -> Recording:
    """Runs built-in speech and generated noise through the C. The recording holds none of the user's data."""
    inputs, tables, speech_frames = _noise(runner), {}, 0
    if sample_rate and runner.sources.hop:
        speech_frames = _SPEECH_FRAMES
        samples = _loudest_stretch(sample_rate, speech_frames * runner.sources.hop)
        enhanced, features = HostContext(runner).trace(samples)
        stored = runner.pack(features).view(runner.inputs[runner.signal_inputs[0]].dtype)
        tables = {"samples_in": samples, "samples_out": enhanced, "features": stored}
        inputs = {name: np.concatenate([features[name], inputs[name]]) for name in inputs}
    runner.reset()
    outputs = runner.run(inputs)
    order = runner.output_frame.names or ()
    frames = [[outputs[name][t].ravel() for name in order] for t in range(speech_frames + _NOISE_FRAMES)]
    digests = np.array([_digest(tensors) for tensors in frames])
    specs = [runner.inputs[name] for name in runner.signal_inputs]
    tolerances = [_FEATURE_TOLERANCE / spec.scale + (spec.dtype.kind == "i") for spec in specs]
    return Recording(speech_frames, digests, tables | {"digests": digests}, tolerances)


def _loudest_stretch(sample_rate: int, size: int) -> np.ndarray:
    samples = sample_audio(sample_rate)
    stretches = np.resize(samples, (max(1, len(samples) // size), size))
    return to_pcm16(stretches[np.argmax(np.sum(stretches**2, axis=1))])


def _noise(runner: HostRunner) -> Values:
    """The frames that `ek_noise` generates in C."""
    dtype = runner.inputs[runner.signal_inputs[0]].dtype
    seed, words = 1, []
    for _ in range(_NOISE_FRAMES * runner.input_frame.itemsize // dtype.itemsize):
        seed = (seed * 1664525 + 1013904223) & 0xFFFFFFFF
        words.append((seed >> 16) - 32768)
    noise = np.reshape(words, (_NOISE_FRAMES, -1)) >> (np.arange(_NOISE_FRAMES)[:, None] % 4)
    values = noise / 32768 if dtype.kind == "f" else noise >> (16 - 8 * dtype.itemsize)
    frames = values.astype(dtype).view(runner.input_frame)[:, 0]
    return {name: frames[name] for name in runner.signal_inputs}


def _digest(tensors: list[np.ndarray]) -> np.generic:
    """What `ek_digest_add` computes in C."""
    if tensors[0].dtype.kind == "f":
        return np.float32(sum(np.where(np.arange(len(t)) % 3, t, -2 * t).sum(dtype=float) for t in tensors))
    return np.uint32(zlib.crc32(b"".join(tensor.tobytes() for tensor in tensors)))
