"""Band levels and low bins go in, and band gains and a filter along time come out, as in DeepFilterNet.

templates/runtime/ends/deep_filter.h is the same in C.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from edgekit.audio.c_stage import CMember, CStage, CStruct
from edgekit.audio.ends import Port


@dataclass(frozen=True)
class DeepFilter:
    """The lowest `filter_bins` bins are each filtered over `filter_order` frames, `lookahead` of them later ones.

    The features are normalized by exponential running means, whose smoothing factor is `alpha`.
    """

    band_widths: tuple[PositiveInt, ...]
    filter_bins: PositiveInt
    filter_order: Annotated[int, Field(ge=1, le=1024)]
    lookahead: Annotated[int, Field(ge=0, le=1024)]
    alpha: float
    norm_floor: PositiveFloat = 1e-15
    """The running magnitude decays towards zero in digital silence, and the features are divided by its root."""
    version: Literal["deep-filter-1"] = "deep-filter-1"

    def initial_means(self) -> tuple[np.ndarray, np.ndarray]:
        """The running means of band level and of bin magnitude at the start of a stream."""
        return np.linspace(-60, -90, len(self.band_widths)), np.linspace(1e-3, 1e-4, self.filter_bins)

    def inputs(self, bins: int) -> list[Port]:
        return [
            Port("erb_features_in", len(self.band_widths), "band_features"),
            Port("features_in", 2 * self.filter_bins, "bin_features"),
        ]

    def outputs(self, bins: int) -> list[Port]:
        return [
            Port("gains_out", len(self.band_widths), "gains"),
            Port("coefficients_out", 2 * self.filter_order * self.filter_bins, "coefficients"),
        ]

    def start(self, bins: int) -> "_Stream":
        return _Stream(self, bins)

    def in_c(self, bins: int) -> CStage:
        low_floats = 2 * (self.filter_order - 1) * self.filter_bins
        high_floats = 2 * self.lookahead * (bins - self.filter_bins)
        state = (
            CMember("band_means", "running mean of each band's level", (len(self.band_widths),)),
            CMember("bin_means", "running mean of each filtered bin's magnitude", (self.filter_bins,)),
            CMember("low_history", "past values of each filtered bin, oldest first", (low_floats,)),
            CMember("high_history", "past values of each higher bin, oldest first", (high_floats,)),
        )
        defines = {
            "EK_BANDS": len(self.band_widths),
            "EK_FILTER_BINS": self.filter_bins,
            "EK_FILTER_ORDER": self.filter_order,
            "EK_ALPHA": self.alpha,
            "EK_NORM_FLOOR": self.norm_floor,
        }
        band_means, bin_means = self.initial_means()
        tables: dict[str, np.ndarray] = {
            "ek_band_widths": np.array(self.band_widths, np.uint16),
            "ek_initial_band_means": band_means.astype(np.float32),
            "ek_initial_bin_means": bin_means.astype(np.float32),
        }
        return CStage("runtime/ends/deep_filter.h", CStruct("ends_state", state), defines, tables)


class _Stream:
    def __init__(self, ends: DeepFilter, bins: int) -> None:
        self._ends, self._widths = ends, np.array(ends.band_widths)
        self._level, self._magnitude = ends.initial_means()
        self._past = np.zeros((ends.filter_order - 1, bins), np.complex64)

    def front(self, spectra: np.ndarray) -> dict[str, np.ndarray]:
        alpha, floor = self._ends.alpha, self._ends.norm_floor
        starts = np.cumsum(self._widths) - self._widths
        levels = 10 * np.log10(np.add.reduceat(np.abs(spectra) ** 2, starts, axis=1) / self._widths + 1e-10)
        low = spectra[:, : self._ends.filter_bins].copy()
        for level, frame in zip(levels, low, strict=True):
            self._level = alpha * self._level + (1 - alpha) * level
            self._magnitude = np.maximum(alpha * self._magnitude + (1 - alpha) * np.abs(frame), floor)
            level[:] = (level - self._level) / 40
            frame /= np.sqrt(self._magnitude)
        return {
            "erb_features_in": levels[:, None, :, None].astype(np.float32),
            "features_in": np.stack([low.real, low.imag], axis=-1)[:, None].astype(np.float32),
        }

    def back(self, spectra: np.ndarray, outputs: Mapping[str, np.ndarray]) -> np.ndarray:
        bins, order, frames = self._ends.filter_bins, self._ends.filter_order, len(spectra)
        known = np.concatenate([self._past, spectra])
        self._past = known[frames:]
        present = order - 1 - self._ends.lookahead
        enhanced = known[present : present + frames] * np.repeat(outputs["gains_out"][:, 0], self._widths, axis=1)
        pairs = outputs["coefficients_out"].reshape(frames, bins, order, 2)
        taps = pairs[..., 0] + 1j * pairs[..., 1]
        enhanced[:, :bins] = sum(taps[..., n] * known[n : n + frames, :bins] for n in range(order))
        return enhanced
