"""What a bundle's context holds and where. Every size is computed here, so that the templates do no arithmetic."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgekit.audio.c_stage import FLOAT_BYTES, CMember, CStage, CStruct
from edgekit.audio.ends import Ends, Port
from edgekit.audio.hum import HumRemover
from edgekit.audio.level import LevelTracker
from edgekit.audio.mix import mix_in_c
from edgekit.audio.offset import OffsetRemover
from edgekit.audio.pipeline import Pipeline
from edgekit.audio.presence import presence_in_c
from edgekit.audio.rates import StreamInterface
from edgekit.bundle.manifest import AudioInfo, Interface
from edgekit.bundle.names import tensor_identifiers
from edgekit.bundle.stft_tables import stft_in_c
from edgekit.common.rendering import runtime_headers
from edgekit.compiler import Program
from edgekit.compiler.ir.views import round_up
from edgekit.errors import InputError
from edgekit.graph.tensor import Tensor


@dataclass(frozen=True)
class Placed:
    """An input, output or state of the network, with its place in the context in bytes.

    `offset` is the place that the compiler chose.
    `packed_offset` applies with TFLite Micro, where the context's arena holds only the inputs or the outputs.
    """

    identifier: str
    tensor: Tensor
    offset: int
    packed_offset: int


@dataclass(frozen=True)
class AudioStages:
    """The C version of a pipeline. `stages` has each stage that is on, by the name of its state in the context."""

    pipeline: Pipeline
    stages: dict[str, CStage]

    @classmethod
    def of(cls, pipeline: Pipeline) -> "AudioStages":
        framing = pipeline.framing
        ends: Ends = pipeline.ends
        stages = {"stft": stft_in_c(framing)}
        if pipeline.offset:
            stages["offset"] = OffsetRemover(framing, pipeline.offset).in_c(ends.lookahead)
        if pipeline.hum:
            stages["hum"] = HumRemover(framing, pipeline.hum).in_c(ends.lookahead)
        if pipeline.tracker:
            stages["level"] = LevelTracker(framing, pipeline.tracker).in_c()
        stages["ends"] = ends.in_c(framing.bins)
        stages["mix"] = mix_in_c(framing)
        stages["speech"] = presence_in_c(framing, ends.lookahead)
        return cls(pipeline, stages)

    @property
    def audio(self) -> AudioInfo:
        return AudioInfo.of(self.pipeline)

    @property
    def headers(self) -> list[str]:
        return [*(stage.header for stage in self.stages.values()), "runtime/finite.h", "runtime/power.h"]

    @property
    def tables(self) -> dict[str, np.ndarray]:
        return {name: table for stage in self.stages.values() for name, table in stage.tables.items()}

    @property
    def spectrum_floats(self) -> int:
        return 2 * self.pipeline.framing.bins

    @property
    def state(self) -> CStruct:
        """Everything that the context holds for the audio stages."""
        members = (
            *(CMember(name, f"see src/{stage.header}", struct=stage.state) for name, stage in self.stages.items()),
            CMember("spectrum", "the current frame, as (real, imaginary) pairs", (self.spectrum_floats,)),
        )
        return CStruct("audio_state", members)

    def template_values(self) -> dict[str, Any]:
        audio = self.audio
        defines = {name: value for stage in self.stages.values() for name, value in stage.defines.items()}
        return {
            "audio": audio,
            "stages": self.stages,
            "stage_headers": self.headers,
            "audio_state": self.state,
            "stream": StreamInterface.of(self.pipeline),
            "defines": {"EK_LOOKAHEAD_FRAMES": self.pipeline.ends.lookahead, **defines},
            "tables": self.tables,
            "bins": self.pipeline.framing.bins,
            "spectrum_floats": self.spectrum_floats,
            "flush_hops": -(-audio.delay // audio.hop),
            "latency_ms": f"{1000 * audio.latency / audio.sample_rate:.3g}",
        }


@dataclass(frozen=True)
class Layout:
    """The context is the scratch memory, then the network's states, then the audio stages' state.

    The network's arena and the FFT's work buffer share the scratch memory, since they never run at the same time.
    `arena_bytes` is the size for the bundle's own kernels, and `packed_arena_bytes` that for TFLite Micro.
    `input_ports` and `output_ports` are the tensors that the ends use, by their member in `ek_inputs` or `ek_outputs`.
    """

    inputs: list[Placed]
    outputs: list[Placed]
    states: list[Placed]
    input_ports: dict[str, Placed]
    output_ports: dict[str, Placed]
    arena_bytes: int
    packed_arena_bytes: int
    state_bytes: int
    audio_bytes: int
    needs_libm: bool

    @classmethod
    def of(cls, program: Program, interface: Interface, stages: AudioStages | None) -> "Layout":
        identifiers = tensor_identifiers(interface.inputs, interface.outputs)
        inputs = _place(interface.inputs, program.input_offsets, identifiers)
        outputs = _place(interface.outputs, program.output_offsets, identifiers)
        states = _place(interface.inputs, program.state_offsets, identifiers)
        input_ports: dict[str, Placed] = {}
        output_ports: dict[str, Placed] = {}
        if stages:
            ends: Ends = stages.pipeline.ends
            bins = stages.pipeline.framing.bins
            input_ports = _bind(ends.inputs(bins), inputs, "inputs")
            output_ports = _bind(ends.outputs(bins), outputs, "outputs")

        packed_bytes = max(each.packed_offset + each.tensor.nbytes for each in (*inputs.values(), *outputs.values()))
        fft_bytes = FLOAT_BYTES * stages.spectrum_floats if stages else 0
        headers = runtime_headers([*program.headers, *(stages.headers if stages else [])])
        return cls(
            inputs=list(inputs.values()),
            outputs=list(outputs.values()),
            states=list(states.values()),
            input_ports=input_ports,
            output_ports=output_ports,
            arena_bytes=_array_bytes(max(program.arena_bytes, fft_bytes)),
            packed_arena_bytes=_array_bytes(max(packed_bytes, fft_bytes)),
            state_bytes=_array_bytes(program.state_bytes),
            audio_bytes=stages.state.nbytes if stages else 0,
            needs_libm=any("#include <math.h>" in text for text in headers.values()),
        )

    def context_bytes(self, tflm_arena_bytes: int | None) -> int:
        """The size of a context, without padding at its end. Give TFLite Micro's arena if that runs the network."""
        scratch = self.arena_bytes if tflm_arena_bytes is None else tflm_arena_bytes + self.packed_arena_bytes
        return scratch + self.state_bytes + self.audio_bytes


def _place(
    tensors: Mapping[str, Tensor], offsets: Mapping[str, int], identifiers: Mapping[str, str]
) -> dict[str, Placed]:
    """Those of the tensors that have an offset, in the order of `tensors`."""
    placed = {}
    packed_offset = 0
    for name, tensor in tensors.items():
        if name in offsets:
            placed[name] = Placed(identifiers[name], tensor, offsets[name], packed_offset)
            packed_offset += round_up(tensor.nbytes)
    return placed


def _bind(ports: list[Port], signals: Mapping[str, Placed], kind: str) -> dict[str, Placed]:
    """Finds each port's tensor by name. The network must have exactly the signals that the ends use."""
    needed = {port.tensor: port.size for port in ports}
    found = {name: placed.tensor.size for name, placed in signals.items()}
    if needed != found:
        raise InputError(
            f"The audio pipeline needs a network whose {kind} are {_listed(needed)}, but they are {_listed(found)}. "
            "Rename or reshape them."
        )
    return {port.member: signals[port.tensor] for port in ports}


def _listed(sizes: Mapping[str, int]) -> str:
    return ", ".join(f"{name} ({size} values)" for name, size in sizes.items())


def _array_bytes(size: int) -> int:
    """Rounds up so that the next member stays aligned. The result is never zero, since C has no empty arrays."""
    return round_up(max(1, size))
