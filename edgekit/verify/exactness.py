"""Whether two runtimes compute the same network, over many frames with the states carried."""

import numpy as np

from edgekit.graph.tensor import Values
from edgekit.runners.base import StreamRunner, frame_count
from edgekit.runners.board import BoardRunner
from edgekit.runners.emulator import EmulatorRunner
from edgekit.runners.host import HostRunner
from edgekit.verify.metrics import snr
from edgekit.verify.result import Outcome, judged

FLOAT_GATE_DB = 80.0
_SELFTEST_FAULTS = {1: "init", 2: "the network", 4: "the front end", 8: "the back end"}


def from_start(runner: StreamRunner, frames: Values) -> Values:
    runner.reset()
    return runner.run(frames)


def same_network(runner: StreamRunner, expected: Values, frames: Values) -> Outcome:
    """Against the host C's outputs and states: byte for byte, or for floats within rounding."""
    if runner.outputs.keys() != expected.keys() or any(
        v.shape[1:] != runner.outputs[k].shape for k, v in expected.items()
    ):
        return "fail", "its outputs are not those of the C"
    found = from_start(runner, frames)
    count = frame_count(expected)
    if all(values.dtype.kind == "f" for values in expected.values()):
        worst = float(np.min([snr(expected[name], found[name]) for name in expected]))
        return judged(worst >= FLOAT_GATE_DB, f"{worst:.0f} dB from the host C over {count} frames")
    differing = {
        name: np.flatnonzero((found[name] != expected[name]).reshape(count, -1).any(axis=1)) for name in expected
    }
    if firsts := sorted((at[0], name) for name, at in differing.items() if len(at)):
        return "fail", f"differs from the host C, first in {firsts[0][1]} at frame {firsts[0][0]}"
    return "pass", f"the same bytes as the host C over {count} frames"


def selftest(runner: HostRunner | EmulatorRunner | BoardRunner) -> Outcome:
    status = runner.selftest()
    faults = [stage for bit, stage in _SELFTEST_FAULTS.items() if status & bit]
    return judged(not status, f"returns {status}: {', '.join(faults)}" if status else "reproduces the recorded outputs")
