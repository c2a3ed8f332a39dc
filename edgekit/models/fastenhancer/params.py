"""FastEnhancer's params and presets. Imports no Keras."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, model_validator

from edgekit.errors import unknown_name
from edgekit.models.overrides import with_overrides

MAGNITUDE_FLOOR = 1e-5
"""Bins below this magnitude are scaled as if they had it, so that silence stays finite."""


class RNNFormerParams(BaseModel):
    """The recurrent and attention blocks between encoder and decoder."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    num_blocks: int = Field(default=2, ge=1, le=32)
    channels: int = Field(default=20, ge=1, le=1024)
    freq: int = Field(default=16, ge=2, le=1024)
    num_heads: PositiveInt = 4
    positional_embedding: bool = True
    attn_bias: bool = False
    post_act: bool = False

    @model_validator(mode="after")
    def _heads_divide_channels(self) -> Self:
        if self.channels % self.num_heads:
            raise ValueError(f"channels ({self.channels}) must be a multiple of num_heads ({self.num_heads})")
        return self


class FastEnhancerParams(BaseModel):
    """The architecture and its framing. The defaults are size T at 16 kHz."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    family: Literal["fastenhancer"] = "fastenhancer"
    sample_rate: int = Field(default=16000, ge=1000, le=192000)
    n_fft: int = Field(default=512, ge=32, le=8192)
    hop_size: PositiveInt = 256
    win_size: PositiveInt | None = Field(default=None, description="A shorter Hann window, centred in n_fft")
    synthesis_size: PositiveInt | None = Field(
        default=None,
        description="A short synthesis window under an asymmetric analysis window. Its length is the latency",
    )
    features: Literal["spectrum", "levels"] = Field(
        default="spectrum",
        description="Upstream's compressed spectrum with a complex mask, or relative levels with a real gain",
    )
    input_compression: float = Field(default=0.3, ge=0.1, le=1)
    channels: int = Field(default=24, ge=1, le=1024)
    kernel_size: tuple[PositiveInt, ...] = Field(default=(8, 3, 3), min_length=1, max_length=16)
    stride: PositiveInt = 4
    activation: Literal["silu", "relu"] = "silu"
    mask: Literal["sigmoid", "tanh"] | None = None
    resnet: bool = False
    rnnformer: RNNFormerParams = RNNFormerParams()

    @property
    def window_size(self) -> int:
        """The length of the analysis window."""
        return self.win_size or self.n_fft

    @property
    def bins(self) -> int:
        """The bins that the network sees: all but Nyquist."""
        return self.n_fft // 2

    @property
    def mask_channels(self) -> int:
        """The values that the network gives for each bin."""
        return 2 if self.features == "spectrum" else 1

    @property
    def positions(self) -> int:
        """The length along frequency of the encoder's and decoder's tensors."""
        return self.bins // self.stride

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        first, *others = self.kernel_size
        synthesis = self.synthesis_size
        rules = {
            "n_fft must be a multiple of 2 * stride": self.n_fft % (2 * self.stride) == 0,
            "hop_size must be below win_size, and win_size at most n_fft": self.hop_size
            < self.window_size
            <= self.n_fft,
            "synthesis_size must be even, above hop_size and below win_size": (
                synthesis is None or (synthesis % 2 == 0 and self.hop_size < synthesis < self.window_size)
            ),
            "kernel_size[0] must be a multiple of stride and exceed it by an even number": (
                first % self.stride == 0 and (first - self.stride) % 2 == 0
            ),
            "every kernel_size after the first must be odd": all(size % 2 for size in others),
            f"rnnformer.freq may not exceed n_fft / 2 / stride ({self.positions})": (
                self.rnnformer.freq <= self.positions
            ),
        }
        if broken := [rule for rule, holds in rules.items() if not holds]:
            raise ValueError("; ".join(broken))
        return self


# size: channels, further convolutions, blocks, block channels, bands at 16 and 48 kHz, hop at 16 kHz
_SIZES = {
    "t": (24, 2, 2, 20, (16, 24), 256),
    "b": (48, 2, 3, 36, (24, 36), 256),
    "s": (64, 3, 3, 48, (36, 48), 256),
    "m": (96, 3, 4, 72, (48, 72), 160),
    "l": (128, 4, 5, 96, (64, 96), 100),
}

_PUBLISHED_PRESETS = {
    f"fastenhancer_{size}{suffix}": FastEnhancerParams(
        sample_rate=rate,
        n_fft=512 << is_48k,
        hop_size=hop << is_48k,
        channels=channels,
        kernel_size=(8,) + (3,) * convolutions,
        rnnformer=RNNFormerParams(num_blocks=blocks, channels=block_channels, freq=bands[is_48k]),
    )
    for is_48k, (suffix, rate) in enumerate([("", 16000), ("_48k", 48000)])
    for size, (channels, convolutions, blocks, block_channels, bands, hop) in _SIZES.items()
}

OWN_FEATURES = {"features": "levels", "mask": "sigmoid"}
"""How the networks that edgekit trains differ from upstream's."""

# The analysis window keeps T's 512 samples, and so the network keeps its shape. The synthesis window sets the latency.
_T_20MS = with_overrides(_PUBLISHED_PRESETS["fastenhancer_t"], OWN_FEATURES | {"hop_size": 160, "synthesis_size": 320})

FASTENHANCER_PRESETS = _PUBLISHED_PRESETS | {"fastenhancer_t_20ms": _T_20MS}


class ResolvedFastEnhancer(BaseModel):
    """A preset, the overrides applied to it, and the params that result."""

    model_config = ConfigDict(frozen=True)

    preset: str
    overrides: dict[str, Any]
    params: FastEnhancerParams


def resolve_fastenhancer(preset: str, overrides: Mapping[str, Any] | None = None) -> ResolvedFastEnhancer:
    """Apply overrides such as `{"resnet": True, "rnnformer": {"freq": 24}}` or `{"rnnformer.freq": 24}`."""
    if preset not in FASTENHANCER_PRESETS:
        raise unknown_name("preset", preset, FASTENHANCER_PRESETS)
    params = with_overrides(FASTENHANCER_PRESETS[preset], overrides or {})
    return ResolvedFastEnhancer(preset=preset, overrides=dict(overrides or {}), params=params)
