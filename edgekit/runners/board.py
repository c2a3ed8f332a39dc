"""A bundle's C on a real board, through the agent in its firmware."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Self

import numpy as np

from edgekit.errors import CheckError, InputError
from edgekit.runners.compiled import CompiledRunner, CSources
from edgekit.runners.link import DEFAULT_BAUD, Link

OWN_COUNTER = "EK_CYCLES"
_COUNTERS = ("the DWT", "SysTick", OWN_COUNTER)
_SLOWEST_MACS_A_SECOND = 5e6
"""About a 48 MHz Cortex-M4 on the portable kernels. It sets how long an answer is awaited at first."""
_SELFTEST_CALLS = 16
_HELLO_BYTES = 100


class _Command(IntEnum):
    HELLO = 0
    SELFTEST = 1
    INIT = 2
    SET_STATES = 3
    NETWORK = 4
    PROCESS = 5
    TIME = 6


class _Status(IntEnum):
    DONE = 0
    NO_SESSION = 2
    CALL_FAILED = 4
    NO_COUNTER = 5


@dataclass(frozen=True)
class Firmware:
    """What the agent says of itself.

    It `rounds_differently` from the host with -ffast-math, without an FPU, or from a compiler other than gcc or clang.
    """

    model_id: str
    edgekit_version: str
    name: str
    rounds_differently: bool


@dataclass(frozen=True)
class Timing:
    """`laps` has a row of cycles for each call. Its columns are the front end, the layers and the back end.

    A bundle without audio stages has no ends. Unless `has_layers`, all layers share one column.
    """

    counter: str
    laps: np.ndarray
    has_layers: bool


def agent_source(name: str) -> str:
    """The agent's path in a bundle of this name."""
    return f"agent/{name}_agent.c"


class BoardRunner(CompiledRunner):
    """Use it in a `with` statement, which closes the port. The first call checks what the firmware holds."""

    frames_a_run = 1 << 16

    def __init__(self, sources: CSources, port: str, baud: int = DEFAULT_BAUD) -> None:
        if not (sources.folder.parent / agent_source(sources.name)).exists():
            raise InputError(
                f"{sources.folder.parent} has no agent for a board, since an earlier edgekit wrote it. "
                "Export it again, and build the firmware from the new bundle."
            )
        super().__init__(sources)
        self.link = Link(port, baud)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.link.close()

    @cached_property
    def firmware(self) -> Firmware:
        """Greets the agent. Raises CheckError unless the firmware was built from this bundle."""
        hello = self._exchange(_Command.HELLO, b"", _HELLO_BYTES, calls=0)
        words = re.fullmatch(rb"([\x00\x01])(\w+) ([\w.+-]+) (\w+)", hello)
        if not words:
            raise self._misunderstood()
        model_id, version, name = (word.decode() for word in words.groups()[1:])
        expected_id, expected_version = self._macro("MODEL_ID"), self._macro("EDGEKIT_VERSION")
        remedy = "Build the firmware from this bundle and flash it, or name the bundle that it was built from."
        if model_id != expected_id:
            raise CheckError(
                f"The firmware on {self.link.port} holds another model: {name} with the ID {model_id}, "
                f"where this bundle has {expected_id}. {remedy}"
            )
        if version != expected_version:
            raise CheckError(
                f"The firmware on {self.link.port} has this model as edgekit {version} exported it, "
                f"and the bundle is from edgekit {expected_version}. {remedy}"
            )
        return Firmware(model_id, version, name, rounds_differently=bool(hello[0]))

    def selftest(self) -> int:
        return int.from_bytes(self._request(_Command.SELFTEST, b"", 4, calls=_SELFTEST_CALLS), "little")

    def _run_packed(self, states: bytes, frames: np.ndarray) -> np.ndarray:
        self._request(_Command.INIT)
        self._request(_Command.SET_STATES, states)
        results = [self._request(_Command.NETWORK, frame.tobytes(), self.output_frame.itemsize) for frame in frames]
        return np.frombuffer(b"".join(results), self.output_frame)

    def process(self, hops: np.ndarray, hop_done: Callable[[], None] = lambda: None) -> np.ndarray:
        """Runs a new stream of `<name>_process` on int16 (hops, hop), and gives its output in that shape."""
        if hops.dtype != np.int16 or hops.shape[1:] != (self.sources.hop,):
            raise InputError(
                f"The board takes int16 samples as (hops, {self.sources.hop}), but was given {hops.dtype} {hops.shape}."
            )
        self._request(_Command.INIT)
        enhanced = np.empty_like(hops)
        for index, hop in enumerate(hops):
            enhanced[index] = np.frombuffer(self._request(_Command.PROCESS, hop.tobytes(), hop.nbytes), np.int16)
            hop_done()
        return enhanced

    def time(self, calls: np.ndarray) -> Timing:
        """Times a new stream of calls. They are int16 (hops, hop), or packed frames without audio stages."""
        self._request(_Command.INIT)
        ends = 2 if self.sources.hop else 0
        # An answer is a word that names the counter, and then a word for each lap.
        brief_bytes, full_bytes = (4 * (1 + ends + layers) for layers in (1, self.sources.layers))
        answers = [self._exchange(_Command.TIME, call.tobytes(), full_bytes) for call in calls]
        if set(map(len, answers)) not in ({brief_bytes}, {full_bytes}):
            raise self._misunderstood()
        words = np.frombuffer(b"".join(answers), "<u4").reshape(len(calls), -1).astype(np.int64)
        counters = np.unique(words[:, 0])
        if counters.max() >= len(_COUNTERS):
            raise self._misunderstood()
        names = " and ".join(_COUNTERS[counter] for counter in counters)
        return Timing(names, words[:, 1:], has_layers=len(answers[0]) == full_bytes)

    def _macro(self, suffix: str) -> str:
        """A string that the bundle's public header defines."""
        header = self.sources.folder.parent / f"include/{self.sources.name}.h"
        text = header.read_text(encoding="utf-8", errors="replace")
        if not (found := re.search(rf'^#define {self.sources.name.upper()}_{suffix} "([\w.+-]+)"', text, re.MULTILINE)):
            raise InputError(f"{header} does not define its {suffix}. Export the bundle again.")
        return found[1]

    def _request(self, command: _Command, payload: bytes = b"", answer_bytes: int = 0, calls: int = 1) -> bytes:
        """An exchange with firmware that is known to fit, for an answer of a known size."""
        _ = self.firmware
        answer = self._exchange(command, payload, answer_bytes, calls)
        if len(answer) != answer_bytes:
            raise self._misunderstood()
        return answer

    def _exchange(self, command: _Command, payload: bytes, answer_bytes: int, calls: int = 1) -> bytes:
        """Gives the answer's payload. `calls` is how often the command runs the network."""
        answer = self.link.request(command, payload, answer_bytes, calls * self.sources.macs / _SLOWEST_MACS_A_SECOND)
        match answer.status:
            case _Status.DONE:
                return answer.payload
            case _Status.NO_SESSION:
                raise CheckError(
                    f"The board on {self.link.port} was reset during the run, which lost its state. "
                    "Check its watchdog, its power and the size of the agent's stack, and run the command again."
                )
            case _Status.CALL_FAILED:
                returned = int.from_bytes(answer.payload[:4], "little", signed=True)
                raise CheckError(
                    f"A call of {self.sources.name} returned {returned} on the board. "
                    f"The _ERROR_ macros in include/{self.sources.name}.h say what that means."
                )
            case _Status.NO_COUNTER:
                raise CheckError(
                    "The board's cycle counter does not count at the core's rate, and SysTick is in use or too short. "
                    "Attach a debugger, or compile the agent with EK_CYCLES defined to read another counter."
                )
        raise self._misunderstood()

    def _misunderstood(self) -> CheckError:
        return CheckError(
            f"The agent on {self.link.port} does not answer as this bundle's would. "
            "Build the firmware from the unchanged bundle, and flash it again."
        )
