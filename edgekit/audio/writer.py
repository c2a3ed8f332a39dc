"""Writes blocks of samples to a file, which appears only when it is whole, or to a pipe as they come."""

import io
import os
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile

from edgekit.audio.files import to_pcm16
from edgekit.audio.raw import RAW_SUFFIXES, RawPcm
from edgekit.common.atomic import replacing
from edgekit.errors import InputError

_FORMATS = {"AIF": "AIFF", "AIFC": "AIFF", "WAVE": "WAV", "OGA": "OGG"}
_BYTES = {"PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}
_WAV_LIMIT_BYTES = 0xFFFF0000
_UNKNOWN_SIZE = 0xFFFFFFFF


@dataclass(frozen=True)
class Encoding:
    """A container, a depth and a byte order by libsndfile's names, with the rate and the channels."""

    container: str
    depth: str
    sample_rate: int
    channels: int
    endian: str = "FILE"

    def stored(self, block: np.ndarray) -> np.ndarray:
        return to_pcm16(block) if self.depth == "PCM_16" else block


def container_of(path: Path) -> str | None:
    """The container that a file's name asks for, if it can be written."""
    if path.suffix.lower() in RAW_SUFFIXES:
        return "RAW"
    suffix = path.suffix[1:].upper()
    container = _FORMATS.get(suffix, suffix)
    return container if container in soundfile.available_formats() else None


def choose_encoding(
    destination: Path | BinaryIO, depth: str, sample_rate: int, channels: int, seconds: float, raw: RawPcm | None
) -> Encoding:
    """The source's depth is kept where the container has it. A pipe gets raw PCM for raw PCM, and otherwise WAV."""
    container = container_of(destination) if isinstance(destination, Path) else "RAW" if raw else "WAV"
    if not container:
        raise InputError(
            f"The name {destination} gives no audio format that can be written. "
            "End it in .wav, .flac, .ogg, .mp3, .aiff or .raw."
        )
    if container == "RAW":
        depth = "PCM_U8" if raw and raw.format == "u8" else depth
        return Encoding("RAW", depth, sample_rate, channels, "BIG" if raw and raw.format.endswith("be") else "LITTLE")
    # The length may be a guess, so there is room for twice as much.
    is_long = 2 * seconds * sample_rate * channels * _BYTES[depth] > _WAV_LIMIT_BYTES
    if container == "WAV" and is_long and isinstance(destination, Path):
        container = "RF64"
    depths = (each for each in (depth, "PCM_24") if soundfile.check_format(container, each))
    return Encoding(container, next(depths, soundfile.default_subtype(container)), sample_rate, channels)


def write_audio(destination: Path | BinaryIO, encoding: Encoding, blocks: Iterable[np.ndarray]) -> None:
    name = destination if isinstance(destination, Path) else "the output"
    try:
        if isinstance(destination, Path):
            with replacing(destination) as new:
                _write_file(new, encoding, blocks, destination)
        else:
            _write_pipe(destination, encoding, blocks)
    except OSError as error:
        raise InputError(f"Cannot write {name}: {error.strerror}. Make room, or choose another place.") from None
    except soundfile.LibsndfileError as error:
        raise InputError(f"Cannot write {name}: {error.error_string.rstrip('.')}. Give a .wav file.") from None


class _CheckedFile(io.FileIO):
    """A file that remembers a failed write. libsndfile drops the cause, and for some formats the failure too."""

    failure: OSError | None = None

    def write(self, data: bytes) -> int:  # type: ignore[override]
        left = memoryview(data)
        try:
            while left:
                left = left[os.write(self.fileno(), left) :]
        except OSError as error:
            self.failure = error
        return len(data)

    def check(self) -> None:
        if self.failure:
            raise self.failure


def _write_file(path: Path, encoding: Encoding, blocks: Iterable[np.ndarray], destination: Path) -> None:
    frames = 0
    settings = (encoding.sample_rate, encoding.channels, encoding.depth, encoding.endian, encoding.container)
    with _CheckedFile(path, "w+") as file:
        with soundfile.SoundFile(file, "w", *settings) as sound:
            for block in blocks:
                sound.write(encoding.stored(block))
                frames += len(block)
                file.check()
                if encoding.container in ("WAV", "AIFF") and file.tell() > _WAV_LIMIT_BYTES:
                    raise InputError(f"{destination} would pass the 4 GB that its format holds. Give a .w64 file.")
        file.check()
    if not frames and encoding.container in ("FLAC", "MP3"):
        raise InputError(f"The input has no samples, and {destination} cannot be written without. Give a .wav file.")


def _write_pipe(pipe: BinaryIO, encoding: Encoding, blocks: Iterable[np.ndarray]) -> None:
    if encoding.container == "WAV":
        pipe.write(_streaming_wav_header(encoding))
    endian = "BIG" if encoding.endian == "BIG" else "LITTLE"
    for block in blocks:
        encoded = io.BytesIO()
        soundfile.write(encoded, encoding.stored(block), encoding.sample_rate, encoding.depth, endian, "RAW")
        pipe.write(encoded.getvalue())
        pipe.flush()
    pipe.flush()


def _streaming_wav_header(encoding: Encoding) -> bytes:
    """A WAV header for a pipe, which libsndfile cannot write. The largest possible size means an unknown length."""
    sample_bytes, rate, channels = _BYTES[encoding.depth], encoding.sample_rate, encoding.channels
    kind = 1 if encoding.depth.startswith("PCM") else 3
    layout = struct.pack(
        "<HHIIHH", kind, channels, rate, rate * channels * sample_bytes, channels * sample_bytes, 8 * sample_bytes
    )
    return struct.pack("<4sI4s4sI16s4sI", b"RIFF", _UNKNOWN_SIZE, b"WAVE", b"fmt ", 16, layout, b"data", _UNKNOWN_SIZE)
