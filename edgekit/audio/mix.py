"""What templates/runtime/mix.h needs to fade the attenuation limit and the bypass in and out."""

from edgekit.audio.c_stage import CMember, CStage, CStruct
from edgekit.audio.stft import Framing

FADE_SECONDS = 0.05
"""The time from none of the input in the output to all of it."""


def mix_in_c(framing: Framing) -> CStage:
    state = (
        CMember("dry", "the share of the input that is mixed into the output"),
        CMember("limit", "the share that the attenuation limit asks for"),
        CMember("bypass", "the share that the bypass asks for: 0 or 1"),
        CMember("step", "the most that the share may change in the next hop"),
    )
    step = framing.hop / framing.sample_rate / FADE_SECONDS
    return CStage("runtime/mix.h", CStruct("mix_state", state), {"EK_MIX_STEP": step})
