"""Measures of how one signal differs from another."""

import importlib.util
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import soxr

from edgekit.audio.stft import Framing
from edgekit.audio.windows import hann

_CEILING_DB = 150.0
_COMPRESSION = 0.3
_PESQ_RATE = 16000
SPEECH_FRAME_SECONDS = 0.02


def ratio_db(signal: float, error: float) -> float:
    """Two energies as decibels, finite for silence and for no error. NaN, which fails every comparison, stays NaN."""
    return float(np.clip(10 * np.log10((signal + 1e-30) / (error + 1e-45)), -_CEILING_DB, _CEILING_DB))


def energies(reference: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The reference's energy and that of the difference; sums of these give the SNR of several pieces together."""
    return np.array([np.sum(np.square(reference, dtype=float)), np.sum(np.square(other - reference, dtype=float))])


def snr(reference: np.ndarray, other: np.ndarray) -> float:
    return ratio_db(*energies(reference, other))


def si_sdr(clean: np.ndarray, other: np.ndarray) -> float:
    """Scale-invariant signal-to-distortion ratio."""
    clean, other = clean - clean.mean(dtype=float), other - other.mean(dtype=float)
    return snr(clean * (np.dot(clean, other) / (np.dot(clean, clean) + 1e-30)), other)


def magnitudes(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """A spectrogram with frames of 32 ms, as (frames, bins)."""
    size = 2 * round(0.016 * sample_rate)
    return np.abs(Framing.with_one_window(sample_rate, size // 2, hann(size)).analyze(samples))


def spectral_sums(noisy: np.ndarray, reference: np.ndarray, other: np.ndarray, sample_rate: int) -> np.ndarray:
    """For each frame, the input's compressed magnitudes summed, and the same for the error of `other`.

    Magnitudes to the power 0.3 are about what the ear hears as loudness, so this follows PESQ where the waveform's
    SNR sees only the loudest bins. Against the input, it stays meaningful where the output is almost silent.
    """
    whole, exact, found = (magnitudes(x, sample_rate) ** _COMPRESSION for x in (noisy, reference, other))
    return np.stack([whole.sum(axis=1), np.abs(found - exact).sum(axis=1)], axis=1)


def spectral_margin(sums: np.ndarray) -> float:
    """How far the error lies below the input, in dB, from any rows of `spectral_sums`."""
    return ratio_db(*np.sum(sums, axis=0, dtype=float) ** 2)


def stoi(clean: np.ndarray, other: np.ndarray, sample_rate: int) -> float:
    """Intelligibility from 0 to 1; NaN when there is too little speech."""
    import pystoi

    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        try:
            return float(pystoi.stoi(clean, other, sample_rate))
        except (RuntimeWarning, np.exceptions.AxisError):
            return np.nan


def frame_energies(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """The energy of each whole frame of 20 ms."""
    size = round(SPEECH_FRAME_SECONDS * sample_rate)
    count = len(samples) // size
    return np.square(samples[: count * size], dtype=float).reshape(count, size).sum(axis=1)


def speech_frames(clean_energies: np.ndarray, within_db: float = 20) -> np.ndarray:
    """Which frames are speech: those near the 95th percentile of the clean frames."""
    return clean_energies > np.percentile(clean_energies, 95) / 10 ** (within_db / 10)


def speech_cut(clean: np.ndarray, other: np.ndarray, sample_rate: int) -> float:
    """The share of speech frames that come out over 10 dB weaker than they are in the clean signal.

    A speech frame is 20 ms long, and within 20 dB of the 95th percentile of the clean frames.
    """
    meant, heard = (frame_energies(samples, sample_rate) for samples in (clean, other))
    if not len(meant):
        return np.nan
    is_speech = speech_frames(meant)
    return float(np.mean(heard[is_speech] < meant[is_speech] / 10)) if is_speech.any() else np.nan


def measures(sample_rate: int) -> dict[str, Callable[[np.ndarray, np.ndarray], float]]:
    """By name, each measure that takes the clean speech and another signal. PESQ is among them if it is installed."""
    found = {"PESQ": pesq} if has_pesq() else {}
    found |= {"STOI": stoi, "Speech cut": speech_cut}
    return {name: partial(measure, sample_rate=sample_rate) for name, measure in found.items()} | {"SI-SDR": si_sdr}


def shown(measure: str, value: float) -> str:
    """A score as it is printed."""
    return {"STOI": f"{value:.3f}", "Speech cut": f"{value:.1%}", "SI-SDR": f"{value:.1f} dB"}.get(
        measure, f"{value:.2f}"
    )


def has_pesq() -> bool:
    return importlib.util.find_spec("pesq") is not None


def pesq(clean: np.ndarray, other: np.ndarray, sample_rate: int) -> float:
    """Wide-band PESQ of up to some 20 seconds; NaN when it finds no speech."""
    import pesq as library

    clean, other = (
        soxr.resample(x, sample_rate, _PESQ_RATE) if sample_rate != _PESQ_RATE else x for x in (clean, other)
    )
    if not (clean.any() and other.any()):
        return np.nan
    try:
        return float(library.pesq(_PESQ_RATE, clean, other, "wb"))
    except (library.PesqError, ValueError):
        return np.nan
