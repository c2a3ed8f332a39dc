"""What export, bundle and verify know of a model family: a front end, a network and a back end."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Protocol

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from edgekit.audio.level import LevelTracker, Tuning
from edgekit.audio.offset import OffsetRemover, OffsetTuning
from edgekit.audio.stft import Framing
from edgekit.errors import InputError

if TYPE_CHECKING:
    import keras

Tensors = Mapping[str, np.ndarray]


class Settings(BaseModel):
    """What edgekit adds to a published model. The defaults add nothing."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    remove_offset: bool = False
    level_tracker: bool = False
    state_decay_s: float | None = Field(default=None, gt=0, allow_inf_nan=False)


class Ends(Protocol):
    """The float stages around the network, for one stream. They carry their state from call to call."""

    def front(self, spectra: np.ndarray) -> dict[str, np.ndarray]:
        """Complex (frames, bins) to the network's signal inputs, each float32 (frames, *tensor shape)."""

    def back(self, spectra: np.ndarray, outputs: Tensors) -> np.ndarray:
        """Those frames without the level tracker's gain, and the signal outputs, to spectra `lookahead` frames late."""


@dataclass(frozen=True)
class CEnds:
    """The same stages in C: a header under templates/, and what the bundle defines before it includes it."""

    header: str
    state_floats: int
    defines: Mapping[str, int | float]
    tables: Tensors = field(default_factory=dict)


class Family(ABC):
    """One architecture with its params. Keras is imported only by the methods that return a model."""

    params: BaseModel
    level_tuning: ClassVar[Tuning] = Tuning()

    @property
    def lookahead(self) -> int:
        """Frames by which the back end's output lags its input."""
        return 0

    @property
    @abstractmethod
    def framing(self) -> Framing: ...

    @property
    def delay(self) -> int:
        """Samples by which the output lags the input."""
        return self.framing.n_fft - self.framing.hop + self.lookahead * self.framing.hop

    @abstractmethod
    def with_config(self, config: Path) -> "Family":
        """The family with the params of upstream's configuration file."""

    @abstractmethod
    def read_weights(self, path: Path, config: Path | None) -> tuple["Family", Tensors]:
        """Every tensor of a weight file, checked, and the family with whatever params the file itself decides."""

    def default_settings(self, tensors: Tensors) -> Settings:
        """What is on unless the user asks for the model as published."""
        return Settings(remove_offset=True, level_tracker=True)

    def tracker(self, settings: Settings) -> LevelTracker | None:
        """A new stream's level tracker, if it is on."""
        return LevelTracker(self.framing, self.level_tuning) if settings.level_tracker else None

    def follows_level(self, settings: Settings) -> bool:
        """Whether quiet and loud input sound like input at a normal level."""
        return settings.level_tracker

    def offset_remover(self, settings: Settings) -> OffsetRemover | None:
        """A new stream's remover of DC, if it is on."""
        return OffsetRemover(self.framing, OffsetTuning()) if settings.remove_offset else None

    @abstractmethod
    def model(self, batch_size: int | None, state_decay_s: float | None) -> "keras.Model":
        """The Keras model that `build` gives, without its weights."""

    @abstractmethod
    def network(self, tensors: Tensors, settings: Settings) -> "keras.Model":
        """The part that is quantized: batch 1, with dicts of named inputs and outputs."""

    def whole_graph(self, tensors: Tensors, settings: Settings) -> "keras.Model":
        """The spectrum-to-spectrum model in the same form, where the family has one."""
        raise InputError("This model has no spectrum-to-spectrum graph. Export it without --whole-graph.")

    @abstractmethod
    def ends(self) -> Ends: ...

    @abstractmethod
    def c_ends(self) -> CEnds: ...
