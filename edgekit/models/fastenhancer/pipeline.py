"""The audio pipeline that a FastEnhancer network plugs into."""

from edgekit.audio.ends.complex_mask import ComplexMask
from edgekit.audio.ends.levels import RelativeLevels
from edgekit.audio.level import Tuning
from edgekit.audio.pipeline import AnyEnds, Pipeline
from edgekit.audio.stft import StftRecord
from edgekit.models.family import Settings
from edgekit.models.fastenhancer.params import MAGNITUDE_FLOOR, FastEnhancerParams

LEVEL_TUNING = Tuning()


def stft_of(params: FastEnhancerParams) -> StftRecord:
    return StftRecord(
        sample_rate=params.sample_rate,
        hop=params.hop_size,
        n_fft=params.n_fft,
        window="asymmetric" if params.synthesis_size else "hann",
        window_size=params.window_size,
        span=params.window_size,
        synthesis_size=params.synthesis_size,
    )


def ends_of(params: FastEnhancerParams) -> AnyEnds:
    if params.features == "levels":
        return RelativeLevels.of(stft_of(params).framing())
    return ComplexMask(params.input_compression, MAGNITUDE_FLOOR)


def pipeline_of(params: FastEnhancerParams, settings: Settings) -> Pipeline:
    tracker = LEVEL_TUNING if settings.level_tracker else None
    return Pipeline.of(stft_of(params), ends_of(params), remove_offset=settings.remove_offset, tracker=tracker)
