"""The sample rates of a bundle's stream interface: each one's filter, delay and buffers.

templates/runtime/stream.h uses them. Time is counted in ticks of the lowest rate that is a multiple of both the
stream's rate and the model's. One low-pass filter with a coefficient for each tick serves in both directions.
"""

import math
from dataclasses import dataclass, fields

import numpy as np

from edgekit.audio.files import LOUDEST
from edgekit.audio.pipeline import Pipeline

STREAM_RATES = (8000, 16000, 24000, 32000, 48000)
_MOST_TICKS = 12
"""A rate is left out if a sample of it, or of the model, would last longer. Its filter would be large."""
_FILTER_SAMPLES_ABOVE, _FILTER_SAMPLES_BELOW = 16, 24
"""The filter's length in samples of the lower rate, for a stream above and below the model's rate.

Above, what the filter takes from the edge of the band comes back with the upper band, so a shorter one will do.
"""
_KAISER_BETA = 6.0
"""It puts the ripple and the stop band 63 dB down."""
_TILE = 16
"""ek_resample computes this many outputs at once for each phase of the filter, so its buffers need spare floats."""
_TOP_OF_BAND = (3 / 4, 15 / 16)
"""The part of the model's band whose gain the upper band follows."""


@dataclass(frozen=True, eq=False)
class Rate:
    """The members of `ek_rate`, where each is explained. At the model's own rate the filter is empty."""

    sample_rate: int
    stream_ticks: int
    model_ticks: int
    filter_ticks: int
    input_taps: int
    output_taps: int
    delay: int
    input_at: int
    dry_at: int
    enhanced_at: int
    output_at: int
    floats: int
    filter: np.ndarray

    @classmethod
    def of(cls, pipeline: Pipeline, sample_rate: int) -> "Rate":
        hop = pipeline.stft.hop
        stream_ticks, model_ticks = _ticks(sample_rate, pipeline.stft.sample_rate)
        if stream_ticks == model_ticks:
            return cls(sample_rate, 1, 1, 0, 0, 0, pipeline.delay, 0, 0, 0, hop, 2 * hop, np.zeros(0, np.float32))

        has_upper_band = stream_ticks < model_ticks
        slower_ticks = max(stream_ticks, model_ticks)
        filter_ticks = slower_ticks * (_FILTER_SAMPLES_ABOVE if has_upper_band else _FILTER_SAMPLES_BELOW)
        # Each pass delays by half the filter, and taking a model's sample at its last tick wins those ticks back.
        delay_ticks = filter_ticks + (pipeline.delay - 1) * model_ticks
        # The filter is shortened until the delay is a whole number of the stream's samples.
        delay, excess = divmod(delay_ticks, stream_ticks)
        filter_ticks -= excess
        input_taps = math.ceil(filter_ticks / stream_ticks)
        output_taps = math.ceil(filter_ticks / model_ticks)
        padding = max(input_taps * stream_ticks, output_taps * model_ticks) - filter_ticks

        hop_samples = math.ceil(hop * model_ticks / stream_ticks)
        input_at = max(input_taps + 1, delay if has_upper_band else 0)
        dry_at = input_at + hop_samples
        padded_hop = hop + _TILE * stream_ticks
        enhanced_at = dry_at + (pipeline.delay + padded_hop if has_upper_band else 0) + output_taps
        output_at = enhanced_at + padded_hop
        return cls(
            sample_rate=sample_rate,
            stream_ticks=stream_ticks,
            model_ticks=model_ticks,
            filter_ticks=filter_ticks,
            input_taps=input_taps,
            output_taps=output_taps,
            delay=delay,
            input_at=input_at,
            dry_at=dry_at,
            enhanced_at=enhanced_at,
            output_at=output_at,
            floats=output_at + hop_samples + _TILE * model_ticks,
            filter=np.pad(_low_pass(filter_ticks, slower_ticks), (0, padding)),
        )

    def c_members(self) -> dict[str, int]:
        """Every member but the filter."""
        return {field.name: getattr(self, field.name) for field in fields(self) if field.name != "filter"}


@dataclass(frozen=True)
class StreamInterface:
    """What the templates of the stream interface need. `rates` is in rising order."""

    pipeline: Pipeline
    rates: list[Rate]

    @classmethod
    def of(cls, pipeline: Pipeline) -> "StreamInterface":
        own = pipeline.stft.sample_rate
        possible = [rate for rate in sorted({*STREAM_RATES, own}) if max(_ticks(rate, own)) <= _MOST_TICKS]
        return cls(pipeline, [Rate.of(pipeline, rate) for rate in possible])

    @property
    def formats(self) -> dict[str, str]:
        """The C type of each format, by the suffix of its functions."""
        return {"s16": "int16_t", "s24": "int32_t", "s32": "int32_t", "float": "float"}

    @property
    def listed_rates(self) -> str:
        *others, last = (str(rate.sample_rate) for rate in self.rates)
        return f"{', '.join(others)} or {last}" if others else last

    @property
    def floats_up_to(self) -> dict[int, int]:
        """For each rate, the memory that serves it and every lower one."""
        most = np.maximum.accumulate([rate.floats for rate in self.rates])
        return {rate.sample_rate: int(floats) for rate, floats in zip(self.rates, most, strict=True)}

    @property
    def recent_frames(self) -> int:
        return self.pipeline.ends.lookahead + 1

    @property
    def defines(self) -> dict[str, int | float]:
        first, end = (round(share * (self.pipeline.framing.bins - 1)) for share in _TOP_OF_BAND)
        return {
            "EK_HOP": self.pipeline.stft.hop,
            "EK_DELAY": self.pipeline.delay,
            "EK_LOOKAHEAD_FRAMES": self.pipeline.ends.lookahead,
            "EK_LOUDEST_SAMPLE": LOUDEST,
            "EK_TOP_FIRST_BIN": first,
            "EK_TOP_BINS": end - first,
        }


def _ticks(sample_rate: int, model_rate: int) -> tuple[int, int]:
    """The ticks in a sample of the stream, and in one of the model."""
    common = math.lcm(sample_rate, model_rate)
    return common // sample_rate, common // model_rate


def _low_pass(size: int, slower_ticks: int) -> np.ndarray:
    """A windowed sinc whose sum is 1, and whose gain is a half at the Nyquist frequency of the lower rate."""
    coefficients = np.sinc((np.arange(size) - (size - 1) / 2) / slower_ticks) * np.kaiser(size, _KAISER_BETA)
    return (coefficients / coefficients.sum()).astype(np.float32)
