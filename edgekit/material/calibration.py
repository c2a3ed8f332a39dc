"""The audio that an enhancer is calibrated on: always the built-in mixtures, and beside them the user's own."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edgekit.audio.files import find_audio
from edgekit.audio.reader import open_audio, read_mono
from edgekit.audio.stft import Framing
from edgekit.errors import InputError
from edgekit.material.frames import load_arrays
from edgekit.material.mixing import mixtures
from edgekit.material.scenes import Mixer, Sources
from edgekit.material.speech import builtin_clips, builtin_speech

_MIXTURES, _MIXTURE_SECONDS = 24, 3.0
_ROOM_SCENES, _ANY_SCENES, _SCENE_SECONDS = 12, 6, 3.0
_LEVELS_DBFS = (-38, -14)
_OWN_SECONDS, _OWN_FILES, _LEAST_SECONDS = 45.0, 30, 0.1
"""The user's audio makes up at most a third of the material, so that no odd recording can spoil the model."""
_SCANNED_SECONDS = 600.0
_SILENT_RMS, _MOST_CLIPPED = 1e-5, 0.05


def builtin_spectra(framing: Framing, seed: int) -> list[np.ndarray]:
    """Steady noises at every SNR, and everyday scenes: rooms, competing sounds, bangs and talkers in turns."""
    rate = framing.sample_rate
    steady = mixtures(
        builtin_speech("calibration", rate), rate, _MIXTURES, _MIXTURE_SECONDS, seed, level_dbfs=_LEVELS_DBFS
    )
    rng = np.random.default_rng(seed)
    mixer = Mixer(Sources(rate, builtin_clips("calibration", rate)), _SCENE_SECONDS, rng)
    rooms = [mixer.speech_in_noise(rng.uniform(-3, 20), rng.uniform(-32, -16), 0.6) for _ in range(_ROOM_SCENES)]
    # Only a few scenes have bangs and extreme levels. More would widen the ranges at the cost of ordinary speech.
    others = [mixer.scene() for _ in range(_ANY_SCENES)]
    samples = [mixture.noisy for mixture in steady] + [scene.noisy for scene in rooms + others]
    return list(map(framing.analyze, samples))


def own_spectra(framing: Framing, paths: Sequence[Path]) -> tuple[list[np.ndarray], list[str]]:
    """Gives complex (frames, bins) excerpts from across the user's files, and the reason for each file left out."""
    files = find_audio(paths)
    for file in files:
        if file.suffix.lower() not in (".npy", ".npz"):
            # Only some of many files are read, but one that is no audio is always reported.
            with open_audio(file):
                pass
    files = [
        files[i] for i in np.unique(np.linspace(0, len(files) - 1, min(len(files), _OWN_FILES)).round()).astype(int)
    ]
    frame_rate = framing.sample_rate / framing.hop
    streams, left_out = [], []
    for file in files:
        spectra, fault = (
            _read_frames(file, framing) if file.suffix.lower() in (".npy", ".npz") else _read(file, framing)
        )
        if fault or len(spectra) < _LEAST_SECONDS * frame_rate:
            left_out.append(f"{file} is {fault or 'too short'}")
            continue
        share = int(_OWN_SECONDS / len(files) * frame_rate)
        count = max(1, int(min(share, len(spectra)) / (_MIXTURE_SECONDS * frame_rate)))
        streams += [_middle(part, share // count) for part in np.array_split(spectra, count)]
    return streams, left_out


def _middle(frames: np.ndarray, most: int) -> np.ndarray:
    start = max(0, (len(frames) - most) // 2)
    return frames[start : start + most].copy()


def _read(file: Path, framing: Framing) -> tuple[np.ndarray, str | None]:
    samples = read_mono(file, framing.sample_rate, _SCANNED_SECONDS)
    fault = None
    if len(samples) and samples.std() < _SILENT_RMS:
        fault = "silent"
    elif len(samples) and np.mean(np.abs(samples) > 0.99) > _MOST_CLIPPED:
        fault = "heavily clipped"
    return framing.analyze(samples), fault


def _read_frames(file: Path, framing: Framing) -> tuple[np.ndarray, str | None]:
    arrays = list(load_arrays(file).values())
    array, bins = arrays[0] if len(arrays) == 1 else np.zeros(0), framing.bins
    frame = tuple(size for size in array.shape[1:] if size != 1)
    if array.dtype.kind == "f" and frame == (bins, 2):
        spectra = np.ascontiguousarray(array, np.float32).view(np.complex64).reshape(-1, bins)
    elif array.dtype.kind == "c" and frame == (bins,):
        spectra = np.asarray(array, np.complex64).reshape(-1, bins)
    else:
        raise InputError(
            f"{file} does not hold spectral frames. Give one array: complex (frames, {bins}), "
            f"or float (frames, {bins}, 2) with the real and imaginary parts last."
        )
    if not np.isfinite(spectra).all():
        raise InputError(f"{file} holds NaN or infinite values. Remove those frames.")
    if np.abs(spectra).max(initial=0) > 4 * np.abs(framing.analysis_window).sum():
        raise InputError(f"{file} is louder than any audio can be. Compute its frames from samples within ±1.")
    return spectra, None if spectra.any() else "silent"
