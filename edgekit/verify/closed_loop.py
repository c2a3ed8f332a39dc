"""The short check: a network feeding itself its own states, against float. Export runs it before it renders."""

from collections.abc import Callable
from dataclasses import dataclass

from edgekit.audio.pipeline import Pipeline
from edgekit.audio.samples import sample_audio
from edgekit.bundle.manifest import Gate
from edgekit.models.stream import start_stream
from edgekit.runners.base import StreamRunner
from edgekit.verify.metrics import spectral_margin, spectral_sums

_CHECKED_MACS, _FEWEST_FRAMES = 25_000_000_000, 200
"""LiteRT's reference kernels do about a billion multiply-adds a second."""


@dataclass(frozen=True)
class Agreement:
    """Decibels by which the error against float lies below the signal: in all, and in the first and last quarter."""

    overall: float
    start: float
    end: float
    gate: float

    @classmethod
    def of(cls, measure: Callable[[slice], float], frames: int, gate: float) -> "Agreement":
        quarter = max(1, frames // 4)
        return cls(measure(slice(None)), measure(slice(quarter)), measure(slice(-quarter, None)), gate)

    @property
    def passed(self) -> bool:
        # A quarter is a small sample, so it gets some slack; a state that drifts or collapses loses far more.
        return self.overall >= self.gate and self.end >= self.gate - 3

    @property
    def margin(self) -> float:
        """Decibels to spare."""
        return min(self.overall - self.gate, self.end - self.gate + 3)

    def __str__(self) -> str:
        return f"{self.overall:.1f} dB (start {self.start:.1f}, end {self.end:.1f}; at least {self.gate:g} needed)"


def _affordable_frames(macs: int) -> int:
    return max(_FEWEST_FRAMES, _CHECKED_MACS // max(1, macs))


def audio_agreement(
    pipeline: Pipeline, gate: Gate, runner: StreamRunner, reference: StreamRunner, macs: int = 0
) -> Agreement:
    """On eight seconds of built-in audio, or less for a network with very many `macs` a frame."""
    rate, hop = pipeline.framing.sample_rate, pipeline.framing.hop
    samples = sample_audio(rate, hop)[: _affordable_frames(macs) * hop]
    exact, other = (start_stream(pipeline, r).process(samples) for r in (reference, runner))
    sums = spectral_sums(samples[: -pipeline.delay], exact[pipeline.delay :], other[pipeline.delay :], rate)
    return Agreement.of(lambda part: spectral_margin(sums[part]), len(sums), gate.short_check)
