"""The audio pipeline around an enhancer's network, as a record that a bundle stores and as a stream in NumPy.

    STFT -> removal of offset and hum -> level tracker -> front end -> network -> back end -> inverse STFT

A pipeline knows no model family. Any network that has the ports of its ends can run inside it.
The record holds every constant, so a stored bundle's float reference does not depend on today's defaults.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from edgekit.audio.ends.complex_mask import ComplexMask
from edgekit.audio.ends.deep_filter import DeepFilter
from edgekit.audio.ends.levels import RelativeLevels
from edgekit.audio.ends.spectrum import WholeSpectrum
from edgekit.audio.hum import HumRemover, HumTuning
from edgekit.audio.level import LevelTracker, Tuning
from edgekit.audio.offset import OffsetRemover, OffsetTuning
from edgekit.audio.stft import Framing, Stft, StftRecord

AnyEnds = Annotated[ComplexMask | RelativeLevels | DeepFilter | WholeSpectrum, Field(discriminator="version")]
Features = dict[str, np.ndarray]
"""The network's inputs by name, without its states."""


class Pipeline(BaseModel):
    """`offset`, `hum` and `tracker` are None where those stages are off."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    stft: StftRecord
    offset: OffsetTuning | None
    hum: HumTuning | None
    tracker: Tuning | None
    ends: AnyEnds

    @classmethod
    def of(cls, stft: StftRecord, ends: AnyEnds, *, remove_offset: bool = False, tracker: Tuning | None = None) -> Self:
        """A new pipeline. Hum removal comes with the level tracker, which would otherwise amplify the hum."""
        offset = OffsetTuning() if remove_offset else None
        hum = HumTuning() if tracker else None
        return cls(stft=stft, offset=offset, hum=hum, tracker=tracker, ends=ends)

    @cached_property
    def framing(self) -> Framing:
        return self.stft.framing()

    @property
    def delay(self) -> int:
        """Samples by which the output lags the input."""
        return self.framing.delay + self.ends.lookahead * self.stft.hop

    @property
    def follows_level(self) -> bool:
        """Whether quiet and loud input sound like input at a normal level."""
        return bool(self.tracker) or isinstance(self.ends, RelativeLevels)

    def features(self, samples: np.ndarray) -> Features:
        """The network's signal inputs for one whole stream."""
        return Analysis(self).of_spectra(self.framing.analyze(samples))[1]


class Analysis:
    """Runs every stage before the network, for one stream."""

    def __init__(self, pipeline: Pipeline) -> None:
        framing = pipeline.framing
        self.stft = Stft(framing)
        self.ends = pipeline.ends.start(framing.bins)
        self._offset = OffsetRemover(framing, pipeline.offset) if pipeline.offset else None
        self._hum = HumRemover(framing, pipeline.hum) if pipeline.hum else None
        self._tracker = LevelTracker(framing, pipeline.tracker) if pipeline.tracker else None

    def of_spectra(self, spectra: np.ndarray) -> tuple[np.ndarray, Features]:
        """Gives the spectra without offset and hum, which the back end works on, and the network's inputs."""
        if self._offset:
            spectra = self._offset.remove(spectra)
        if self._hum:
            spectra = self._hum.remove(spectra)
        # The tracker's gain scales only what the network sees.
        scaled = spectra * self._tracker.gains(spectra)[:, None] if self._tracker else spectra
        return spectra, self.ends.front(scaled)

    def of_samples(self, samples: np.ndarray) -> tuple[np.ndarray, Features]:
        """Does the same for samples, which must be a whole number of hops."""
        return self.of_spectra(self.stft.analyze(samples))


class AudioStream:
    """One stream, audio in and audio out. `network` takes and gives real values, and carries its own states."""

    def __init__(self, pipeline: Pipeline, network: Callable[[Features], Mapping[str, np.ndarray]]) -> None:
        self._analysis = Analysis(pipeline)
        self._network = network

    def process(self, samples: np.ndarray) -> np.ndarray:
        """Enhances a whole number of hops."""
        spectra, inputs = self._analysis.of_samples(samples)
        enhanced = self._analysis.ends.back(spectra, self._network(inputs))
        return self._analysis.stft.synthesize(enhanced)
