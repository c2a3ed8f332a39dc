"""Brings the manifest of an earlier format up to today's, in memory. A stored bundle is never rewritten.

Format 1 left its audio pipeline to the code of its release. The numbers here are that release's, and never change.
"""

from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from edgekit.audio.ends.complex_mask import ComplexMask
from edgekit.audio.ends.deep_filter import DeepFilter
from edgekit.audio.level import Tuning
from edgekit.audio.pipeline import Pipeline
from edgekit.audio.stft import StftRecord
from edgekit.models.family import Settings
from edgekit.models.presets import Params

_GATE = {"short_check": 30.5, "conditions": dict.fromkeys(("clips", "stream", "quiet", "loud"), 30.5)}
# Its tracker had no rule for a quiet syllable. A `quiet_gap` that no level reaches turns that rule off.
_TRACKER = Tuning(
    target=-15.5,
    first_level=-15.5,
    dead_band=1.5,
    min_gain=-15.0,
    max_gain=40.0,
    lowest_hz=60.0,
    silence=-100.0,
    window=1.0,
    syllable_drop=12.0,
    syllable_min=0.05,
    syllable_max=1.5,
    first_headroom=36.0,
    guess_time=0.15,
    max_headroom=46.0,
    min_headroom=14.0,
    speech_range=28.0,
    start_range=8.0,
    start_time=4.0,
    gap=4.0,
    fast_release=15.0,
    start_release=8.0,
    slow_release=0.25,
    quiet_gap=10000.0,
    version=1,
)


def from_format_1(values: dict[str, Any]) -> dict[str, Any]:
    """Raises pydantic's ValidationError for faulty params or settings."""
    if values.get("params") is None:
        return values | {"pipeline": None, "gate": None}
    params: Params = TypeAdapter(Params).validate_python(values["params"])
    has_tracker = Settings.model_validate(values.get("settings")).level_tracker
    return values | {"pipeline": _pipeline(params, has_tracker), "gate": _GATE}


def _pipeline(params: Params, has_tracker: bool) -> Pipeline:
    ends: ComplexMask | DeepFilter
    tuning = _TRACKER
    if params.family == "fastenhancer":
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
    return Pipeline(stft=stft, offset=None, hum=None, tracker=tuning if has_tracker else None, ends=ends)
