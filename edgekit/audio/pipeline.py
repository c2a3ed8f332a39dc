"""Everything around an enhancer's network, as a record that a bundle stores, and as a stream in NumPy.

    STFT -> removal of offset and hum -> level tracker -> front end -> network -> back end -> inverse STFT

The record holds every number, so a stored bundle's float reference does not depend on today's defaults.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, model_validator

from edgekit.audio.ends import Tensors
from edgekit.audio.ends.complex_mask import ComplexMask
from edgekit.audio.ends.deep_filter import DeepFilter
from edgekit.audio.ends.levels import RelativeLevels
from edgekit.audio.hum import HumRemover, HumTuning
from edgekit.audio.level import LevelTracker, Tuning
from edgekit.audio.offset import OffsetRemover, OffsetTuning
from edgekit.audio.stft import Framing, Stft

AnyEnds = Annotated[ComplexMask | RelativeLevels | DeepFilter, Field(discriminator="version")]
Features = dict[str, np.ndarray]


class StftRecord(BaseModel):
    """The window has `window_size` samples, centred in `n_fft`. The middle `span` samples of a frame are buffered.

    "hann" is periodic. "vorbis" is scaled by 2 * hop / window_size², as DeepFilterNet's is.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    sample_rate: int = Field(ge=1000, le=768000)
    hop: PositiveInt
    n_fft: int = Field(le=1 << 16)
    window: Literal["hann", "vorbis"]
    window_size: int
    span: int

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        if not self.hop <= self.window_size <= self.span <= self.n_fft:
            raise ValueError("hop, window_size, span and n_fft must rise in that order")
        return self

    def framing(self) -> Framing:
        size, spare = self.window_size, self.n_fft - self.window_size
        if self.window == "hann":
            window = np.hanning(size + 1)[:-1]
        else:
            window = np.sin(np.pi / 2 * np.sin(np.pi * (np.arange(size) + 0.5) / size) ** 2) * 2 * self.hop / size**2
        return Framing(self.sample_rate, self.hop, np.pad(window, (spare // 2, spare - spare // 2)), self.span)


class Pipeline(BaseModel):
    """`offset`, `hum` and `tracker` are None where those stages are off."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    stft: StftRecord
    offset: OffsetTuning | None
    hum: HumTuning | None
    tracker: Tuning | None
    ends: AnyEnds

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
    """Everything before the network, for one stream."""

    def __init__(self, pipeline: Pipeline) -> None:
        framing = pipeline.framing
        self.stft, self.ends = Stft(framing), pipeline.ends.start(framing.bins)
        self._offset = OffsetRemover(framing, pipeline.offset) if pipeline.offset else None
        self._hum = HumRemover(framing, pipeline.hum) if pipeline.hum else None
        self._tracker = LevelTracker(framing, pipeline.tracker) if pipeline.tracker else None

    def of_spectra(self, spectra: np.ndarray) -> tuple[np.ndarray, Features]:
        """The spectra that the back end works on, and the network's signal inputs."""
        if self._offset:
            spectra = self._offset.remove(spectra)
        if self._hum:
            spectra = self._hum.remove(spectra)
        # The tracker's gain scales only what the network sees.
        seen = spectra * self._tracker.gains(spectra)[:, None] if self._tracker else spectra
        return spectra, self.ends.front(seen)

    def of_samples(self, samples: np.ndarray) -> tuple[np.ndarray, Features]:
        """The same for a whole number of hops."""
        return self.of_spectra(self.stft.analyze(samples))


class AudioStream:
    """One stream, audio in and audio out. `network` takes and gives real values, and carries its own states."""

    def __init__(self, pipeline: Pipeline, network: Callable[[Features], Tensors]) -> None:
        self._analysis, self._network = Analysis(pipeline), network

    def process(self, samples: np.ndarray) -> np.ndarray:
        """A whole number of hops."""
        spectra, inputs = self._analysis.of_samples(samples)
        return self._analysis.stft.synthesize(self._analysis.ends.back(spectra, self._network(inputs)))
