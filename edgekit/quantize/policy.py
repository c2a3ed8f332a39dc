"""The ways in which a model may be quantized."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Policy:
    covers_every_frame: bool
    """Whether each range starts from the extremes over all frames, and the rarest frames join the sample.

    Otherwise only the states' ranges do. That suits audio, where no single frame matters.
    """
    clips: bool
    """Whether an int8 range may leave out rare values, where finer steps for the rest are worth more."""
    refits: bool = True
    most_refit_values: int | None = 6_000_000
    """A layer whose windows hold more values than this, over the sample, is fitted on evenly spaced ones."""


FOR_PRESETS = (Policy(covers_every_frame=False, clips=True, most_refit_values=None),)
FOR_ANY_MODEL = (
    Policy(covers_every_frame=True, clips=False),
    Policy(covers_every_frame=True, clips=True),
    Policy(covers_every_frame=True, clips=False, refits=False),
)
"""A rare frame may be the very event that a user's model is to detect. Export tries these, and keeps the best."""
