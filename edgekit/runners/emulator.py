"""A bundle's C on an emulated Cortex-M board, which counts instructions. `edgekit.cycles` models their cycles."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from edgekit.errors import CheckError
from edgekit.runners.compiled import CompiledRunner, CSources
from edgekit.runners.includes import check_includes
from edgekit.runners.toolchain import GCC, INPUT_BYTES, build_image, image_size, require_emulator, run_image

_SELFTEST, _NETWORK, _MEASURE, _SAVE, _RESUME, _AUDIO = range(6)


def _message(command: int, count: int, payload: bytes) -> bytes:
    return np.array([command, count], "<u4").tobytes() + payload


@dataclass(frozen=True)
class Measurement:
    """For each call: its instructions. `stages` has those of the front end, each layer and the back end, if asked."""

    instructions: np.ndarray
    stack_bytes: int
    stages: np.ndarray


class EmulatorRunner(CompiledRunner):
    """With `per_layer`, the build reads the counter between layers, which adds a few instructions to each."""

    def __init__(
        self,
        sources: CSources,
        core: str,
        compiler: str = GCC,
        flags: Sequence[str] = ("-O3",),
        per_layer: bool = False,
    ) -> None:
        require_emulator()
        check_includes(sources.folder.parent)
        super().__init__(sources)
        self.frames_a_run = max(1, INPUT_BYTES // 2 // self.input_frame.itemsize)
        self.core, self._compiler = core, compiler
        self._flags = [*flags, *sources.flags, *["-DEK_PROFILE"] * per_layer]
        self._words_a_call = 2 + (sources.layers + 2) * per_layer
        self._folder = tempfile.TemporaryDirectory(prefix="edgekit-")

    def _build(self, template: str, others: Sequence[Path], *flags: str) -> Path:
        main = Path(self._folder.name) / f"edgekit-{template}{len(flags)}.c"
        text = self.sources.harness(
            template,
            layers=self.sources.layers,
            input_bytes=self.input_frame.itemsize,
            output_bytes=self.output_frame.itemsize,
            state_bytes=sum(state.nbytes for state in self.states.values()),
            arguments=2 if self.sources.hop else len(self.signal_inputs) + len(self.signal_outputs),
        )
        main.write_text(text, encoding="utf-8")
        return build_image([*others, main], main.with_suffix(".elf"), self.core, [*self._flags, *flags], self._compiler)

    @cached_property
    def image(self) -> Path:
        return self._build("emulated", self.sources.files)

    def _request(self, command: int, count: int, answer_bytes: int, payload: bytes = b"") -> bytes:
        answer = run_image(self.image, self.core, _message(command, count, payload))
        if len(answer) != answer_bytes:
            raise CheckError(f"The emulated {self.core} gave {len(answer)} bytes, where {answer_bytes} were due.")
        return answer

    def _run_packed(self, states: bytes, frames: np.ndarray) -> np.ndarray:
        answer = self._request(
            _NETWORK, len(frames), len(frames) * self.output_frame.itemsize, states + frames.tobytes()
        )
        return np.frombuffer(answer, self.output_frame)

    def selftest(self) -> int:
        return int.from_bytes(self._request(_SELFTEST, 0, 4), "little")

    def process(self, pcm: np.ndarray) -> np.ndarray:
        """A new stream of `<name>_process`, on a whole number of hops of int16 samples."""
        hops = np.asarray(pcm, "<i2").reshape(-1, self.sources.hop or 1)
        return np.frombuffer(self._request(_AUDIO, len(hops), hops.nbytes, hops.tobytes()), "<i2")

    def measure(self, calls: np.ndarray) -> Measurement:
        """Run a new stream of `<name>_process` on int16 (hops, hop), or of the network on packed frames."""
        calls = calls[: max(1, (INPUT_BYTES - 64) // calls[0].nbytes)]
        answer = self._request(_MEASURE, len(calls), len(calls) * 4 * self._words_a_call, calls.tobytes())
        words = np.frombuffer(answer, "<u4").reshape(len(calls), -1)
        return Measurement(words[:, 0].astype(int), int(words[:, 1].max()), words[:, 2:].astype(int))

    @property
    def markers(self) -> tuple[str, ...]:
        """The functions that the image calls before and after a call, and with `per_layer` between its stages."""
        return "board_mark", f"{self.sources.name}_layer_done"

    def input_for_call(self, calls: np.ndarray, index: int) -> bytes:
        """The input on which the image makes only this call of the stream, in the state that the earlier ones left."""
        context = run_image(self.image, self.core, _message(_SAVE, index, calls[:index].tobytes())) if index else b""
        return _message(_RESUME, index, context + calls[index : index + 1].tobytes())

    def footprint(self) -> tuple[int, int]:
        """The flash and the static RAM, one context included, that calling init and process adds to an image."""
        objects = [self.image.with_name(f"{source.stem}.o") for source in self.sources.files]
        full, empty = image_size(self._build("sized", objects)), image_size(self._build("sized", [], "-DEK_EMPTY"))
        return full[0] - empty[0], full[1] - empty[1]
