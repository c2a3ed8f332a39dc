"""What export and training know of a model family: how to read its weights and build its network."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict, Field

from edgekit.audio.pipeline import Pipeline
from edgekit.errors import InputError
from edgekit.importers import Tensors

if TYPE_CHECKING:
    import keras


class Settings(BaseModel):
    """What edgekit adds to a published model. The defaults add nothing."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    remove_offset: bool = False
    level_tracker: bool = False
    state_decay_s: float | None = Field(default=None, gt=0, allow_inf_nan=False)


class Family(ABC):
    """One architecture with its params. Keras is imported only by the methods that return a model."""

    params: BaseModel

    @abstractmethod
    def pipeline(self, settings: Settings) -> Pipeline:
        """The audio pipeline that the network plugs into. The framing and the ends belong to it."""

    @abstractmethod
    def with_config(self, config: Path) -> "Family":
        """The family with the params of upstream's configuration file."""

    @abstractmethod
    def read_weights(self, path: Path, config: Path | None) -> tuple["Family", Tensors]:
        """Every tensor of a weight file, checked, and the family with whatever params the file itself decides."""

    def default_settings(self, tensors: Tensors) -> Settings:
        """What is on unless the user asks for the model as published."""
        return Settings(remove_offset=True, level_tracker=True)

    @abstractmethod
    def model(self, batch_size: int | None, state_decay_s: float | None) -> "keras.Model":
        """The Keras model that `build` gives, without its weights."""

    @abstractmethod
    def network(self, tensors: Tensors, settings: Settings) -> "keras.Model":
        """The part that is quantized: batch 1, with dicts of named inputs and outputs."""

    def whole_graph(self, tensors: Tensors, settings: Settings) -> "keras.Model":
        """The spectrum-to-spectrum model in the same form, where the family has one."""
        raise InputError("This model has no spectrum-to-spectrum graph. Export it without --whole-graph.")
