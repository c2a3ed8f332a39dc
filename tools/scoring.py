"""Scores of a bundle's own C on a folder of pairs, for measure_quality.py and for the tests."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr

from edgekit.audio.blocks import aligned
from edgekit.audio.files import from_pcm16, to_pcm16
from edgekit.bundle.folder import Bundle
from edgekit.material.noise import rms
from edgekit.runners.host import HostContext, HostRunner, HostStream
from edgekit.verify.conditions import Segment, pair_files, read_pair
from edgekit.verify.metrics import SPEECH_FRAME_SECONDS, frame_energies, measures, speech_frames

Scores = dict[str, float]


@dataclass(frozen=True)
class SceneResult:
    """Quiet speech in a scene. The gains are of PESQ over that speech unprocessed, in the scene and without it."""

    speech_kept: float
    gain: float
    gain_alone: float


class Scorer:
    """Scores one bundle. "Clips" resets for each recording; "stream" joins them and scores each in place."""

    def __init__(self, bundle: Bundle, pairs: Path) -> None:
        assert bundle.manifest.audio
        self.audio, self.runner = bundle.manifest.audio, HostRunner(bundle.c_sources)
        files = pair_files([pairs / "noisy"], [pairs / "clean"])
        self.segments = [part for noisy, clean in files for part in read_pair(noisy, clean, self.audio.sample_rate)]

    def play(self, pieces: Iterable[np.ndarray], pcm: bool = True) -> list[np.ndarray]:
        context = HostContext(self.runner)
        return list(aligned(context.process_pcm if pcm else context.process, pieces, self.audio.hop, self.audio.delay))

    def scores(self, segments: Sequence[Segment], outputs: Sequence[np.ndarray], *names: str) -> Scores:
        """The means of the named measures, or of all."""
        pairs = [(s.clean, out) for s, out in zip(segments, outputs, strict=True) if s.clean is not None]
        return {
            name: float(np.nanmean([measure(clean, out) for clean, out in pairs]))
            for name, measure in measures(self.audio.sample_rate).items()
            if name in names or not names
        }

    def pesq(self, outputs: Sequence[np.ndarray]) -> float:
        return self.scores(self.segments, outputs, "PESQ")["PESQ"]

    def inputs(self, db: float = 0) -> list[np.ndarray]:
        return [segment.scaled(db).noisy for segment in self.segments]

    def unprocessed(self, db: float = 0) -> float:
        return self.pesq(self.inputs(db))

    def clips(self) -> float:
        return self.pesq([self.play([samples])[0] for samples in self.inputs()])

    def stream(self, db: float = 0, before: Sequence[np.ndarray] = (), pcm: bool = True) -> float:
        return self.pesq(self.play([*before, *self.inputs(db)], pcm)[len(before) :])

    def stream_scores(self) -> Scores:
        return self.scores(self.segments, self.play(self.inputs()))

    def scores_at(self, rate: int) -> Scores:
        """The stream through the stream interface at this rate, in blocks of 10 ms. soxr converts on both sides."""
        own, inputs = self.audio.sample_rate, self.inputs()
        stream = HostStream(self.runner, rate, rate // 100)
        samples = soxr.resample(np.pad(np.concatenate(inputs), (0, own // 100)), own, rate)
        (enhanced,) = aligned(stream.process_pcm, [samples], stream.block, stream.delay)
        outputs = np.split(soxr.resample(enhanced, rate, own), np.cumsum([len(each) for each in inputs]))
        return self.scores(self.segments, outputs[:-1])

    def speech_flags(self) -> np.ndarray:
        """For each sample of the stream, whether the hop in which it came out had a speech probability above 0.5."""
        context, hop = HostContext(self.runner), self.audio.hop

        def flags(samples: np.ndarray) -> np.ndarray:
            found = np.zeros(len(samples), np.float32)
            for at in range(0, len(samples), hop):
                context.process_pcm(samples[at : at + hop])
                found[at : at + hop] = context.speech_probability() > 0.5
            return found

        return np.concatenate(list(aligned(flags, self.inputs(), hop, self.audio.delay))) > 0

    def flag_accuracy(self, flags: np.ndarray, within_db: float = 20) -> float:
        """The share of frames in whose middle `speech_flags` agrees with the clean signal's energy."""
        rate, start, agreements = self.audio.sample_rate, 0, []
        size = round(SPEECH_FRAME_SECONDS * rate)
        for segment in self.segments:
            assert segment.clean is not None
            truth = speech_frames(frame_energies(segment.clean, rate), within_db)
            agreements.append(flags[start + size // 2 :: size][: len(truth)] == truth)
            start += len(segment.noisy)
        return float(np.concatenate(agreements).mean())

    def clean_input(self) -> float:
        """PESQ when the clean files are the input, as one stream."""
        return self.pesq(self.play(segment.clean for segment in self.segments if segment.clean is not None))

    def disturbances(self) -> dict[str, np.ndarray]:
        rate = self.audio.sample_rate
        square_wave = np.where(np.arange(5 * rate) * 880 // rate % 2, -1, 1).astype(np.float32)
        return {
            "two minutes of digital silence": np.zeros(120 * rate, np.float32),
            "a full-scale click": np.pad(np.ones(rate // 1000, np.float32), rate // 10),
            "five seconds of full-scale square wave": square_wave,
        }

    def scenes(self) -> dict[str, SceneResult]:
        """Four things that a real microphone brings, each around quiet speech."""
        rate = self.audio.sample_rate
        turns = [segment.scaled(-20 * (index % 2)) for index, segment in enumerate(self.segments)]
        turns_heard = self.play(segment.noisy for segment in turns)[1::2]

        quiet = self._at_level(-45)
        time = np.arange(rate // 2) / rate
        slam = (np.random.default_rng(0).uniform(-1, 1, len(time)) * np.exp(-time / 0.06)).astype(np.float32)
        slams_heard = self.play(piece for segment in quiet for piece in (slam, segment.noisy))[1::2]

        under_hum, under_offset = self._at_level(-48), self._at_level(-52)
        samples = np.arange(sum(len(segment.noisy) for segment in under_hum))
        hum = np.sqrt(2) * 10 ** ((-48 + 15) / 20) * np.sin(2 * np.pi * 50 / rate * samples)
        return {
            "A second talker 20 dB below the first": self._scene(turns[1::2], turns_heard),
            "A bang before each sentence, at -45 dBFS": self._scene(quiet, slams_heard),
            "50 Hz hum 15 dB above speech at -48 dBFS": self._scene(under_hum, self._play_with(under_hum, hum)),
            "A DC offset of 0.03, at -52 dBFS": self._scene(
                under_offset, self._play_with(under_offset, np.full(len(samples), 0.03))
            ),
        }

    def _at_level(self, dbfs: float) -> list[Segment]:
        level = 20 * np.log10(rms(np.concatenate(self.inputs())))
        return [segment.scaled(dbfs - level) for segment in self.segments]

    def _play_with(self, segments: Sequence[Segment], added: np.ndarray) -> list[np.ndarray]:
        joined = from_pcm16(to_pcm16(np.concatenate([segment.noisy for segment in segments]) + added))
        return self.play(np.split(joined, np.cumsum([len(segment.noisy) for segment in segments])[:-1]))

    def _scene(self, segments: Sequence[Segment], heard: Sequence[np.ndarray]) -> SceneResult:
        inputs = [segment.noisy for segment in segments]
        before, alone = (self.scores(segments, outputs, "PESQ")["PESQ"] for outputs in (inputs, self.play(inputs)))
        found = self.scores(segments, heard, "PESQ", "Speech cut")
        return SceneResult(1 - found["Speech cut"], found["PESQ"] - before, alone - before)
