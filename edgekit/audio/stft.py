"""The streaming short-time Fourier transform: it starts from zeros, and its output lags by n_fft - hop."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


@dataclass(frozen=True, eq=False)
class Framing:
    """A frame is rfft(samples * window). Its way back is irfft(frame) * window, overlapped, added and times `gains`."""

    sample_rate: int
    hop: int
    window: np.ndarray

    @cached_property
    def gains(self) -> np.ndarray:
        """For each sample of a hop, what makes the reconstruction perfect."""
        return 1 / np.pad(self.window**2, (0, -self.n_fft % self.hop)).reshape(-1, self.hop).sum(axis=0)

    @property
    def n_fft(self) -> int:
        return len(self.window)

    @property
    def window_size(self) -> int:
        """The samples that a frame spans, without the zeros that pad a shorter window. Hann starts with one zero."""
        return min(len(np.trim_zeros(self.window)) + 1, self.n_fft)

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
        self._history = self._overlap = np.zeros(framing.n_fft - framing.hop)

    def analyze(self, samples: np.ndarray) -> np.ndarray:
        """Complex (frames, bins)."""
        framing = self._framing
        if not len(samples):
            return np.zeros((0, framing.bins), np.complex64)
        joined = np.concatenate([self._history, samples])
        self._history = joined[len(samples) :]
        frames = sliding_window_view(joined, framing.n_fft)[:: framing.hop]
        return np.fft.rfft(frames * framing.window).astype(np.complex64)

    def synthesize(self, spectra: np.ndarray) -> np.ndarray:
        """One hop of samples for each frame."""
        hop, n_fft = self._framing.hop, self._framing.n_fft
        samples = np.pad(self._overlap, (0, len(spectra) * hop))
        for index, frame in enumerate(np.fft.irfft(spectra, n_fft) * self._framing.window):
            samples[index * hop : index * hop + n_fft] += frame
        done, self._overlap = np.split(samples, [len(spectra) * hop])
        return (done.reshape(-1, hop) * self._framing.gains).ravel().astype(np.float32)
