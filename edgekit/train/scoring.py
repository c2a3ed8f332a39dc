"""Scores of a set of weights on material that training never sees."""

from collections.abc import Sequence
from dataclasses import replace

import jax
import numpy as np

from edgekit.audio.pipeline import Analysis
from edgekit.importers import Tensors
from edgekit.material.scenes import Mixer, Scene, Sources
from edgekit.models.family import Settings
from edgekit.models.fastenhancer.family import FastEnhancer
from edgekit.train.network import Network, masked, synthesized
from edgekit.verify.metrics import measures

Scores = dict[str, float]
"""The mean of each measure, by its name."""

_SCENES, _SCENE_SECONDS = 16, 6.0
_SNRS_DB = (0, 5, 10, 15)


def held_back_scenes(sources: Sources) -> dict[str, list[Scene]]:
    """Speech in the user's noise alone, which shows what was gained, and in generated noise, which shows the cost."""

    def scenes(mixer: Mixer) -> list[Scene]:
        return [mixer.speech_in_noise(_SNRS_DB[index % len(_SNRS_DB)]) for index in range(_SCENES)]

    return {
        "Your noise": scenes(Mixer(sources, _SCENE_SECONDS, np.random.default_rng(0), as_recorded=1)),
        "Generated noise": scenes(Mixer(replace(sources, noise=None), _SCENE_SECONDS, np.random.default_rng(1))),
    }


class Scorer:
    """Runs the float network on scenes of one length, each from a reset."""

    def __init__(self, family: FastEnhancer, settings: Settings) -> None:
        self._family, self._pipeline = family, family.pipeline(settings)
        self._masks = jax.jit(lambda tensors, features: Network(family, settings, tensors).run(features)[0])

    def score(self, scenes: Sequence[Scene], tensors: Tensors | None) -> Scores:
        """With no tensors, the scores are those of the unprocessed audio."""
        outputs = [scene.noisy for scene in scenes] if tensors is None else self._enhanced(scenes, tensors)
        return {
            name: float(np.nanmean([measure(scene.clean, out) for scene, out in zip(scenes, outputs, strict=True)]))
            for name, measure in measures(self._pipeline.framing.sample_rate).items()
        }

    def _enhanced(self, scenes: Sequence[Scene], tensors: Tensors) -> list[np.ndarray]:
        family, delay, size = self._family, self._pipeline.delay, len(scenes[0].noisy)
        padding = (0, delay + -(size + delay) % self._pipeline.framing.hop)
        analyses = [Analysis(self._pipeline).of_samples(np.pad(scene.noisy, padding)) for scene in scenes]
        spectra = np.stack([spectra for spectra, _ in analyses])
        features = np.concatenate([inputs["features_in"] for _, inputs in analyses], axis=1)
        samples = synthesized(
            self._pipeline.framing, masked(family.params, spectra, self._masks(dict(tensors), features))
        )
        return list(np.asarray(samples)[:, delay : delay + size])
