"""FastEnhancer behind the family interface."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from edgekit.audio.pipeline import Pipeline
from edgekit.importers import Tensors, assign_weights
from edgekit.models.family import Family, Settings
from edgekit.models.fastenhancer.params import FastEnhancerParams
from edgekit.models.fastenhancer.pipeline import pipeline_of
from edgekit.models.fastenhancer.tensors import layer_weights

if TYPE_CHECKING:
    import keras

_MEASURED_DECAY_S = {
    "531bf4a53fbe271e": 0.8,  # T, VoiceBank-DEMAND
    "c9f3b2e61d507c10": 0.8,  # B
    "8e6af3acc539a8c0": 0.8,  # S
    "2f36263b5e32da5c": 0.8,  # M
}
"""The weights on which a state decay was measured to help, by `_fingerprint`, so that every export of them agrees."""


def _fingerprint(tensors: Tensors) -> str:
    return hashlib.sha256(b"".join(tensors[name].astype("<f4").tobytes() for name in sorted(tensors))).hexdigest()[:16]


@dataclass(frozen=True)
class FastEnhancer(Family):
    params: FastEnhancerParams

    def pipeline(self, settings: Settings) -> Pipeline:
        return pipeline_of(self.params, settings)

    def with_config(self, config: Path) -> Family:
        from edgekit.models.fastenhancer.config import params_from_config

        return FastEnhancer(params_from_config(config))

    def read_weights(self, path: Path, config: Path | None) -> tuple[Family, Tensors]:
        from edgekit.models.fastenhancer.loading import read_fastenhancer

        params, tensors = read_fastenhancer(self.params, path, config)
        return FastEnhancer(params), tensors

    def default_settings(self, tensors: Tensors) -> Settings:
        return Settings(
            remove_offset=True,
            level_tracker=self.params.features == "spectrum",
            state_decay_s=_MEASURED_DECAY_S.get(_fingerprint(tensors)),
        )

    def model(self, batch_size: int | None, state_decay_s: float | None) -> "keras.Model":
        from edgekit.models.fastenhancer.model import build_model

        return build_model(self.params, batch_size, state_decay_s)

    def network(self, tensors: Tensors, settings: Settings) -> "keras.Model":
        from edgekit.models.fastenhancer.network import build_network

        model = build_network(self.params, 1, settings.state_decay_s)
        assign_weights(model, layer_weights(self.params, tensors))
        return model

    def whole_graph(self, tensors: Tensors, settings: Settings) -> "keras.Model":
        model = self.model(1, settings.state_decay_s)
        assign_weights(model, layer_weights(self.params, tensors))
        return model
