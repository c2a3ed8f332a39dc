"""The presets. Imports nothing slow."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from edgekit.errors import unknown_name
from edgekit.models.deepfilternet3.params import DeepFilterNet3Params
from edgekit.models.fastenhancer.params import FASTENHANCER_PRESETS, FastEnhancerParams

Params = Annotated[FastEnhancerParams | DeepFilterNet3Params, Field(discriminator="family")]
Precision = Literal["int8", "int16x8", "float32"]


@dataclass(frozen=True)
class Preset:
    """`precision` is the default: the narrowest that is known to sound like float."""

    params: Params
    precision: Precision

    def default_precision(self, weights: object) -> Precision:
        """The `dns` release needs 16x8 in any preset. Weights of its kind lose 0.07 PESQ at int8, and fail the gate."""
        is_dns = isinstance(weights, str) and weights.lower() == "dns"
        return "int16x8" if is_dns else self.precision


# At int8, S and M lose about 0.05 PESQ. We never had weights of size L or for 48 kHz, so those take the safe one too.
_GOOD_AT_INT8 = ("fastenhancer_t", "fastenhancer_t_20ms", "fastenhancer_b")

PRESETS = {
    **{
        name: Preset(params, "int8" if name in _GOOD_AT_INT8 else "int16x8")
        for name, params in FASTENHANCER_PRESETS.items()
    },
    "deepfilternet3": Preset(DeepFilterNet3Params(), "int16x8"),
}


def preset_named(name: str) -> Preset:
    if name not in PRESETS:
        raise unknown_name("preset", name, PRESETS)
    return PRESETS[name]
