"""The model and the weights that training starts from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from edgekit.errors import InputError
from edgekit.importers import Tensors
from edgekit.importers.releases import default_release
from edgekit.material.scenes import Sources
from edgekit.models.family import Settings
from edgekit.models.fastenhancer.family import FastEnhancer
from edgekit.models.fastenhancer.params import OWN_FEATURES, FastEnhancerParams
from edgekit.models.fastenhancer.tensors import fastenhancer_weight_shapes
from edgekit.models.loading import load_model
from edgekit.models.overrides import with_overrides
from edgekit.models.presets import preset_named
from edgekit.models.trained import Description

BAND_MATRICES = ("rf_pre.0.weight", "rf_post.0.weight")
_ADAPTING_MINUTES = 60.0
_SCRATCH_RATE, _OWN_SPEECH_RATE, _BUILTIN_SPEECH_RATE = 6e-3, 1e-3, 4e-4
"""Peak learning rates. On the built-in voices alone, a high rate would make the network forget real ones."""


@dataclass(frozen=True)
class Start:
    """`path` is the file of the tensors, or None for random ones. `rate` is the peak learning rate."""

    description: Description
    tensors: Tensors
    path: Path | None
    rate: float

    @property
    def family(self) -> FastEnhancer:
        return FastEnhancer(self.description.params)

    def is_adapting(self, sources: Sources) -> bool:
        """Whether this run adapts trained weights to a little noise, as opposed to training them for any noise."""
        groups = sources.noise.groups if sources.noise else []
        minutes_of_noise = sum(len(clip) for group in groups for clip in group) / sources.sample_rate / 60
        return self.path is not None and minutes_of_noise < _ADAPTING_MINUTES


def choose_start(
    preset: str,
    weights: str | Path | None,
    from_scratch: bool,
    overrides: Mapping[str, Any],
    has_own_speech: bool,
    seed: int,
    say: Callable[[str], None],
) -> Start:
    """The default is edgekit's own weights, where they fit. Upstream's have no licence, so they are never a default."""
    published = preset_named(preset).params
    if not isinstance(published, FastEnhancerParams):
        raise InputError(f"Only FastEnhancer can be trained, not {preset}. Give a preset such as fastenhancer_t.")
    if from_scratch and weights is not None:
        raise InputError("--from-scratch starts from random weights. Leave out either it or --weights.")
    new = with_overrides(published, OWN_FEATURES)
    params = with_overrides(new, overrides)
    if weights is None and not from_scratch:
        release = default_release(preset)
        if release.shipped and fastenhancer_weight_shapes(params) == fastenhancer_weight_shapes(new):
            weights = release.name
        else:
            say("edgekit has no weights of its own for this model, so training starts from scratch. That takes hours.")
    if weights is None:
        settings = Settings(remove_offset=True, level_tracker=params.features == "spectrum")
        description = Description(preset=preset, params=params, settings=settings)
        return Start(description, initial_tensors(params, np.random.default_rng(seed)), None, _SCRATCH_RATE)
    model = load_model(preset, weights, None, overrides, say)
    assert isinstance(model.family, FastEnhancer)
    description = Description(preset=preset, params=model.family.params, settings=model.settings, terms=model.terms)
    rate = _OWN_SPEECH_RATE if has_own_speech else _BUILTIN_SPEECH_RATE
    return Start(description, model.tensors, model.located.path, rate)


def initial_tensors(params: FastEnhancerParams, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Random weights. The bands start as triangles, narrower at low frequencies, and the mask near a half."""
    tensors = {}
    for name, shape in fastenhancer_weight_shapes(params).items():
        if not is_matrix(name):
            tensors[name] = np.zeros(shape)
            continue
        rows, columns = matrix_shape(shape)
        gain = 1.4 if name.startswith(("enc", "decoder", "dec_post.0")) else 0.1 if "dec_post" in name else 0.7
        tensors[name] = rng.normal(0, gain / np.sqrt(rows if "qkv" in name else columns), shape)
    centres = (params.positions - 1) * np.linspace(0, 1, params.rnnformer.freq) ** 1.5
    triangles = np.array([np.interp(np.arange(params.positions), centres, row) for row in np.eye(len(centres))])
    tensors["rf_pre.0.weight"] = (triangles / (triangles.sum(axis=1, keepdims=True) + 1e-6)).T
    tensors["rf_post.0.weight"] = triangles
    tensors["dec_post.2.bias"][0] = 0.5
    return {name: np.ascontiguousarray(tensor, np.float32) for name, tensor in tensors.items()}


def is_matrix(name: str) -> bool:
    """Whether a tensor mixes channels. The band matrices, which mix positions, do not count."""
    return name.endswith((".weight", ".W", ".R")) and name not in BAND_MATRICES


def matrix_shape(shape: tuple[int, ...]) -> tuple[int, int]:
    rows = shape[1] if shape[0] == 1 and len(shape) == 3 else shape[0]
    return rows, int(np.prod(shape)) // rows
