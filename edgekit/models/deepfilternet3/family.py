"""DeepFilterNet3 behind the family interface."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from edgekit.audio.ends.deep_filter import DeepFilter
from edgekit.audio.level import Tuning
from edgekit.audio.pipeline import StftRecord
from edgekit.errors import InputError
from edgekit.importers import assign_weights
from edgekit.importers.limits import read_weight_file
from edgekit.models.deepfilternet3.params import DeepFilterNet3Params, params_from_ini
from edgekit.models.deepfilternet3.tensors import layer_weights
from edgekit.models.family import Family, Settings, Tensors

if TYPE_CHECKING:
    import keras


@dataclass(frozen=True)
class DeepFilterNet3(Family):
    params: DeepFilterNet3Params
    # The model copes with most levels, but mutes speech near -50 dBFS. So the gain only lifts quiet speech, and at a
    # normal level the output is upstream's.
    level_tuning = Tuning(target=-30.0, dead_band=0.0, min_gain=0.0, first_headroom=55.0)

    @property
    def stft(self) -> StftRecord:
        size, hop = self.params.fft_size, self.params.hop_size
        return StftRecord(sample_rate=self.params.sr, hop=hop, n_fft=size, window="vorbis", window_size=size, span=size)

    @property
    def ends(self) -> DeepFilter:
        params = self.params
        return DeepFilter(tuple(params.erb_widths), params.nb_df, params.df_order, params.df_lookahead, params.alpha)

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
