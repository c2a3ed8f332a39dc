"""Upstream's config.yaml. A key that it leaves out has the default of upstream's constructor, not a preset's value."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from edgekit.errors import InputError, invalid
from edgekit.models.fastenhancer.params import FastEnhancerParams

MAX_CONFIG_BYTES = 1 << 18


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _RNNFormer(_Strict):
    num_blocks: int = 3
    channels: int = 32
    freq: int = 32
    num_heads: int = 4
    eps: float = Field(default=1e-8, ge=0, allow_inf_nan=False)
    positional_embedding: Literal["train", "fixed"] | None = "train"
    attn_bias: bool = False
    post_act: bool = False
    pre_norm: bool = False
    p_dropout: float = 0


class _Activation(_Strict):
    inplace: bool = True


class _Model(_Strict):
    channels: int = 64
    kernel_size: tuple[int, ...] = (8, 3, 3)
    stride: int = 4
    rnnformer_kwargs: _RNNFormer = _RNNFormer()
    activation: Literal["SiLU", "ReLU"] = "ReLU"
    activation_kwargs: _Activation = _Activation()
    n_fft: int = 512
    hop_size: int = 256
    win_size: int | None = 512
    window: Literal["hann"] = "hann"
    stft_normalized: Literal[False] = False
    mask: Literal["sigmoid", "tanh"] | None = None
    input_compression: float = 0.3
    weight_norm: bool = False
    normalize_final_conv: bool = False
    pre_post_init: str | None = None
    resnet: bool = False


class _Data(BaseModel):
    sampling_rate: int


class _File(BaseModel):
    model: Literal["fastenhancer.default"] = "fastenhancer.default"
    model_kwargs: _Model
    data: _Data


@dataclass(frozen=True)
class Folding:
    """Options that folding needs and that a checkpoint does not store. The defaults are those of every preset."""

    eps: float = 1e-5
    normalize_final_conv: bool = True


def params_from_config(path: str | Path) -> FastEnhancerParams:
    """The params of the model that the config trains. What edgekit does not implement is refused by its key."""
    return read_config(Path(path))[0]


def read_config(path: Path) -> tuple[FastEnhancerParams, Folding]:
    try:
        file = _File.model_validate(_load(path))
        model, blocks = file.model_kwargs, file.model_kwargs.rnnformer_kwargs
        params = FastEnhancerParams.model_validate(
            model.model_dump(include=set(FastEnhancerParams.model_fields))
            | {
                "sample_rate": file.data.sampling_rate,
                "win_size": None if model.win_size == model.n_fft else model.win_size,
                "activation": model.activation.lower(),
                "rnnformer": blocks.model_dump(exclude={"eps", "pre_norm", "p_dropout"})
                | {
                    "positional_embedding": blocks.positional_embedding is not None,
                    "attn_bias": blocks.attn_bias or blocks.pre_norm,
                },
            }
        )
    except ValidationError as error:
        raise invalid(str(path), error) from None
    return params, Folding(blocks.eps, model.normalize_final_conv)


def _load(path: Path) -> dict[str, Any]:
    remedy = "Give the config.yaml that upstream's training wrote beside the checkpoint."
    try:
        with path.open("rb") as file:
            data = file.read(MAX_CONFIG_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. {remedy}") from None
    if len(data) > MAX_CONFIG_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_CONFIG_BYTES >> 10} KB for a config. {remedy}")
    try:
        values = yaml.safe_load(data)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise InputError(f"{path} is not plain YAML ({' '.join(str(error).split())}). {remedy}") from None
    if not isinstance(values, dict):
        raise InputError(f"{path} holds no settings. {remedy}")
    return values
