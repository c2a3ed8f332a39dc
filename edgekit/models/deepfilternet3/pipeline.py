"""The audio pipeline that a DeepFilterNet3 network plugs into."""

from edgekit.audio.ends.deep_filter import DeepFilter
from edgekit.audio.level import Tuning
from edgekit.audio.pipeline import Pipeline
from edgekit.audio.stft import StftRecord
from edgekit.models.deepfilternet3.params import DeepFilterNet3Params
from edgekit.models.family import Settings

LEVEL_TUNING = Tuning(target=-30.0, dead_band=0.0, min_gain=0.0, first_headroom=55.0)
"""The model copes with most levels, but mutes speech near -50 dBFS.

So the gain only lifts quiet speech, and at a normal level the output is the same as upstream's.
"""


def pipeline_of(params: DeepFilterNet3Params, settings: Settings) -> Pipeline:
    size = params.fft_size
    stft = StftRecord(
        sample_rate=params.sr, hop=params.hop_size, n_fft=size, window="vorbis", window_size=size, span=size
    )
    ends = DeepFilter(tuple(params.erb_widths), params.nb_df, params.df_order, params.df_lookahead, params.alpha)
    tracker = LEVEL_TUNING if settings.level_tracker else None
    return Pipeline.of(stft, ends, remove_offset=settings.remove_offset, tracker=tracker)
