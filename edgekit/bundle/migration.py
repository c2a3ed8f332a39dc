"""Brings the manifest of an earlier format up to today's, in memory. A stored bundle is never rewritten.

Format 1 left its audio pipeline to the code of its release. The numbers here are that release's, and never change.
"""

from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from edgekit.audio import level_v1
from edgekit.audio.ends.complex_mask import ComplexMask
from edgekit.audio.ends.deep_filter import DeepFilter
from edgekit.audio.pipeline import Pipeline, StftRecord
from edgekit.models.family import Settings
from edgekit.models.fastenhancer.params import FastEnhancerParams
from edgekit.models.presets import Params

_GATE = {"spectral_margin_db": 30.5, "conditions": ("clips", "stream", "quiet", "loud")}


def from_format_1(values: dict[str, Any]) -> dict[str, Any]:
    """Raises pydantic's ValidationError for faulty params or settings."""
    if values.get("params") is None:
        return values | {"pipeline": None, "gate": None}
    params: Params = TypeAdapter(Params).validate_python(values["params"])
    has_tracker = Settings.model_validate(values.get("settings")).level_tracker
    return values | {"pipeline": _pipeline(params, has_tracker), "gate": _GATE}


def _pipeline(params: Params, has_tracker: bool) -> Pipeline:
    ends: ComplexMask | DeepFilter
    tuning = level_v1.Tuning()
    if isinstance(params, FastEnhancerParams):
        size, window_size = params.n_fft, params.win_size or params.n_fft
        stft = StftRecord(
            sample_rate=params.sample_rate,
            hop=params.hop_size,
            n_fft=size,
            window="hann",
            window_size=window_size,
            span=size,
        )
        ends = ComplexMask(params.input_compression, 1e-5)
    else:
        size = params.fft_size
        stft = StftRecord(
            sample_rate=params.sr, hop=params.hop_size, n_fft=size, window="vorbis", window_size=size, span=size
        )
        widths = tuple(params.erb_widths)
        ends = DeepFilter(widths, params.nb_df, params.df_order, params.df_lookahead, params.alpha, 1e-15)
        tuning = replace(tuning, target=-30.0, dead_band=0.0, min_gain=0.0, first_headroom=55.0)
    return Pipeline(stft=stft, offset=None, tracker=tuning if has_tracker else None, ends=ends)
