"""FastEnhancer behind the family interface."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from edgekit.audio.stft import Framing
from edgekit.importers import assign_weights
from edgekit.models.family import CEnds, Ends, Family, Settings, Tensors
from edgekit.models.fastenhancer.ends import FastEnhancerEnds
from edgekit.models.fastenhancer.framing import fastenhancer_framing
from edgekit.models.fastenhancer.levels import LevelConstants, LevelEnds
from edgekit.models.fastenhancer.params import MAGNITUDE_FLOOR, FastEnhancerParams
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

    @cached_property
    def framing(self) -> Framing:
        return fastenhancer_framing(self.params)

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

    def follows_level(self, settings: Settings) -> bool:
        return settings.level_tracker or self.params.features == "levels"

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

    def ends(self) -> Ends:
        return LevelEnds(self.params) if self.params.features == "levels" else FastEnhancerEnds(self.params)

    def c_ends(self) -> CEnds:
        if self.params.features == "levels":
            return CEnds("runtime/ends/levels.h", self.params.bins + 1, LevelConstants.of(self.params).defines())
        defines = {"EK_COMPRESSION": self.params.input_compression, "EK_POWER_FLOOR": MAGNITUDE_FLOOR**2}
        return CEnds("runtime/ends/fastenhancer.h", 0, defines)
