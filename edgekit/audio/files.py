"""Finding audio files, and converting samples to and from 16 bits."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from edgekit.errors import InputError

SUFFIXES = {
    *(".wav", ".wave", ".w64", ".rf64", ".aif", ".aiff", ".aifc", ".au", ".caf", ".flac", ".wv"),
    *(".ogg", ".oga", ".opus", ".mp3", ".m4a", ".aac", ".amr", ".wma", ".mka"),
    *(".webm", ".mp4", ".mov", ".3gp", ".mkv"),
}
LOUDEST = 16.0
"""The largest sample that a bundle's float calls take for sound, in units of full scale."""
Paths = str | Path | Iterable[str | Path]


def as_paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | Path) else list(map(Path, paths))


def find_audio(paths: Iterable[Path], suffixes: set[str] = SUFFIXES) -> list[Path]:
    """Each file as it is given, and for each folder the audio files under it in name order, hidden ones left out."""
    found = []
    for path in paths:
        if not path.is_dir():
            found.append(path)
            continue
        inside = [
            file
            for file in sorted(path.rglob("*"))
            if file.suffix.lower() in suffixes
            and file.is_file()
            and not any(part.startswith(".") for part in file.relative_to(path).parts)
        ]
        if not inside:
            raise InputError(f"{path} holds no audio files. Give a folder with files such as WAV, FLAC, MP3 or M4A.")
        found += inside
    return found


def to_pcm16(samples: np.ndarray) -> np.ndarray:
    return np.rint(samples * 32768).clip(-32768, 32767).astype(np.int16)


def from_pcm16(samples: np.ndarray) -> np.ndarray:
    return samples.astype(np.float32) / 32768
