"""A family's whole path in Python, audio in and audio out, around any runner of its network."""

import numpy as np

from edgekit.audio.stft import Stft
from edgekit.models.family import Family, Settings
from edgekit.runners.stream import StreamRunner, Values


class Analysis:
    """Everything before the network, for one stream."""

    def __init__(self, family: Family, settings: Settings) -> None:
        self.stft, self.ends = Stft(family.framing), family.ends()
        self._offset = family.offset_remover(settings)
        self._tracker = family.tracker(settings)

    def of_samples(self, samples: np.ndarray) -> tuple[np.ndarray, Values]:
        """The same for a whole number of hops."""
        return self.of_spectra(self.stft.analyze(samples))

    def of_spectra(self, spectra: np.ndarray) -> tuple[np.ndarray, Values]:
        """The spectra that the back end works on, and the network's signal inputs."""
        if self._offset:
            spectra = self._offset.remove(spectra)
        # The tracker's gain scales only what the network sees.
        seen = spectra * self._tracker.gains(spectra)[:, None] if self._tracker else spectra
        return spectra, self.ends.front(seen)


def features_of_spectra(family: Family, settings: Settings, spectra: np.ndarray) -> Values:
    """The network's signal inputs for one stream."""
    return Analysis(family, settings).of_spectra(spectra)[1]


def features_of(family: Family, settings: Settings, samples: np.ndarray) -> Values:
    return features_of_spectra(family, settings, family.framing.analyze(samples))


class AudioStream:
    """One stream. It resets the runner, and must be its only user while it runs."""

    def __init__(self, family: Family, settings: Settings, runner: StreamRunner) -> None:
        self._analysis, self._runner = Analysis(family, settings), runner
        runner.reset()

    def process(self, samples: np.ndarray) -> np.ndarray:
        """A whole number of hops."""
        spectra, inputs = self._analysis.of_samples(samples)
        return self._analysis.stft.synthesize(self._analysis.ends.back(spectra, self._runner.run_real(inputs)))
