"""A model's audio pipeline around a runner of its network."""

import numpy as np

from edgekit.audio.pipeline import AudioStream, Pipeline
from edgekit.graph.tensor import Values
from edgekit.models.family import Family, Settings
from edgekit.runners.base import StreamRunner


def features_of(family: Family, settings: Settings, samples: np.ndarray) -> Values:
    """The network's signal inputs for one stream, through the pipeline that an export would have today."""
    return family.pipeline(settings).features(samples)


def start_stream(pipeline: Pipeline, runner: StreamRunner) -> AudioStream:
    """Starts an audio stream around the runner, and resets it. Nothing else may use the runner meanwhile."""
    runner.reset()
    return AudioStream(pipeline, runner.run_real)
