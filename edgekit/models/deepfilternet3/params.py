"""DeepFilterNet3's params, under the names of upstream's config.ini. Imports no Keras."""

import configparser
import math
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from edgekit.errors import InputError, invalid


class DeepFilterNet3Params(BaseModel):
    """The defaults are the release's."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    family: Literal["deepfilternet3"] = "deepfilternet3"
    sr: int = Field(default=48000, ge=1000, le=192000)
    fft_size: int = Field(default=960, ge=32, le=8192)
    hop_size: int = Field(default=480, ge=1)
    nb_erb: int = Field(default=32, ge=2)
    nb_df: int = Field(default=96, ge=1)
    df_order: int = Field(default=5, ge=1, le=32)
    df_lookahead: int = Field(default=2, ge=0)
    conv_lookahead: int = Field(default=2, ge=0)
    min_nb_erb_freqs: int = Field(default=2, ge=1)
    norm_tau: float = Field(default=1.0, gt=0, le=3600)

    @property
    def bins(self) -> int:
        return self.fft_size // 2 + 1

    @property
    def alpha(self) -> float:
        """The smoothing factor of the running means, rounded as upstream does."""
        exact = math.exp(-self.hop_size / self.sr / self.norm_tau)
        return next(round(exact, digits) for digits in range(3, 17) if round(exact, digits) < 1)

    @property
    def erb_widths(self) -> list[int]:
        """The bins of each band: equal steps of ERB, with a narrow band widened at the cost of the next."""
        corner = 24.7 * 9.265
        widths, last, excess = [], 0, 0
        for band in range(1, self.nb_erb + 1):
            hertz = corner * ((1 + self.sr / 2 / corner) ** (band / self.nb_erb) - 1)
            edge = round(hertz * self.fft_size / self.sr)
            width = edge - last - excess
            last, excess = edge, max(self.min_nb_erb_freqs - width, 0)
            widths.append(width + excess)
        return [*widths[:-1], self.bins - sum(widths[:-1])]

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        rules = {
            "hop_size must be half of fft_size": self.hop_size * 2 == self.fft_size,
            "nb_df may not exceed fft_size / 2 + 1": self.nb_df <= self.bins,
            "df_lookahead must be below df_order": self.df_lookahead < self.df_order,
            "conv_lookahead must equal df_lookahead": self.conv_lookahead == self.df_lookahead,
            "nb_erb bands of min_nb_erb_freqs must fit in fft_size / 2 + 1 bins": (
                self.nb_erb <= self.bins and self.erb_widths[-1] > 0
            ),
        }
        if broken := [rule for rule, holds in rules.items() if not holds]:
            raise ValueError("; ".join(broken))
        return self


def params_from_ini(content: bytes, subject: str) -> DeepFilterNet3Params:
    """The params in a config.ini. A missing key keeps the release's value."""
    parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read_string(content.decode("utf-8-sig"))
    except (configparser.Error, UnicodeDecodeError):
        raise InputError(f"{subject} is not an INI file in UTF-8. Use the config.ini of upstream's export.") from None
    sections = {name.lower(): parser[name] for name in parser.sections()}
    homes = {key: "deepfilternet" if key == "conv_lookahead" else "df" for key in DeepFilterNet3Params.model_fields}
    try:
        return DeepFilterNet3Params.model_validate(
            {key: sections[home][key] for key, home in homes.items() if key in sections.get(home, ())}
        )
    except ValidationError as error:
        raise invalid(subject, error) from None
