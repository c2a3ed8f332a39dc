"""What verify found."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import numpy as np

from edgekit.bundle.folder import Bundle
from edgekit.errors import EdgekitError, MissingToolError

Status = Literal["pass", "fail", "skipped", "note"]
Outcome = tuple[Status, str]
_OF_SOUND = ("Gain", "Speech")
"""The checks of how the weights sound, as opposed to how faithful the bundle is, have names that start so."""


@dataclass(frozen=True)
class Check:
    """A note is a finding that is no fault of the bundle, such as a known weakness of weights left as published."""

    name: str
    status: Status
    detail: str

    @classmethod
    def run(cls, name: str, check: Callable[[], Outcome]) -> "Check":
        """A check that lacks a tool is skipped, and one that cannot get its result fails."""
        try:
            return cls(name, *check())
        except MissingToolError as error:
            return cls(name, "skipped", str(error))
        except EdgekitError as error:
            return cls(name, "fail", str(error))


def judged(passed: bool, detail: str) -> Outcome:
    return "pass" if passed else "fail", detail


@dataclass(frozen=True)
class Quality:
    """One condition. The decibels are of the bundle against float. `scores` has, for each measure that needs a clean
    reference, its mean for "noisy", "float" and "bundle"."""

    condition: str
    seconds: float
    spectral_margin_db: float
    waveform_snr_db: float
    scores: dict[str, dict[str, float]]
    spectral_margin_over_time: list[tuple[float, float]]


@dataclass(frozen=True)
class Saturation:
    """The shares of a state's values that sit at an end of its range, and that in float lie well outside it."""

    state: str
    at_limit: float
    beyond_range: float


@dataclass(frozen=True)
class LayerLoss:
    """An operator's SNR against float, and by how much it is below that of its worst input."""

    layer: str
    operator: str
    snr_db: float
    loss_db: float


@dataclass
class Verdict:
    bundle: Bundle
    checks: list[Check] = field(default_factory=list)
    quality: list[Quality] = field(default_factory=list)
    saturation: list[Saturation] = field(default_factory=list)
    layers: list[LayerLoss] = field(default_factory=list)
    excerpt: dict[str, np.ndarray] = field(default_factory=dict)
    """Some seconds of "noisy", "float" and "bundle", for the report."""

    @property
    def passed(self) -> bool:
        return not self.count("fail")

    def count(self, status: Status) -> int:
        return sum(check.status == status for check in self.checks)

    @property
    def summary(self) -> str:
        counts = f"{self.count('pass')} passed, {self.count('fail')} failed, {self.count('skipped')} skipped"
        line = f"{'PASS' if self.passed else 'FAIL'}: {counts}"
        noted = [check.name for check in self.checks if check.status == "note" and check.name.startswith(_OF_SOUND)]
        if conditions := dict.fromkeys(name.rpartition(", ")[2] for name in noted):
            line += f". Note: these weights sound poor on this audio ({', '.join(conditions)})"
        return line

    def as_json(self) -> dict[str, Any]:
        parts = {key: list(map(asdict, getattr(self, key))) for key in ("checks", "quality", "saturation", "layers")}
        return {"bundle": str(self.bundle.path), "passed": self.passed, "summary": self.summary, **parts}
