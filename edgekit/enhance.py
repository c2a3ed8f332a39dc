"""What a bundle makes of audio: its own C, compiled for the host, aligned with the input and of the same length."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soxr

from edgekit.audio.blocks import aligned, fan_out
from edgekit.audio.files import SUFFIXES, find_audio
from edgekit.audio.rates import StreamInterface
from edgekit.audio.raw import RAW_SUFFIXES, RawPcm
from edgekit.audio.reader import BLOCK, checked, open_audio
from edgekit.audio.writer import choose_encoding, container_of, write_audio
from edgekit.bundle.folder import Bundle
from edgekit.common.atomic import check_writable, resolved
from edgekit.errors import InputError
from edgekit.runners.host import HostContext, HostRunner, HostStream

Progress = Callable[[float], None]
"""Gets the share of the work that is done."""


class Enhancer:
    """Enhances any number of recordings with one bundle. Each channel is a stream of its own."""

    def __init__(self, bundle: Bundle | str | Path, attenuation_limit_db: float | None = None) -> None:
        bundle = Bundle.open(bundle).require_whole()
        if not bundle.manifest.audio or not bundle.manifest.pipeline:
            raise InputError(f"{bundle.path} has no audio stages. Name a bundle that was exported from a preset.")
        if attenuation_limit_db is not None and not attenuation_limit_db >= 0:
            raise InputError(f"The attenuation limit is {attenuation_limit_db} dB. Give 0 or more, such as 20.")
        self._audio, self._limit = bundle.manifest.audio, attenuation_limit_db
        self._runner = HostRunner(bundle.c_sources)
        self._rates = [self._audio.sample_rate]
        if bundle.c_sources.has_stream:
            self._rates = [rate.sample_rate for rate in StreamInterface.of(bundle.manifest.pipeline).rates]

    def enhance(self, samples: np.ndarray, sample_rate: int) -> np.ndarray:
        """Float samples whose full scale is 1, as (frames,) or (frames, channels)."""
        samples = np.asarray(samples)
        if samples.dtype.kind != "f" or samples.ndim not in (1, 2) or sample_rate <= 0:
            raise InputError("Give float samples in ±1, as (frames,) or (frames, channels), and a positive rate.")
        columns = checked(samples[:, None] if samples.ndim == 1 else samples, "The array").astype(np.float32)
        pieces = (columns[at : at + BLOCK] for at in range(0, len(columns), BLOCK))
        return np.concatenate([columns[:0], *self._stream(pieces, sample_rate, columns.shape[1])]).reshape(
            samples.shape
        )

    def enhance_file(
        self,
        source: str | Path | BinaryIO,
        destination: str | Path | BinaryIO,
        progress: Progress = lambda share: None,
        raw: RawPcm | None = None,
    ) -> None:
        """Each end is a path or an open pipe. A path's extension gives the format, and it appears only when whole."""
        source, destination = (Path(end) if isinstance(end, str) else end for end in (source, destination))
        with open_audio(source, raw) as recording:
            if isinstance(destination, Path):
                check_writable(destination)
                if isinstance(source, Path) and destination.exists() and destination.samefile(source):
                    raise InputError(f"{destination} is the input itself. Give the output another name.")
            rate, channels, seconds = recording.sample_rate, recording.channels, recording.likely_seconds or 0
            encoding = choose_encoding(destination, recording.depth, rate, channels, seconds, raw)
            # A file in the device's own format goes through the call that the device makes.
            pcm = recording.is_pcm16 and encoding.depth == "PCM_16" and rate in self._rates

            def reported(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
                frames = 0
                for block in blocks:
                    frames += len(block)
                    progress(min(1, frames / rate / seconds) if seconds else 0)
                    yield block

            write_audio(destination, encoding, reported(self._stream(recording.blocks(), rate, channels, pcm)))

    def enhance_folder(
        self,
        source: str | Path,
        destination: str | Path,
        progress: Progress = lambda share: None,
        raw: RawPcm | None = None,
    ) -> list[Path]:
        """Every recording under `source` goes to the same place under `destination`. Gives the files written.

        A recording that is refused does not stop the others, and the error at the end names each one.
        """
        outputs, faults = _folder_outputs(Path(source), Path(destination), raw), []
        for done, (output, file) in enumerate(outputs.items()):
            try:
                output.parent.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise InputError(f"Cannot make {output.parent}: {error.strerror}. Choose another folder.") from None
            try:
                self.enhance_file(file, output, lambda share: progress((done + share) / len(outputs)), raw)  # noqa: B023
            except InputError as error:
                faults.append(str(error))
        if faults:
            written = f"{len(outputs) - len(faults)} of {len(outputs)} recordings were written. These were not:"
            raise InputError("\n  ".join([written, *faults]))
        return list(outputs)

    def _stream(
        self, pieces: Iterable[np.ndarray], rate: int, channels: int, pcm: bool = False
    ) -> Iterator[np.ndarray]:
        """Enhanced (frames, channels) blocks, as many frames in all as came in."""
        device_rate, owed = self._device_rate(rate), 0

        def counted() -> Iterator[np.ndarray]:
            nonlocal owed
            for piece in pieces:
                owed += len(piece)
                yield piece
            if rate != device_rate:
                # Resampling rounds the length, so a little more goes in than must come out.
                yield np.zeros((2 + rate // device_rate * 2, channels), np.float32)

        copies = fan_out(_resampled(counted(), rate, device_rate, channels), channels)
        outputs = [self._channel(_column(copy, channel), device_rate, pcm) for channel, copy in enumerate(copies)]
        joined = (np.stack(columns, axis=1) for columns in zip(*outputs, strict=True))
        for block in _resampled(joined, device_rate, rate, channels):
            block = block[:owed]
            owed -= len(block)
            yield block

    def _device_rate(self, rate: int) -> int:
        """The rate at which the C gets a recording: its own if possible, or else one that keeps its band."""
        if rate in self._rates:
            return rate
        needed = max(rate, self._audio.sample_rate)
        return min((each for each in self._rates if each >= needed), default=max(self._rates))

    def _channel(self, pieces: Iterable[np.ndarray], rate: int, pcm: bool) -> Iterator[np.ndarray]:
        """One stream at a rate that the C takes, enhanced and without the delay."""
        audio = self._audio
        device: HostContext | HostStream
        if rate == audio.sample_rate:
            device = HostContext(self._runner)
            block, delay = audio.hop, audio.delay
        else:
            device = HostStream(self._runner, rate, max(1, audio.hop * rate // audio.sample_rate))
            block, delay = device.block, device.delay
        if self._limit is not None:
            device.set_attenuation_limit(self._limit)
        return aligned(device.process_pcm if pcm else device.process, pieces, block, delay)


def _column(pieces: Iterable[np.ndarray], channel: int) -> Iterator[np.ndarray]:
    return (piece[:, channel] for piece in pieces)


def _resampled(pieces: Iterable[np.ndarray], rate: int, new_rate: int, channels: int) -> Iterator[np.ndarray]:
    if rate == new_rate:
        yield from pieces
        return
    resampler = soxr.ResampleStream(rate, new_rate, channels)
    yield from map(resampler.resample_chunk, pieces)
    yield resampler.resample_chunk(np.zeros((0, channels), np.float32), last=True)


def _folder_outputs(source: Path, destination: Path, raw: RawPcm | None) -> dict[Path, Path]:
    """For each output, its input. A format that cannot be written, such as M4A, becomes WAV."""
    if resolved(destination).is_relative_to(resolved(source)):
        raise InputError(f"{destination} lies in the input folder {source}. Give a folder outside it.")
    files = find_audio([source], RAW_SUFFIXES if raw else SUFFIXES)
    originals = set(map(resolved, files))
    outputs: dict[Path, Path] = {}
    taken: dict[str, Path] = {}
    for file in files:
        output = destination / file.relative_to(source)
        output = output if container_of(output) else output.with_suffix(".wav")
        if resolved(output) in originals:
            raise InputError(f"{output} is one of the inputs. Give another output folder.")
        # Many file systems take two names that differ only in letter case for one.
        if (other := taken.setdefault(str(output).casefold(), file)) != file:
            raise InputError(f"{other} and {file} would both be written to {output}. Rename one of them.")
        outputs[output] = file
    return outputs
