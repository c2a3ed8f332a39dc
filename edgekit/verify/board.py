"""Whether a real board computes what the host C does."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from edgekit.audio.files import to_pcm16
from edgekit.audio.samples import sample_audio
from edgekit.bundle.folder import Bundle
from edgekit.graph.tensor import Values
from edgekit.runners.base import frame_count
from edgekit.runners.board import BoardRunner
from edgekit.runners.host import HostContext, HostRunner
from edgekit.verify import exactness
from edgekit.verify.conditions import Condition
from edgekit.verify.metrics import snr
from edgekit.verify.result import Check, Outcome

_OWN_ROUNDING_GATE_DB = 30.0
"""An integer network enlarges a difference in rounding, as from -ffast-math, to about 40 dB below the speech."""
_SHAPING_STEPS = 2
"""Noise shaping turns the least difference into one of this many steps, which must not fail a quiet recording."""
_NETWORK_BYTES, _LEAST_FRAMES = 100_000, 4
"""The network is compared on as many frames as make this traffic, which takes nine seconds at 115,200 baud."""


def _rounding_gate_db(board: BoardRunner, bundle: Bundle) -> float | None:
    """The least SNR of the board's samples against the host's, or None where they must be the same."""
    if board.firmware.rounds_differently:
        return _OWN_ROUNDING_GATE_DB
    return exactness.FLOAT_AUDIO_GATE_DB if bundle.has_floats else None


def board_checks(
    board: BoardRunner,
    bundle: Bundle,
    host: Callable[[], HostRunner],
    frames: Callable[[], Values],
    recordings: Condition | None,
    progress: Callable[[str, float], None],
) -> list[Check]:
    """`host` and `frames` are called inside a check, so their faults fail it. A failed check ends the list.

    Without `recordings`, a speech enhancer gets built-in noisy speech.
    """
    checks: dict[str, Callable[[], Outcome]] = {
        "Board, firmware": partial(_firmware, board),
        "Board, self-test": partial(exactness.selftest, board),
        "Board, network": lambda: _same_network(board, host(), frames()),
    }
    if bundle.manifest.audio:
        checks["Board, samples"] = lambda: _same_samples(board, bundle, host(), recordings, progress)
    results = []
    for name, check in checks.items():
        progress(name, 0)
        results.append(Check.run(name, check))
        if results[-1].status == "fail":
            break
    if board.link.repeats and results[-1].status == "pass":
        detail = f"requests that were lost, damaged or answered late, and so sent again: {board.link.repeats:,}"
        results.append(Check("Board, serial line", "note", detail))
    return results


def _firmware(board: BoardRunner) -> Outcome:
    firmware = board.firmware
    built = ", in a build that rounds floats its own way, as -ffast-math does" if firmware.rounds_differently else ""
    return "pass", f"{board.link.port} has this bundle's model, {firmware.model_id}{built}"


def _same_network(board: BoardRunner, host: HostRunner, frames: Values) -> Outcome:
    frame_bytes = board.input_frame.itemsize + board.output_frame.itemsize
    count = min(frame_count(frames), max(_LEAST_FRAMES, _NETWORK_BYTES // frame_bytes))
    first = {name: values[:count] for name, values in frames.items()}
    return exactness.same_network(board, exactness.from_start(host, first), first)


def _same_samples(
    board: BoardRunner,
    bundle: Bundle,
    host: HostRunner,
    recordings: Condition | None,
    progress: Callable[[str, float], None],
) -> Outcome:
    """Each recording is a stream of its own. The result is that of the first to fail, or else of the worst."""
    audio = bundle.manifest.audio
    assert audio
    rate, hop = audio.sample_rate, audio.hop
    gate_db = _rounding_gate_db(board, bundle)
    streams: Iterable[np.ndarray]
    if recordings:
        streams = (np.concatenate([part.noisy for part in parts]) for parts in map(list, recordings.streams()) if parts)
        seconds = recordings.seconds
    else:
        builtin = sample_audio(rate)
        streams, seconds = [builtin], len(builtin) / rate
    done = 0.0

    def hop_done() -> None:
        nonlocal done
        done += hop / rate
        progress("Board, samples", min(1, done / seconds))

    worst_db, worst_steps = np.inf, 0
    for number, samples in enumerate(streams, 1):
        padded = np.pad(samples, (0, -len(samples) % hop))
        expected = to_pcm16(HostContext(host).process_pcm(padded)).astype(np.float32)
        found = board.process(to_pcm16(padded).reshape(-1, hop), hop_done).ravel().astype(np.float32)
        steps = np.abs(found - expected)
        if not steps.any():
            continue
        error = np.maximum(steps - _SHAPING_STEPS, 0)
        worst_db = min(worst_db, snr(expected, expected + error))
        worst_steps = max(worst_steps, int(steps.max()))
        if gate_db is None or worst_db < gate_db:
            where = f"first at {np.flatnonzero(steps)[0] / rate:.3f} s of recording {number}"
            return "fail", f"differs from the host C by up to {int(steps.max()):,} steps, {where}"
    if not worst_steps:
        return "pass", f"the same samples as the host C over {seconds:.1f} s"
    return "pass", f"within rounding of the host C over {seconds:.1f} s: {worst_db:.0f} dB, up to {worst_steps:,} steps"
