"""Endless streams of scenes through the model's own front end, cut into segments for the trainer."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edgekit.audio.pipeline import Analysis, Pipeline
from edgekit.material.scenes import Mixer, Sources

SEGMENT_SECONDS = 1.0
"""Gradients stop between segments, and the states go on."""
_SCENE_SECONDS = 8.0


class Batch(NamedTuple):
    """One segment of each stream. The samples are delayed as the model's output is."""

    features: np.ndarray  # (frames, streams, bins, 2)
    spectra: np.ndarray  # (streams, frames, bins), complex; what the mask applies to
    clean: np.ndarray  # (streams, samples)
    level: np.ndarray  # (streams, samples)
    goes_on: np.ndarray  # (streams,); false where the states start from zero


@dataclass
class _Stream:
    restart_chance: float
    analysis: Analysis
    segments: list[tuple[np.ndarray, ...]]


class Batches:
    """Some streams start afresh with every scene, as after a reset. Others run on through many minutes of scenes."""

    def __init__(self, pipeline: Pipeline, sources: Sources, streams: int, seed: list[int], as_recorded: float) -> None:
        self._pipeline, self.streams = pipeline, streams
        self._rng = np.random.default_rng(seed)
        self._mixer = Mixer(sources, _SCENE_SECONDS, self._rng, as_recorded)
        self.frames = round(SEGMENT_SECONDS * pipeline.framing.sample_rate / pipeline.framing.hop)
        self._streams = [_Stream(chance, Analysis(pipeline), []) for chance in np.geomspace(1, 0.02, streams)]
        for index, stream in enumerate(self._streams):
            # The first scenes are cut to different lengths, so that the streams do not all change scene at once.
            self._refill(stream)
            del stream.segments[1 + index % len(stream.segments) :]

    def next(self) -> Batch:
        restarted = [not stream.segments and self._refill(stream) for stream in self._streams]
        features, spectra, clean, level = zip(*(stream.segments.pop(0) for stream in self._streams), strict=True)
        return Batch(np.stack(features, 1), np.stack(spectra), np.stack(clean), np.stack(level), ~np.array(restarted))

    def _refill(self, stream: _Stream) -> bool:
        """Give the stream its next scene, and say whether it restarts there."""
        restarts = bool(self._rng.random() < stream.restart_chance)
        if restarts:
            stream.analysis = Analysis(self._pipeline)
        scene, delay = self._mixer.scene(), self._pipeline.delay
        count = len(scene.noisy) // (self.frames * self._pipeline.framing.hop)
        size = count * self.frames * self._pipeline.framing.hop
        spectra, inputs = stream.analysis.of_samples(scene.noisy[:size])
        clean = np.pad(scene.clean, (delay, 0))[:size]
        level = np.pad(scene.level, (delay, 0), "edge")[:size]
        parts = (np.split(whole, count) for whole in (inputs["features_in"][:, 0], spectra, clean, level))
        stream.segments = list(zip(*parts, strict=True))
        return restarts
