"""How the bundle's C sounds: its loss against float with the same settings, and its gain over the noisy input."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from edgekit.audio.blocks import Process, aligned, fan_out
from edgekit.bundle.manifest import EVERYDAY_CONDITIONS, AudioInfo, ConditionName, Gate
from edgekit.verify import metrics
from edgekit.verify.conditions import Condition, Segment
from edgekit.verify.result import Check, Outcome, Quality, judged

_EXCERPT_SECONDS = 12
_STOI_TOLERANCE = 0.005
"""Nearly clean recordings can only lose, and lose about this much."""
_MOST_SPEECH_CUT = 0.1
_NEEDS_CLEAN = "it needs clean references: give them with --clean"
Played = tuple[Segment, np.ndarray, np.ndarray]


class Listener:
    """Plays conditions through two kinds of stream, float and the bundle's, and scores both."""

    def __init__(self, audio: AudioInfo, exact: Callable[[], Process], built: Callable[[], Process]) -> None:
        self._audio, self._makers = audio, (exact, built)
        self._measures = metrics.measures(audio.sample_rate)
        self._excerpt: list[np.ndarray] = []

    @property
    def excerpt(self) -> dict[str, np.ndarray]:
        """The first seconds that were played."""
        signals = np.concatenate(self._excerpt, axis=1)[:, : _EXCERPT_SECONDS * self._audio.sample_rate]
        return dict(zip(("noisy", "float", "bundle"), signals, strict=True))

    def listen(self, condition: Condition, heard: Callable[[float], None]) -> Quality:
        """`heard` gets the seconds of each segment."""
        rate, seconds = self._audio.sample_rate, 0.0
        spectral, waveform, over_time = [np.zeros(2)], np.zeros(2), []
        scores = defaultdict(list)
        for stream in condition.streams():
            for segment, exact, built in self._play(stream):
                signals = np.stack([segment.noisy, exact, built])
                if sum(part.shape[1] for part in self._excerpt) < _EXCERPT_SECONDS * rate:
                    self._excerpt.append(signals)
                spectral.append(metrics.spectral_sums(segment.noisy, exact, built, rate).sum(axis=0))
                waveform += metrics.energies(exact, built)
                seconds += len(exact) / rate
                over_time.append((seconds, metrics.spectral_margin(np.array(spectral[-1:]))))
                if segment.clean is not None and segment.clean.any():
                    for name, measure in self._measures.items():
                        if np.isfinite(row := [measure(segment.clean, signal) for signal in signals]).all():
                            scores[name].append(row)
                heard(len(exact) / rate)
        means = {
            name: dict(zip(("noisy", "float", "bundle"), np.mean(rows, axis=0).tolist(), strict=True))
            for name, rows in scores.items()
        }
        margin = metrics.spectral_margin(np.array(spectral))
        return Quality(condition.name, seconds, margin, metrics.ratio_db(*waveform), means, over_time)

    def _play(self, stream: Iterable[Segment]) -> Iterator[Played]:
        segments, *copies = fan_out(stream, 3)
        exact, built = (
            aligned(make(), (segment.noisy for segment in copy), self._audio.hop, self._audio.delay)
            for make, copy in zip(self._makers, copies, strict=True)
        )
        return zip(segments, exact, built, strict=True)


def checks(rows: list[Quality], gate: Gate, follows_level: bool, own_audio: bool) -> list[Check]:
    """The verdicts on what was heard, in every condition."""
    # A model left as published is made for one level only, and at any other even float is erratic.
    off_level = () if follows_level else (ConditionName.QUIET, ConditionName.LOUD, *EVERYDAY_CONDITIONS)
    excuses: dict[str, str] = dict.fromkeys(off_level, "this level needs the level tracker, which is off")

    def against_gate(row: Quality) -> Outcome:
        if row.condition in gate.conditions:
            return loss(row, gate.conditions[row.condition], excuses.get(row.condition))
        return loss(row, gate.short_check, "this bundle is older than the check")

    judges: dict[str, Callable[[Quality], Outcome]] = {
        "Loss against float": against_gate,
        "Gain over noisy": lambda row: gain(row, excuses.get(row.condition), own_audio),
        "Speech cut": lambda row: speech_cut(row, excuses.get(row.condition)),
    }
    found = [Check(f"{name}, {row.condition}", *judge(row)) for name, judge in judges.items() for row in rows]
    if not metrics.has_pesq():
        found.append(Check("PESQ", "skipped", "install it with `pip install pesq`; no gate depends on it"))
    return found


def _judged(passed: bool, detail: str, excuse: str | None) -> Outcome:
    return ("note", f"{detail}: {excuse}") if excuse and not passed else judged(passed, detail)


def loss(quality: Quality, gate_db: float, excuse: str | None) -> Outcome:
    """With an excuse, what would be a failure is a note."""
    detail = f"spectral margin {quality.spectral_margin_db:.1f} dB (at least {gate_db:g} needed)"
    detail += f", SNR {quality.waveform_snr_db:.1f} dB"
    if pesq := quality.scores.get("PESQ"):
        detail += f", PESQ {pesq['bundle'] - pesq['float']:+.3f}"
    passed = quality.spectral_margin_db >= gate_db
    return _judged(passed, detail if passed or excuse else f"{detail}: export at a wider precision", excuse)


def gain(quality: Quality, excuse: str | None, own_audio: bool) -> Outcome:
    """The bundle should raise SI-SDR and keep STOI. Only a loss of STOI on the user's own pairs is a failure."""
    scores = {name: each for name, each in quality.scores.items() if name != "Speech cut"}
    if "SI-SDR" not in scores:
        return "skipped", _NEEDS_CLEAN
    detail = ", ".join(
        f"{name} {metrics.shown(name, each['noisy'])} -> {metrics.shown(name, each['bundle'])}"
        for name, each in scores.items()
    )
    if "STOI" in scores and scores["STOI"]["bundle"] < scores["STOI"]["noisy"] - _STOI_TOLERANCE:
        finding = "STOI falls, so the speech is harder to understand than with no processing"
        if own_audio and not excuse:
            return "fail", f"{detail}: {finding}. Use other weights, or adapt these with `edgekit train`"
        return "note", f"{detail}: {excuse or finding}"
    return _judged(scores["SI-SDR"]["bundle"] > scores["SI-SDR"]["noisy"], detail, excuse or "the model does not help")


def speech_cut(quality: Quality, excuse: str | None) -> Outcome:
    """PESQ and SI-SDR can rise when weak speech is removed with the noise, so that share is shown beside them."""
    if "Speech cut" not in quality.scores:
        return "skipped", _NEEDS_CLEAN
    share = quality.scores["Speech cut"]["bundle"]
    detail = f"{share:.1%} of the speech comes out over 10 dB too weak"
    return _judged(share <= _MOST_SPEECH_CUT, detail, excuse or f"over {_MOST_SPEECH_CUT:.0%} is heard as gaps")
