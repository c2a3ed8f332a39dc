"""What a bundle's context holds and where, for the templates, which do no arithmetic."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgekit.audio import level
from edgekit.audio.hum import HumRemover
from edgekit.audio.offset import OffsetRemover
from edgekit.audio.pipeline import Pipeline
from edgekit.bundle.manifest import AudioInfo, Interface
from edgekit.bundle.names import tensor_identifiers
from edgekit.bundle.stft_tables import stft_defines, stft_tables
from edgekit.common.rendering import runtime_headers
from edgekit.compiler import Program
from edgekit.compiler.ir.views import round_up
from edgekit.graph.tensor import Tensor


@dataclass(frozen=True)
class Placed:
    """A tensor in the context. `packed_offset` is its place when the scratch holds nothing but signals."""

    identifier: str
    tensor: Tensor
    offset: int
    packed_offset: int


@dataclass(frozen=True)
class AudioStages:
    """What goes around the network. `members` are the context's arrays for it, in floats."""

    audio: AudioInfo
    ends_header: str
    defines: dict[str, int | float]
    tables: dict[str, np.ndarray]
    members: dict[str, int]

    @classmethod
    def of(cls, pipeline: Pipeline) -> "AudioStages":
        framing, lookahead = pipeline.framing, pipeline.ends.lookahead
        ends = pipeline.ends.in_c(framing.bins)
        members = {
            "history": framing.delay,
            "overlap": framing.delay + 1,
            "spectrum": 2 * framing.bins,
            "ends": max(1, ends.state_floats),
            "dry": 1,
        }
        defines, tables = {**stft_defines(framing), **ends.defines}, {**stft_tables(framing), **ends.tables}
        defines["EK_LOOKAHEAD_FRAMES"] = lookahead
        if pipeline.hum:
            hum = HumRemover(framing, pipeline.hum)
            defines |= hum.defines()
            tables |= {"ek_hum_patterns": hum.patterns, "ek_hum_turns": hum.turns}
            members["hum"] = len(hum.turns) * (5 + 2 * lookahead)
        if pipeline.tracker:
            defines |= level.LevelTracker(framing, pipeline.tracker).defines()
            members["level"] = level.STATE_FLOATS
        if pipeline.offset:
            offset = OffsetRemover(framing, pipeline.offset)
            defines |= offset.defines()
            tables["ek_offset_leakage"] = offset.leakage.view(np.float32)
            members["offset"] = 3 + lookahead
        return cls(AudioInfo.of(pipeline), ends.header, defines, tables, members)

    @property
    def headers(self) -> list[str]:
        optional = [f"runtime/{stage}.h" for stage in ("offset", "hum", "level") if stage in self.members]
        return [self.ends_header, "runtime/stft.h", "runtime/power.h", *optional]

    def context(self) -> dict[str, Any]:
        audio = self.audio
        return vars(self) | {
            "bins": audio.n_fft // 2 + 1,
            "flush_hops": -(-audio.delay // audio.hop),
            "latency_ms": f"{1000 * audio.latency / audio.sample_rate:.3g}",
        }


@dataclass(frozen=True)
class Layout:
    """The FFT and the network share the scratch. With TFLite Micro, which has its own arena, the packed size does."""

    inputs: list[Placed]
    outputs: list[Placed]
    states: list[Placed]
    members: dict[str, int]
    scratch_floats: int
    packed_floats: int
    needs_libm: bool

    @classmethod
    def of(cls, program: Program, interface: Interface, stages: AudioStages | None) -> "Layout":
        identifiers = tensor_identifiers(interface.inputs, interface.outputs)

        def place(ports: Mapping[str, int], tensors: Mapping[str, Tensor]) -> list[Placed]:
            placed, packed = [], 0
            for name in (name for name in tensors if name in ports):
                placed.append(Placed(identifiers[name], tensors[name], ports[name], packed))
                packed += round_up(tensors[name].nbytes)
            return placed

        states = program.state_offsets
        inputs, outputs = (
            place(program.input_offsets, interface.inputs),
            place(program.output_offsets, interface.outputs),
        )
        members = {"state": _floats(program.state_bytes)} | (stages.members if stages else {})
        packed = max(port.packed_offset + port.tensor.nbytes for port in inputs + outputs)
        scratch, packed = (max(_floats(size), members.get("spectrum", 0)) for size in (program.arena_bytes, packed))
        headers = runtime_headers([*program.headers, *(stages.headers if stages else [])])
        needs_libm = any("#include <math.h>" in text for text in headers.values())
        return cls(inputs, outputs, place(states, interface.inputs), members, scratch, packed, needs_libm)


def _floats(size: int) -> int:
    """The floats that hold this many bytes and keep the next member aligned."""
    return max(4, round_up(size) // 4)
