"""Instructions, modelled cycles, RAM and flash of a bundle, from an emulated core."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgekit.audio.files import to_pcm16
from edgekit.audio.samples import sample_audio
from edgekit.bundle.fit import estimated_cycles, loads, weight_bytes
from edgekit.bundle.folder import Bundle
from edgekit.bundle.manifest import Estimate, LayerInfo
from edgekit.cycles.llvm import find_llvm
from edgekit.cycles.model import model_run, multiply_limit
from edgekit.errors import InputError, MissingToolError
from edgekit.runners.compiled import CompiledRunner
from edgekit.runners.emulator import EmulatorRunner, Measurement
from edgekit.runners.toolchain import GCC

FRONT_END = LayerInfo(name="front end", kind="stft+features", macs=0)
BACK_END = LayerInfo(name="back end", kind="mask+istft", macs=0)

_CALLS, _INSTRUCTION_BUDGET = (8, 250), 1e8
_MOST_STAGE_COUNTS = 10_000
"""The board sends its counts a byte at a time, so a deep network's stages are counted over fewer calls."""
_NEARLY_WORST = 0.999
"""The first call with this share of the worst call's instructions is traced, which spares running the others again."""


@dataclass(frozen=True)
class Stage:
    name: str
    kind: str
    macs: int
    instructions: int
    cycles: int | None
    multiply_limit: int


@dataclass(frozen=True)
class Profile:
    """`instructions` and `cycles` are those of the worst call. Cycles are modelled, as docs/performance.md describes.

    Without LLVM, `cycles` is None here and in each stage, and `note` says what to install.
    `multiply_limit` is the cycles that the multiply pipe needs for the multiply-adds alone.
    RAM is one context, statics and the stack; flash is what init and process link, without the self-test.
    `weight_bytes` are read for each call. `load` is by clock in MHz.
    """

    core: str
    compiler: str
    optimization: str
    calls: int
    instructions: int
    mean_instructions: int
    cycles: int | None
    multiply_limit: int
    macs: int
    ram_bytes: int
    stack_bytes: int
    flash_bytes: int
    weight_bytes: int
    load: dict[float, float]
    stages: list[Stage]
    note: str | None


@dataclass(frozen=True)
class WorstCall:
    """The costliest call of a stream. `index` is that of the call that was traced."""

    measurement: Measurement
    index: int
    cycles: int | None
    note: str | None = None

    @property
    def instructions(self) -> int:
        return int(self.measurement.instructions.max())

    def cycles_or_estimate(self, needs: Estimate) -> int:
        return estimated_cycles(needs, self.instructions) if self.cycles is None else self.cycles


def sample_calls(bundle: Bundle, runner: CompiledRunner, samples: np.ndarray | None = None) -> np.ndarray:
    """The input of each call: these samples, or built-in noisy speech, or without audio stages seeded noise."""
    audio = bundle.manifest.audio
    calls = int(np.clip(_INSTRUCTION_BUDGET // max(1, bundle.manifest.estimate.instructions), *_CALLS))
    if not audio:
        rng, inputs = np.random.default_rng(0), runner.inputs
        noise = {k: inputs[k].quantize(rng.uniform(-1, 1, (calls, *inputs[k].shape))) for k in runner.signal_inputs}
        return runner.pack(noise)
    samples = np.resize(sample_audio(audio.sample_rate), calls * audio.hop) if samples is None else samples
    return to_pcm16(np.resize(samples, (max(1, len(samples) // audio.hop), audio.hop)))


def _cycles_of_call(runner: EmulatorRunner, calls: np.ndarray, index: int) -> list[int]:
    """One figure for the whole call, or from a runner with `per_layer` one for each stage."""
    costs = model_run(runner.image, runner.core, runner.markers, runner.input_for_call(calls, index))
    return [cost.cycles for cost in costs]


def worst_call(runner: EmulatorRunner, calls: np.ndarray) -> WorstCall:
    """Count the instructions of every call, and model the cycles of the one that has the most."""
    measurement = runner.measure(calls)
    index = int(np.argmax(measurement.instructions >= _NEARLY_WORST * measurement.instructions.max()))
    try:
        find_llvm()
    except MissingToolError as error:
        return WorstCall(measurement, index, None, str(error))
    return WorstCall(measurement, index, sum(_cycles_of_call(runner, calls, index)))


def _stages(bundle: Bundle, marked: EmulatorRunner, calls: np.ndarray, worst: WorstCall) -> list[Stage]:
    """A stage's instructions are its mean over the calls, and its cycles are those in the worst call."""
    manifest = bundle.manifest
    layers = [FRONT_END, *manifest.layers, BACK_END]
    counts = marked.measure(calls[: max(1, _MOST_STAGE_COUNTS // len(layers))]).stages.mean(axis=0)
    cycles = [None] * len(layers) if worst.cycles is None else _cycles_of_call(marked, calls, worst.index)
    stages = [
        Stage(
            **vars(layer),
            instructions=round(count),
            cycles=modelled,
            multiply_limit=multiply_limit(layer.macs, marked.core, manifest.precision),
        )
        for layer, count, modelled in zip(layers, counts, cycles, strict=True)
    ]
    return stages if manifest.audio else stages[1:-1]


def profile(
    bundle: Bundle | str | Path,
    *,
    core: str | None = None,
    compiler: str = GCC,
    optimization: str = "3",
    samples: np.ndarray | None = None,
    per_layer: bool = True,
) -> Profile:
    """What `edgekit profile` does. `core` defaults to the target's; `optimization` is what follows -O."""
    bundle = Bundle.open(bundle).require_whole()
    manifest = bundle.manifest
    if manifest.engine != "native":
        raise InputError(
            "This bundle runs on TFLite Micro, which edgekit does not ship and so cannot count. "
            "Count its cycles on your board with --board, or profile an export with --engine native."
        )
    core, flags = core or manifest.target.core, [f"-O{optimization}"]
    runner = EmulatorRunner(bundle.c_sources, core, compiler, flags)
    calls = sample_calls(bundle, runner, samples)
    worst = worst_call(runner, calls)
    whole = worst.measurement
    flash, static = runner.footprint()
    stages = []
    if per_layer:
        stages = _stages(bundle, EmulatorRunner(bundle.c_sources, core, compiler, flags, per_layer=True), calls, worst)
    load = {}
    if manifest.audio and core == manifest.target.core:
        load = loads(worst.cycles_or_estimate(manifest.estimate), manifest.audio, manifest.target)
    return Profile(
        core=core,
        compiler=compiler,
        optimization=flags[0],
        calls=len(whole.instructions),
        instructions=worst.instructions,
        mean_instructions=round(whole.instructions.mean()),
        cycles=worst.cycles,
        multiply_limit=multiply_limit(manifest.macs, core, manifest.precision),
        macs=manifest.macs,
        ram_bytes=static + whole.stack_bytes,
        stack_bytes=whole.stack_bytes,
        flash_bytes=flash,
        weight_bytes=weight_bytes(manifest),
        load=load,
        stages=stages,
        note=worst.note,
    )
