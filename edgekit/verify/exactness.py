"""Whether two runtimes compute the same network, over many frames with the states carried."""

from collections.abc import Mapping

import numpy as np

from edgekit.audio.files import from_pcm16, to_pcm16
from edgekit.graph.tensor import Tensor, Values
from edgekit.runners.base import StreamRunner, frame_count
from edgekit.runners.board import BoardRunner
from edgekit.runners.emulator import EmulatorRunner
from edgekit.runners.host import HostContext, HostRunner
from edgekit.verify.metrics import snr
from edgekit.verify.result import Outcome, judged

FLOAT_GATE_DB = 80.0
FLOAT_AUDIO_GATE_DB = 50.0
"""The least difference in a float can change a 16-bit sample by a step, which is about 70 dB below this speech."""
_SELFTEST_FAULTS = {1: "init", 2: "the network", 4: "the front end", 8: "the back end"}


def noise(inputs: Mapping[str, Tensor], count: int) -> Values:
    """Real-valued frames, for a model that came with none. They fill an integer input's range, at several levels."""
    rng, frames = np.random.default_rng(0), {}
    for name, tensor in inputs.items():
        levels = rng.choice([1, 0.5, 0.1], (count, *[1] * len(tensor.shape)))
        limits = np.iinfo(np.int16 if tensor.dtype.itemsize == 4 else tensor.dtype)
        low, high = (-1, 1) if tensor.is_float else tensor.dequantize(np.array([limits.min, limits.max]))
        frames[name] = (levels * rng.uniform(low, high, (count, *tensor.shape))).astype(np.float32)
    return frames


def from_start(runner: StreamRunner, frames: Values) -> Values:
    runner.reset()
    return runner.run(frames)


def same_network(runner: StreamRunner, expected: Values, frames: Values) -> Outcome:
    """Against the host C's outputs and states: byte for byte, or for floats within rounding."""
    if runner.outputs.keys() != expected.keys() or any(
        v.shape[1:] != runner.outputs[k].shape for k, v in expected.items()
    ):
        return "fail", "its outputs are not those of the C"
    found, count = from_start(runner, frames), frame_count(expected)
    if difference := first_difference(expected, found):
        return "fail", difference
    if floats := [snr(expected[name], found[name]) for name in expected if expected[name].dtype.kind == "f"]:
        return "pass", f"{min(floats):.0f} dB from the host C over {count} frames"
    return "pass", f"the same bytes as the host C over {count} frames"


def first_difference(expected: Values, found: Values) -> str | None:
    """Integers must be equal, and floats equal within rounding."""
    firsts = []
    for name, values in expected.items():
        if values.dtype.kind != "f":
            firsts += [
                (t, name) for t in np.flatnonzero((found[name] != values).reshape(len(values), -1).any(axis=1))[:1]
            ]
        elif not (decibels := snr(values, found[name])) >= FLOAT_GATE_DB:
            return f"{name} is only {decibels:.0f} dB from the host C"
    return f"differs from the host C, first in {min(firsts)[1]} at frame {min(firsts)[0]}" if firsts else None


def same_audio(runner: EmulatorRunner, host: HostRunner, samples: np.ndarray, is_float: bool) -> Outcome:
    """Against the host C's 16-bit output: sample for sample, or for a float network within rounding."""
    expected = HostContext(host).process_pcm(samples)
    found = from_pcm16(runner.process(to_pcm16(samples)))
    hops = len(samples) // (host.sources.hop or 1)
    differing = np.flatnonzero(found != expected)
    if not len(differing):
        return "pass", f"the same audio over {hops} hops"
    if not is_float:
        return "fail", f"its audio differs from the host C's in {len(differing):,} samples, first in {differing[0]:,}"
    decibels = snr(expected, found)
    return judged(decibels >= FLOAT_AUDIO_GATE_DB, f"audio {decibels:.0f} dB from the host C's over {hops} hops")


def selftest(runner: HostRunner | EmulatorRunner | BoardRunner) -> Outcome:
    status = runner.selftest()
    faults = [stage for bit, stage in _SELFTEST_FAULTS.items() if status & bit]
    return judged(not status, f"returns {status}: {', '.join(faults)}" if status else "reproduces the recorded outputs")
