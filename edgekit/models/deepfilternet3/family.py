"""DeepFilterNet3 behind the family interface."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from edgekit.audio.pipeline import Pipeline
from edgekit.errors import InputError
from edgekit.importers import Tensors, assign_weights
from edgekit.importers.limits import read_weight_file
from edgekit.models.deepfilternet3.params import DeepFilterNet3Params, params_from_ini
from edgekit.models.deepfilternet3.pipeline import pipeline_of
from edgekit.models.deepfilternet3.tensors import layer_weights
from edgekit.models.family import Family, Settings

if TYPE_CHECKING:
    import keras


@dataclass(frozen=True)
class DeepFilterNet3(Family):
    params: DeepFilterNet3Params

    def pipeline(self, settings: Settings) -> Pipeline:
        return pipeline_of(self.params, settings)

    def with_config(self, config: Path) -> Family:
        return DeepFilterNet3(params_from_ini(read_weight_file(config), str(config)))

    def read_weights(self, path: Path, config: Path | None) -> tuple[Family, Tensors]:
        from edgekit.models.deepfilternet3.loading import read_deepfilternet3

        params, tensors = read_deepfilternet3(path)
        if self.params not in (params, DeepFilterNet3Params()):
            raise InputError(f"The config.ini in {path} decides these params. Unpack the archive and edit it there.")
        return DeepFilterNet3(params), tensors

    def model(self, batch_size: int | None, state_decay_s: float | None) -> "keras.Model":
        from edgekit.models.deepfilternet3.network import build_network

        return build_network(self.params, batch_size, state_decay_s)

    def network(self, tensors: Tensors, settings: Settings) -> "keras.Model":
        model = self.model(1, settings.state_decay_s)
        assign_weights(model, layer_weights(tensors))
        return model
