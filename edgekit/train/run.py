"""The whole of `edgekit train`: read the recordings, train for the given time, score, and write the file."""

import hashlib
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from edgekit.audio.files import Paths, as_paths
from edgekit.bundle.stft_tables import fft_passes
from edgekit.common.atomic import check_writable, write_file
from edgekit.errors import InputError
from edgekit.material.recordings import Clips, read_noise, read_rooms, read_speech
from edgekit.material.scenes import Sources
from edgekit.material.speech import builtin_clips
from edgekit.models.trained import serialized
from edgekit.train.machine import prepare_machine
from edgekit.train.start import Start, choose_start

if TYPE_CHECKING:
    from edgekit.train.checkpoint import Checkpoint, Progress
    from edgekit.train.learner import Learner
    from edgekit.train.scoring import Scores

MAX_MINUTES = 60 * 24 * 14
_MAX_RATE = 0.1
_clock = time.monotonic
_CHECKPOINT_SECONDS = 30.0
_WARM_UP_STEPS = 40
_DECAY_SHARE = 0.7
"""The learning rate falls to zero over this last share of the time."""
_ADAPTING_SHARE = 0.75
"""When weights are adapted, this share of the scenes has the user's noise alone."""
_KEPT_CHANGE = 0.6
"""Adapted weights keep this share of their change. The rest gains little on the noise, and costs much on others."""
_INT8_SHARE = 0.12
"""Over this last share of the time, the network is rounded as int8 rounds it. Such steps are a quarter slower."""


@dataclass(frozen=True)
class Trained:
    """`scores` has a row for each kind of held-back noise, and in it "unprocessed", "before" and "after"."""

    path: Path
    steps: int
    scores: dict[str, dict[str, "Scores"]]


def train(
    preset: str,
    *,
    noise: Paths,
    output: str | Path,
    speech: Paths = (),
    rooms: Paths = (),
    weights: str | Path | None = None,
    from_scratch: bool = False,
    overrides: Mapping[str, Any] | None = None,
    minutes: float = 5.0,
    learning_rate: float | None = None,
    seed: int = 0,
    say: Callable[[str], None] = lambda line: None,
    progress: Callable[[str, float], None] = lambda label, share: None,
) -> Trained:
    """What `edgekit train` does; docs/training.md has the arguments."""
    output = Path(output)
    _check_arguments(as_paths(noise), output, minutes, learning_rate)
    machine = prepare_machine()
    from edgekit.train.batches import Batches
    from edgekit.train.checkpoint import Checkpoint
    from edgekit.train.learner import Learner
    from edgekit.train.scoring import Scorer, held_back_scenes

    start = choose_start(preset, weights, from_scratch, overrides or {}, bool(as_paths(speech)), seed, say)
    family, settings = start.family, start.description.settings
    pipeline = family.pipeline(settings)
    fft_passes(pipeline.stft.n_fft)  # Refuses, before any training, a size that could not be exported.
    if start.path and output.exists() and output.samefile(start.path):
        raise InputError(f"{output} holds the weights that training starts from. Give the output another name.")
    seen, held_back = _read_sources(pipeline.stft.sample_rate, speech, noise, rooms, say)

    checkpoint = Checkpoint(output, _job_digest(start, seen, seed))
    done = checkpoint.progress()
    is_adapting = start.is_adapting(seen)
    as_recorded = _ADAPTING_SHARE if is_adapting else 0.0
    shards = [
        Batches(pipeline, seen, machine.streams, [seed, done.steps, k], as_recorded) for k in range(machine.shards)
    ]
    learner = Learner(family, settings, start.tensors, shards)
    if done.steps:
        learner.state = checkpoint.state(learner.state)
        say(f"Resuming from {checkpoint.path}, after {done.seconds / 60:.1f} minutes")
    say(f"Training on {machine.description} for {minutes:g} minutes")
    _learn(learner, learning_rate or start.rate, 60 * minutes, done, checkpoint, say, progress)
    tensors = learner.tensors
    if is_adapting:
        tensors = {name: first + _KEPT_CHANGE * (tensors[name] - first) for name, first in start.tensors.items()}
    write_file(output, serialized(start.description, tensors))
    checkpoint.path.unlink(missing_ok=True)

    progress("Scoring", 1)
    scorer, stages = Scorer(family, settings), {"unprocessed": None, "before": start.tensors, "after": tensors}
    scores = {
        kind: {stage: scorer.score(scenes, tensors) for stage, tensors in stages.items()}
        for kind, scenes in held_back_scenes(held_back).items()
    }
    return Trained(output, done.steps, scores)


def _check_arguments(noise: list[Path], output: Path, minutes: float, learning_rate: float | None) -> None:
    if not noise:
        raise InputError("Training needs recordings of noise. Give a file or a folder with --noise.")
    if not 0 < minutes <= MAX_MINUTES:
        raise InputError(f"--minutes is {minutes:g}. Give more than 0, and at most {MAX_MINUTES:,}.")
    if learning_rate is not None and not 0 < learning_rate <= _MAX_RATE:
        raise InputError(f"The learning rate is {learning_rate:g}. Give more than 0, and at most {_MAX_RATE:g}.")
    if output.suffix.lower() != ".safetensors":
        raise InputError(f"The weights cannot go to {output}. Give a name that ends in .safetensors.")
    check_writable(output)


def _read_sources(
    sample_rate: int, speech: Paths, noise: Paths, rooms: Paths, say: Callable[[str], None]
) -> tuple[Sources, Sources]:
    """What is trained on, and what is held back. The built-in voices are always among the talkers."""
    noises = read_noise(as_paths(noise), sample_rate, say).split()
    voices = builtin_clips("calibration", sample_rate), builtin_clips("verify", sample_rate)
    if as_paths(speech):
        own, own_held_back = read_speech(as_paths(speech), sample_rate, say).split()
        voices = own.beside(voices[0]), own_held_back
    responses = read_rooms(as_paths(rooms), sample_rate)
    return Sources(sample_rate, voices[0], noises[0], responses), Sources(sample_rate, voices[1], noises[1], responses)


def _job_digest(start: Start, sources: Sources, seed: int) -> str:
    digest = hashlib.sha256(serialized(start.description, start.tensors) + str(seed).encode())
    for clips in (sources.speech, sources.noise or Clips([]), Clips([sources.rooms])):
        digest.update(repr([[len(clip) for clip in group] for group in clips.groups]).encode())
    return digest.hexdigest()


def _learn(
    learner: "Learner",
    peak_rate: float,
    seconds: float,
    done: "Progress",
    checkpoint: "Checkpoint",
    say: Callable[[str], None],
    progress: Callable[[str, float], None],
) -> None:
    """Take steps until the time is used. The clock does not count the time for compiling."""
    saved_at, losses = done.seconds, []
    try:
        while (share := done.seconds / seconds) < 1:
            int8 = share > 1 - _INT8_SHARE
            learner.compile(int8)
            began = _clock()
            rate = peak_rate * min((done.steps + 1) / _WARM_UP_STEPS, 1, (1 - share) / _DECAY_SHARE)
            losses.append(learner.step(rate, int8))
            done.steps += 1
            done.seconds += _clock() - began
            progress(f"Training, loss {np.mean(losses):.3f}", share)
            if done.seconds - saved_at > _CHECKPOINT_SECONDS:
                checkpoint.save(learner.state, done)
                clock = f"{done.seconds / 60:.1f} of {seconds / 60:g} minutes"
                say(f"{clock}, step {done.steps}: loss {np.mean(losses):.4f}")
                saved_at, losses = done.seconds, []
    except (KeyboardInterrupt, SystemExit):
        if done.steps:
            checkpoint.save(learner.state, done)
            say(f"Stopped. The same command resumes from {checkpoint.path}.")
        raise
