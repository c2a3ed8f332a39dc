"""The streaming short-time Fourier transform: it starts from zeros, and its output lags by `Framing.delay`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


@dataclass(frozen=True, eq=False)
class Framing:
    """A frame is rfft(samples * window). Its way back is irfft(frame) * window, overlapped, added and times `gains`.

    `span` is the samples in the middle of the window that are buffered. Outside them the window is zero.
    Leaving those out shortens the delay. None stands for the whole window.
    """

    sample_rate: int
    hop: int
    window: np.ndarray
    span: int | None = None

    @cached_property
    def gains(self) -> np.ndarray:
        """For each sample of a hop, what makes the reconstruction perfect."""
        squares = self.window[self.buffered] ** 2
        return 1 / np.pad(squares, (0, -len(squares) % self.hop)).reshape(-1, self.hop).sum(axis=0)

    @property
    def n_fft(self) -> int:
        return len(self.window)

    @property
    def buffered(self) -> slice:
        """Where the buffered samples lie in a frame."""
        span = self.span or self.n_fft
        start = (self.n_fft - span) // 2
        return slice(start, start + span)

    @property
    def delay(self) -> int:
        """Samples by which the output lags the input."""
        return (self.span or self.n_fft) - self.hop

    @property
    def bins(self) -> int:
        return self.n_fft // 2 + 1

    def analyze(self, samples: np.ndarray) -> np.ndarray:
        """A whole stream's frames: one for each hop, the last hop completed with zeros."""
        return Stft(self).analyze(np.pad(samples, (0, -len(samples) % self.hop)))

    def synthesize(self, spectra: np.ndarray) -> np.ndarray:
        """A whole stream's samples."""
        return Stft(self).synthesize(spectra)


class Stft:
    """One stream, any whole number of hops at a time."""

    def __init__(self, framing: Framing) -> None:
        self._framing = framing
        self._history = self._overlap = np.zeros(framing.delay)

    def analyze(self, samples: np.ndarray) -> np.ndarray:
        """Complex (frames, bins)."""
        framing = self._framing
        if not len(samples):
            return np.zeros((0, framing.bins), np.complex64)
        joined = np.concatenate([self._history, samples])
        self._history = joined[len(samples) :]
        frames = np.zeros((len(samples) // framing.hop, framing.n_fft))
        spans = sliding_window_view(joined, framing.delay + framing.hop)[:: framing.hop]
        np.multiply(spans, framing.window[framing.buffered], out=frames[:, framing.buffered])
        return np.fft.rfft(frames).astype(np.complex64)

    def synthesize(self, spectra: np.ndarray) -> np.ndarray:
        """One hop of samples for each frame."""
        hop, n_fft = self._framing.hop, self._framing.n_fft
        samples = np.pad(self._overlap, (0, len(spectra) * hop))
        for index, frame in enumerate(np.fft.irfft(spectra, n_fft) * self._framing.window):
            span = frame[self._framing.buffered]
            samples[index * hop : index * hop + len(span)] += span
        done, self._overlap = np.split(samples, [len(spectra) * hop])
        return (done.reshape(-1, hop) * self._framing.gains).ravel().astype(np.float32)
