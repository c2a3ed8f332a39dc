"""Records what a bundle's self-test compares with, from the bundle's own C. See templates/runtime/selftest.h."""

import zlib
from dataclasses import dataclass

import numpy as np

from edgekit.audio.files import to_pcm16
from edgekit.audio.samples import sample_audio
from edgekit.graph.tensor import Values
from edgekit.runners.base import frame_count
from edgekit.runners.host import HostContext, HostRunner

_SPEECH_FRAMES = 8
_NOISE_FRAMES, _NOISE_MACS = (4, 24), 100_000_000
_FEATURE_TOLERANCE = 2e-3
"""In real values, and beyond one stored step. The power law magnifies the FFT's rounding in the quietest bins."""


@dataclass(frozen=True)
class Recording:
    speech_frames: int
    frames: int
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
    frames = [[outputs[name][t].ravel() for name in order] for t in range(frame_count(outputs))]
    # A model may give NaN for noise, as a logarithm does. Such a frame cannot be compared, so the test ends before it.
    sums = np.array([_weighted_sum(results) for results in frames], np.float32)
    count = next((t for t, total in enumerate(sums) if not np.isfinite(total)), len(frames))
    crcs = np.array([_crc(results) for results in frames], np.uint32)
    tables |= {"crcs": crcs, "sums": np.nan_to_num(sums)}
    specs = [runner.inputs[name] for name in runner.signal_inputs]
    tolerances = [_FEATURE_TOLERANCE / spec.scale + (spec.dtype.kind == "i") for spec in specs]
    return Recording(speech_frames, count, tables, tolerances)


def _loudest_stretch(sample_rate: int, size: int) -> np.ndarray:
    samples = sample_audio(sample_rate)
    stretches = np.resize(samples, (max(1, len(samples) // size), size))
    return to_pcm16(stretches[np.argmax(np.sum(stretches**2, axis=1))])


def _noise(runner: HostRunner) -> Values:
    """What ek_noise gives. The frames are as many as keep the self-test short on a board."""
    frames = int(np.clip(_NOISE_MACS // max(1, runner.sources.macs), *_NOISE_FRAMES))
    tensors = {name: runner.inputs[name] for name in runner.signal_inputs}
    sizes = [tensor.size for tensor in tensors.values()]
    seed, words = 1, []
    for _ in range(frames * sum(sizes)):
        seed = (seed * 1664525 + 1013904223) & 0xFFFFFFFF
        words.append((seed >> 16) - 32768)
    samples = np.reshape(words, (frames, -1)) >> (np.arange(frames)[:, None] % 4)
    noise = {}
    for (name, tensor), part in zip(tensors.items(), np.split(samples, np.cumsum(sizes)[:-1], axis=1), strict=True):
        values = part / 32768 if tensor.is_float else part >> (8 if tensor.dtype.itemsize == 1 else 0)
        noise[name] = values.astype(tensor.dtype).reshape(frames, *tensor.shape)
    return noise


def _crc(results: list[np.ndarray]) -> int:
    return zlib.crc32(b"".join(values.tobytes() for values in results if values.dtype.kind != "f"))


def _weighted_sum(results: list[np.ndarray]) -> float:
    floats = [values for values in results if values.dtype.kind == "f"]
    return sum(np.where(np.arange(len(values)) % 3, values, -2 * values).sum(dtype=float) for values in floats)
