"""Decodes any recording with FFmpeg, through PyAV. It gives every second, or says where the recording is damaged."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import av
import av.logging
import numpy as np
import soxr

from edgekit.audio.containers import WatchedFile
from edgekit.audio.files import LOUDEST
from edgekit.audio.raw import RAW_SUFFIXES, SAMPLE_RATES, RawPcm
from edgekit.errors import InputError

BLOCK = 1 << 14
_LENGTH_SLACK_SECONDS = 0.1
_TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICS")
_DEPTHS = {"s32": "PCM_32", "flt": "FLOAT", "dbl": "DOUBLE"}


@contextlib.contextmanager
def _logged(file: WatchedFile) -> Iterator[list[tuple[int, str, str]]]:
    """Wraps a call into FFmpeg, and collects its log as (level, source, text). Some damage shows only there."""
    av.logging.set_level(av.logging.WARNING)
    av.logging.set_skip_repeated(False)
    try:
        with av.logging.Capture() as lines:
            yield lines
    finally:
        av.logging.set_level(None)
        file.check_interrupted()


def checked(samples: np.ndarray, subject: str) -> np.ndarray:
    if not (np.abs(samples) <= LOUDEST).all():
        raise InputError(
            f"{subject} holds samples that are NaN, infinite or over {LOUDEST:g} times full scale. "
            "Repair it, or scale it to lie within ±1."
        )
    return samples


class Recording:
    """One pass over a recording. `stated_seconds` is the header's length, or None if it states none."""

    def __init__(self, file: WatchedFile, container: Any, name: str, length_is_guessed: bool) -> None:
        tracks = [track for track in container.streams.audio if track.codec_context]
        if not tracks or not tracks[0].codec_context.layout.nb_channels:
            raise InputError(f"{name} holds no audio. Give a recording, such as a WAV, FLAC, MP3 or M4A file.")
        if len(tracks) > 1:
            raise InputError(f"{name} has {len(tracks)} audio tracks. Save the one that you mean as a file of its own.")
        self.name, self._file, self._container, self._track = name, file, container, tracks[0]
        decoder = self._track.codec_context
        decoder.options = {"err_detect": "crccheck"}
        decoder.thread_count = 1
        self.sample_rate: int = decoder.sample_rate
        self.channels: int = decoder.layout.nb_channels
        if self.sample_rate not in SAMPLE_RATES:
            raise InputError(f"{name} has a rate of {self.sample_rate} Hz. Resample it to between 1 and 768 kHz.")
        self.depth = _depth(decoder)
        self.is_pcm16: bool = decoder.format.packed.name == "s16"
        length = self._track.duration and float(self._track.duration * self._track.time_base)
        self.likely_seconds: float | None = length or (container.duration and container.duration / av.time_base)
        self.stated_seconds: float | None = None if length_is_guessed else length
        self._frames_read = 0

    def blocks(self) -> Iterator[np.ndarray]:
        """The samples as float32 (frames, channels) blocks."""
        pieces, given = [], 0
        for frame in self._frames():
            if (frame.sample_rate, frame.layout.nb_channels) != (self.sample_rate, self.channels):
                raise self._damaged("its rate or its channels change there", "Save each part as a file of its own.")
            pieces.append(_samples(frame))
            self._frames_read += frame.samples
            if self._frames_read - given >= BLOCK:
                yield checked(np.concatenate(pieces), self.name)
                pieces, given = [], self._frames_read
        if pieces:
            yield checked(np.concatenate(pieces), self.name)

    def _frames(self) -> Iterator[av.AudioFrame]:
        packets, decoded_bytes, reached_seconds = self._container.demux(self._track), 0, 0.0
        while True:
            packet, frames = self._decode_next(packets)
            if packet is None:
                break
            decoded_bytes = max(decoded_bytes, (packet.pos or 0) + packet.size)
            for frame in frames:
                reached_seconds = max(reached_seconds, (frame.time or 0) + frame.samples / self.sample_rate)
                yield frame
        reached_seconds = max(reached_seconds, self._frames_read / self.sample_rate)
        if self.stated_seconds and reached_seconds < self.stated_seconds - _LENGTH_SLACK_SECONDS:
            raise self._damaged(f"it is truncated, and should last {self.stated_seconds:.1f} s")
        if fault := self._file.fault(decoded_bytes):
            raise self._damaged(fault)

    def _decode_next(self, packets: Iterator[Any]) -> tuple[Any, list[av.AudioFrame]]:
        packet = None
        frames: list[av.AudioFrame] = []
        with _logged(self._file) as lines:
            try:
                packet = next(packets, None)
                frames = [] if packet is None else packet.decode()
            except (av.FFmpegError, OSError) as error:
                if packet is None or not self._is_filler(bytes(packet)):
                    raise self._damaged(str(error.strerror)) from None
        for level, source, text in lines:
            if level <= av.logging.ERROR and source == self._container.format.name:
                raise self._damaged(text.strip())
        return packet, frames

    def _is_filler(self, packet: bytes) -> bool:
        """Whether a packet is no audio, but a tag between joined MP3 files or the zeros after the last one."""
        return self._container.format.name == "mp3" and (packet.startswith(_TAGS) or not any(packet))

    def _damaged(self, cause: str, remedy: str = "Copy it again, or save it anew with an audio editor.") -> InputError:
        seconds = self._frames_read / self.sample_rate
        return InputError(f"{self.name} is damaged at {seconds:.1f} s: {cause.rstrip('.!')}. {remedy}")


def _depth(decoder: Any) -> str:
    """libsndfile's name for the depth that holds these samples. It is 16 bits for a lossy codec."""
    depth = _DEPTHS.get(decoder.format.packed.name, "PCM_16")
    if decoder.name.startswith(("pcm_s32", "pcm_f")):
        return depth
    return "PCM_24" if depth == "PCM_32" else "PCM_16"


def _samples(frame: av.AudioFrame) -> np.ndarray:
    stored = frame.to_ndarray()
    stored = stored.T if frame.format.is_planar else stored.reshape(frame.samples, -1)
    if stored.dtype.kind == "f":
        return stored.astype(np.float32)
    full_scale = np.float32(1 << (8 * stored.itemsize - 1))
    return stored.astype(np.float32) / full_scale - np.float32(stored.dtype.kind == "u")


@contextlib.contextmanager
def open_audio(source: Path | BinaryIO, raw: RawPcm | None = None) -> Iterator[Recording]:
    """`source` is a path, or an open binary file such as standard input."""
    name = str(source) if isinstance(source, Path) else "The input"
    if isinstance(source, Path) and source.suffix.lower() in RAW_SUFFIXES and not raw:
        raise InputError(
            f"{name} is named as raw PCM, which does not say its rate. "
            "Give `edgekit enhance` its --rate and --format, or save it as a WAV file."
        )
    # With no protocol allowed, a playlist cannot make FFmpeg open another file or an address.
    options = {"protocol_whitelist": "none"}
    if raw:
        options |= {"sample_rate": str(raw.sample_rate), "ch_layout": f"{raw.channels} channels"}
    with contextlib.ExitStack() as stack:
        try:
            file = WatchedFile(stack.enter_context(source.open("rb")) if isinstance(source, Path) else source)
            with _logged(file) as lines:
                container = av.open(file, "r", format=raw.format if raw else None, container_options=options)
            stack.enter_context(container)
        except av.FFmpegError as error:
            raise InputError(
                f"{name} is empty, damaged or not audio ({error.strerror}). "
                "Give a whole recording, such as a WAV, FLAC, MP3 or M4A file."
            ) from None
        except OSError as error:
            raise InputError(f"Cannot read {name}: {error.strerror}. Give the path of an audio file.") from None
        yield Recording(file, container, name, any(text.startswith("Estimating duration") for _, _, text in lines))


def duration(path: Path, most_seconds: float) -> float:
    """Measures the length in seconds by decoding, since headers can be wrong. It stops after `most_seconds`."""
    with open_audio(path) as recording:
        if (recording.stated_seconds or 0) > most_seconds:
            return recording.stated_seconds or 0
        seconds = 0.0
        for block in recording.blocks():
            seconds += len(block) / recording.sample_rate
            if seconds > most_seconds:
                break
        return seconds


def read_mono(path: Path, sample_rate: int, max_seconds: float = np.inf) -> np.ndarray:
    """The mean of the channels at this rate, from the start and up to `max_seconds`."""
    with open_audio(path) as recording:
        pieces, frames, most = [np.zeros(0, np.float32)], 0, max_seconds * recording.sample_rate
        for block in recording.blocks():
            pieces.append(block.mean(axis=1))
            frames += len(block)
            if frames >= most:
                break
        return soxr.resample(np.concatenate(pieces)[: int(min(frames, most))], recording.sample_rate, sample_rate)
