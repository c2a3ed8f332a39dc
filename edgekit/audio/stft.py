"""The streaming short-time Fourier transform (STFT). templates/runtime/stft.h is the same in C.

A stream starts from zeros, and its output lags its input by `Framing.delay` samples.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveInt,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from edgekit.audio import windows


@dataclass(frozen=True, eq=False)
class Framing:
    """How samples are cut into frames, and how frames are joined again.

    The analysis window has `n_fft` samples, and is zero outside the `span` samples in its middle.
    Only those samples are buffered, so a shorter span gives a shorter delay.
    The synthesis window covers the newest samples of the span. Its length sets the delay.

        frame:      | zeros | history              | new hop | zeros |
        analysis:           |<------------ span ------------>|
        synthesis:                   |<---- delay + hop ---->|
    """

    sample_rate: int
    hop: int
    analysis_window: np.ndarray
    synthesis_window: np.ndarray
    span: int

    @classmethod
    def with_one_window(cls, sample_rate: int, hop: int, window: np.ndarray, span: int | None = None) -> "Framing":
        """The same window serves analysis and synthesis. By default the span is the whole window."""
        span = span or len(window)
        start = (len(window) - span) // 2
        return cls(sample_rate, hop, window, window[start : start + span], span)

    @property
    def n_fft(self) -> int:
        return len(self.analysis_window)

    @property
    def bins(self) -> int:
        return self.n_fft // 2 + 1

    @property
    def history(self) -> int:
        """The samples of earlier hops that a frame holds."""
        return self.span - self.hop

    @property
    def delay(self) -> int:
        """The samples by which the output lags the input."""
        return len(self.synthesis_window) - self.hop

    @property
    def analysis_part(self) -> slice:
        """Where the buffered samples lie in a frame."""
        start = (self.n_fft - self.span) // 2
        return slice(start, start + self.span)

    @property
    def synthesis_part(self) -> slice:
        """Where the synthesis window lies in a frame."""
        end = self.analysis_part.stop
        return slice(end - len(self.synthesis_window), end)

    @cached_property
    def gains(self) -> np.ndarray:
        """For each sample of a hop, the factor after overlap-add that makes the reconstruction perfect."""
        product = self.analysis_window[self.synthesis_part] * self.synthesis_window
        return 1 / np.pad(product, (0, -len(product) % self.hop)).reshape(-1, self.hop).sum(axis=0)

    def analyze(self, samples: np.ndarray) -> np.ndarray:
        """The spectra of a whole stream, one for each hop. The last hop is completed with zeros."""
        return Stft(self).analyze(np.pad(samples, (0, -len(samples) % self.hop)))

    def synthesize(self, spectra: np.ndarray) -> np.ndarray:
        """The samples of a whole stream."""
        return Stft(self).synthesize(spectra)


class StftRecord(BaseModel):
    """A `Framing` as a bundle stores it, with the windows by name. windows.py defines them.

    The analysis window has `window_size` samples, centred in `n_fft`. The middle `span` samples are buffered.
    "asymmetric" has a synthesis window of its own, of `synthesis_size` samples. The others are used both ways.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    sample_rate: int = Field(ge=1000, le=768000)
    hop: PositiveInt
    n_fft: int = Field(le=1 << 16)
    window: Literal["hann", "sqrt-hann", "vorbis", "asymmetric"]
    window_size: int
    span: int
    synthesis_size: int | None = None

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        if not self.hop <= self.window_size <= self.span <= self.n_fft:
            raise ValueError("hop, window_size, span and n_fft must rise in that order")
        if self.window in ("hann", "sqrt-hann") and self.hop == self.window_size:
            raise ValueError("a Hann window starts at zero, so the hop must be shorter than the window")
        if (self.window == "asymmetric") != (self.synthesis_size is not None):
            raise ValueError("the asymmetric window needs a synthesis_size, and no other window takes one")
        if self.synthesis_size is not None:
            if self.synthesis_size % 2 or not self.hop < self.synthesis_size < self.window_size:
                raise ValueError("synthesis_size must be even, above the hop and below window_size")
            if self.span != self.window_size:
                raise ValueError("with the asymmetric window, span must equal window_size")
        return self

    @model_serializer(mode="wrap")
    def _without_unused_sizes(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """A bundle's model ID is a hash of this record, and must not change when an optional field is added."""
        return {name: value for name, value in serialize(self).items() if value is not None}

    def framing(self) -> Framing:
        match self.window:
            case "asymmetric":
                assert self.synthesis_size
                analysis, synthesis = windows.asymmetric_pair(self.window_size, self.synthesis_size)
                return Framing(self.sample_rate, self.hop, self._centred(analysis), synthesis, self.span)
            case "hann":
                window = windows.hann(self.window_size)
            case "sqrt-hann":
                window = windows.sqrt_hann(self.window_size)
            case "vorbis":
                window = windows.vorbis(self.window_size, self.hop)
        return Framing.with_one_window(self.sample_rate, self.hop, self._centred(window), self.span)

    def _centred(self, window: np.ndarray) -> np.ndarray:
        zeros = self.n_fft - len(window)
        return np.pad(window, (zeros // 2, zeros - zeros // 2))


class Stft:
    """The STFT of one stream. Each call takes any whole number of hops."""

    def __init__(self, framing: Framing) -> None:
        self._framing = framing
        self._history = np.zeros(framing.history)
        self._overlap = np.zeros(framing.delay)

    def analyze(self, samples: np.ndarray) -> np.ndarray:
        """Gives complex spectra of shape (frames, bins)."""
        framing = self._framing
        if not len(samples):
            return np.zeros((0, framing.bins), np.complex64)
        joined = np.concatenate([self._history, samples])
        self._history = joined[len(samples) :]
        frames = np.zeros((len(samples) // framing.hop, framing.n_fft))
        spans = sliding_window_view(joined, framing.span)[:: framing.hop]
        np.multiply(spans, framing.analysis_window[framing.analysis_part], out=frames[:, framing.analysis_part])
        return np.fft.rfft(frames).astype(np.complex64)

    def synthesize(self, spectra: np.ndarray) -> np.ndarray:
        """Gives one hop of samples for each spectrum, by overlap-add."""
        framing = self._framing
        hop = framing.hop
        frames = np.fft.irfft(spectra, framing.n_fft)[:, framing.synthesis_part] * framing.synthesis_window
        samples = np.pad(self._overlap, (0, len(spectra) * hop))
        for index, frame in enumerate(frames):
            samples[index * hop : index * hop + len(frame)] += frame
        complete, self._overlap = np.split(samples, [len(spectra) * hop])
        return (complete.reshape(-1, hop) * framing.gains).ravel().astype(np.float32)
