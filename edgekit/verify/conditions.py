"""The audio that verify listens to, and the conditions that it is played in."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from edgekit.audio.files import find_audio, from_pcm16, to_pcm16
from edgekit.audio.reader import duration, read_mono
from edgekit.bundle.manifest import EVERYDAY_CONDITIONS, ConditionName
from edgekit.errors import InputError
from edgekit.material.mixing import mixtures
from edgekit.material.scenes import Mixer, Sources
from edgekit.material.sounds import knock
from edgekit.material.speech import builtin_clips, builtin_speech

MAX_SECONDS = 4 * 3600
QUIET_DB, LOUD_DB = -30, 8
_SEGMENT_SECONDS, _STREAM_SECONDS, _LEVEL_SECONDS = 15, 600, 150
_CLIPS, _CLIP_SECONDS, _STREAM_PASSES = 8, 3.0, 4
_NORMAL_DBFS, _TURN_DB = -22.0, -20.0
_SCENE_SECONDS, _SCENE_SNRS_DB = 4.0, (0, 5, 10, 15, 5, 10)
_LENGTH_SLACK = (0.25, 0.05)
"""A pair may differ in length by this many seconds, or by this share."""


@dataclass(frozen=True, eq=False)
class Segment:
    """A stretch of audio that gets one score. It lasts some seconds at most, since PESQ takes no more."""

    noisy: np.ndarray
    clean: np.ndarray | None

    def scaled(self, db: float) -> "Segment":
        """As a 16-bit converter would give it at this gain, clipping included."""
        gain = np.float32(10 ** (db / 20))
        return Segment(from_pcm16(to_pcm16(self.noisy * gain)), None if self.clean is None else self.clean * gain)


@dataclass(frozen=True)
class Condition:
    """Each stream runs from a fresh context, without a reset between its segments."""

    name: str
    seconds: float
    streams: Callable[[], Iterable[Iterable[Segment]]]


@dataclass(frozen=True)
class _Pair:
    """A recording of the user's, with its reference if it has one. `segments` decodes it, unless it is in memory."""

    seconds: float
    segments: Callable[[], list[Segment]]


def builtin_conditions(sample_rate: int) -> list[Condition]:
    """The stream plays the clips several times and is scored on the last, so the two can be compared."""
    speech = builtin_speech("verify", sample_rate)
    mixed = mixtures(speech, sample_rate, _CLIPS, _CLIP_SECONDS, 202, (0, 18), (_NORMAL_DBFS - 1, _NORMAL_DBFS + 1))
    clips = [Segment(m.noisy, m.clean).scaled(0) for m in mixed]
    warm_up = [Segment(clip.noisy, None) for clip in clips] * (_STREAM_PASSES - 1)
    seconds = _CLIPS * _CLIP_SECONDS
    return [
        Condition(ConditionName.CLIPS, seconds, lambda: [[clip] for clip in clips]),
        Condition(ConditionName.STREAM, seconds * _STREAM_PASSES, lambda: [warm_up + clips]),
        Condition(ConditionName.QUIET, seconds, lambda: [[clip.scaled(QUIET_DB) for clip in clips]]),
        Condition(ConditionName.LOUD, seconds, lambda: [[clip.scaled(LOUD_DB) for clip in clips]]),
        *_everyday_conditions(clips, sample_rate),
    ]


def _everyday_conditions(clips: list[Segment], sample_rate: int) -> list[Condition]:
    """Each is one stream: rooms with competing sounds, bangs during quiet speech, and talkers in turns."""
    sources = Sources(sample_rate, builtin_clips("verify", sample_rate))
    mixer = Mixer(sources, _SCENE_SECONDS, np.random.default_rng(303))
    scenes = [mixer.speech_in_noise(snr_db, _NORMAL_DBFS - 4, room_chance=1) for snr_db in _SCENE_SNRS_DB]
    rooms = [Segment(scene.noisy, scene.clean).scaled(0) for scene in scenes]

    # A bang has a segment of its own, which is not scored. What counts is the speech after it.
    transients: list[Segment] = []
    for clip in clips[::2]:
        bang = 0.8 * knock(sample_rate, np.random.default_rng(len(transients)))
        transients += [Segment(bang, None), clip.scaled(_TURN_DB)]
    turns = [clip.scaled(_TURN_DB * (index % 2)) for index, clip in enumerate(clips)]
    return [
        Condition(name, sum(len(segment.noisy) for segment in stream) / sample_rate, partial(list, [stream]))
        for name, stream in zip(EVERYDAY_CONDITIONS, (rooms, transients, turns), strict=True)
    ]


def own_conditions(audio: Sequence[Path], clean: Sequence[Path], sample_rate: int) -> list[Condition]:
    """The conditions for the user's recordings. Quiet and loud are relative to speech at a normal level."""
    pairs = _check_pairs(pair_files(audio, clean), sample_rate)
    seconds = sum(pair.seconds for pair in pairs)

    def clips() -> Iterator[list[Segment]]:
        return (pair.segments() for pair in pairs)

    def joined(most: float) -> Iterator[Segment]:
        for segment in chain.from_iterable(clips()):
            yield segment
            if (most := most - len(segment.noisy) / sample_rate) <= 0:
                return

    def at_level(db: float) -> list[list[Segment]]:
        segments = list(joined(_LEVEL_SECONDS))
        rms = np.concatenate([segment.noisy for segment in segments]).std()
        return [[segment.scaled(db + _NORMAL_DBFS - 20 * np.log10(max(rms, 1e-6))) for segment in segments]]

    return [
        Condition(ConditionName.CLIPS, seconds, clips),
        Condition(ConditionName.STREAM, min(seconds, _STREAM_SECONDS), lambda: [joined(_STREAM_SECONDS)]),
        Condition(ConditionName.QUIET, min(seconds, _LEVEL_SECONDS), lambda: at_level(QUIET_DB)),
        Condition(ConditionName.LOUD, min(seconds, _LEVEL_SECONDS), lambda: at_level(LOUD_DB)),
    ]


def pair_files(audio: Sequence[Path], clean: Sequence[Path]) -> list[tuple[Path, Path | None]]:
    """Two files are a pair. In folders, names pair them, whatever their letter case and extension."""
    if not clean:
        return [(file, None) for file in find_audio(audio)]
    if len(clean) != len(audio):
        raise InputError("Give one --clean for each --audio, in the same order.")
    pairs: list[tuple[Path, Path | None]] = []
    for noisy_root, clean_root in zip(audio, clean, strict=True):
        if not clean_root.is_dir():
            if noisy_root.is_dir():
                raise InputError(f"{noisy_root} is a folder and {clean_root} is not. Give two folders or two files.")
            pairs.append((noisy_root, clean_root))
            continue
        references: dict[str, list[Path]] = {}
        for file in find_audio([clean_root]):
            references.setdefault(_key(file, clean_root), []).append(file)
        for file in find_audio([noisy_root]):
            found = references.get(_key(file, noisy_root if noisy_root.is_dir() else file.parent), [])
            if len(found) != 1:
                raise InputError(f"{clean_root} has {len(found)} references named like {file}. It needs exactly one.")
            pairs.append((file, found[0]))
    return pairs


def _check_pairs(files: Sequence[tuple[Path, Path | None]], sample_rate: int) -> list[_Pair]:
    """Decodes every file, so that a damaged one is refused before any check runs.

    The first ten minutes are played in several conditions, so they are decoded only here and kept in memory.
    Later recordings are decoded again when they are played, which bounds the memory for hours of audio.
    """
    remedy = f"Give between half a second and {MAX_SECONDS // 3600} hours."
    pairs = []
    total = 0.0
    for noisy, reference in files:
        paths = [noisy, reference] if reference else [noisy]
        signals = _read_if_shorter(paths, sample_rate, _STREAM_SECONDS - total)
        seconds = len(signals[0]) / sample_rate if signals else duration(noisy, MAX_SECONDS - total)
        total += seconds
        if total > MAX_SECONDS:
            raise InputError(f"The recordings last {total:,.0f} s or more. {remedy}")
        if reference:
            other = len(signals[1]) / sample_rate if signals else duration(reference, MAX_SECONDS)
            if abs(seconds - other) > max(_LENGTH_SLACK[0], _LENGTH_SLACK[1] * seconds):
                raise InputError(
                    f"{noisy} lasts {seconds:.1f} s and its reference {reference} {other:.1f} s. Give a true pair."
                )
        if signals:
            pairs.append(_Pair(seconds, partial(_segments, signals, sample_rate)))
        else:
            pairs.append(_Pair(seconds, partial(read_pair, noisy, reference, sample_rate)))
    if total < 0.5:
        raise InputError(f"The recordings last {total:.1f} s. {remedy}")
    return pairs


def _read_if_shorter(paths: list[Path], sample_rate: int, seconds: float) -> list[np.ndarray] | None:
    """The samples of each file, or None if any of them lasts longer than `seconds`."""
    if seconds <= 0:
        return None
    signals = []
    for path in paths:
        signals.append(read_mono(path, sample_rate, seconds + 1))
        if len(signals[-1]) > seconds * sample_rate:
            return None
    return signals


def _key(file: Path, root: Path) -> str:
    return unicodedata.normalize("NFC", file.relative_to(root).with_suffix("").as_posix()).casefold()


def read_pair(noisy: Path, clean: Path | None, sample_rate: int) -> list[Segment]:
    """The recording in segments, cut to the shorter of the two."""
    return _segments([read_mono(file, sample_rate) for file in (noisy, clean) if file], sample_rate)


def _segments(signals: list[np.ndarray], sample_rate: int) -> list[Segment]:
    """`signals` is the noisy signal, and then the clean one if there is one."""
    size = min(map(len, signals))
    if not size:
        return []
    parts = [np.array_split(signal[:size], -(-size // (_SEGMENT_SECONDS * sample_rate))) for signal in signals]
    return [Segment(each[0], each[1] if len(each) > 1 else None) for each in zip(*parts, strict=True)]
