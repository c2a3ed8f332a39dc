"""The whole of verify: which checks a bundle gets, and in what order."""

import contextlib
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from edgekit.audio.files import Paths, as_paths
from edgekit.audio.samples import sample_audio
from edgekit.bundle.folder import MODEL, REFERENCE, Bundle
from edgekit.bundle.tflm import plan_micro
from edgekit.compiler.operators import all_rules
from edgekit.errors import CheckError, InputError
from edgekit.graph.reader import read_graph
from edgekit.graph.states import signals
from edgekit.graph.tensor import Values
from edgekit.material.frames import KEPT_FRAMES, Frames, read_sequences
from edgekit.models.stream import start_stream
from edgekit.profile import WorstCall, sample_calls, worst_call
from edgekit.runners.base import frame_count
from edgekit.runners.board import BoardRunner
from edgekit.runners.emulator import EmulatorRunner
from edgekit.runners.host import HostContext, HostRunner
from edgekit.runners.link import DEFAULT_BAUD
from edgekit.runners.litert import LiteRTStreamRunner
from edgekit.runners.micro import MicroRunner
from edgekit.verify import closed_loop, exactness, inside, metrics, quality, structure
from edgekit.verify.board import board_checks
from edgekit.verify.conditions import Condition, builtin_conditions, own_conditions
from edgekit.verify.original import against_original
from edgekit.verify.result import Check, Outcome, Verdict, judged
from edgekit.verify.tensor_gate import TensorAgreement, tensor_agreement

Progress = Callable[[str, float], None]
"""Gets what is being done, and the share of all work that is done."""

_EXACT_FRAMES, _EXACT_MACS = (100, 1000), 1.2e9
_EXACT_HOPS = 250
_EXACT_VALUES = 20_000_000
_MOST_BEYOND_RANGE = 0.01
_AUDIO_SHARE = 0.6
_NO_FLOAT = "the model was an integer file already, so there is no float to compare with"
_ENGINE_SKIPPED = "it needs your build of the library, so run the self-test there; the C here ran its own kernels"


def verify(
    bundle: Bundle | str | Path,
    *,
    audio: Paths = (),
    clean: Paths = (),
    frames: Frames | None = None,
    emulate: bool = False,
    board: str | None = None,
    baud: int = DEFAULT_BAUD,
    progress: Progress = lambda label, share: None,
) -> Verdict:
    """What `edgekit verify` does, without the report. A failed check is in the verdict; bad input raises."""
    bundle = Bundle.open(bundle)
    info = bundle.manifest.audio
    if clean and not audio:
        raise InputError("--clean gives the references of your own recordings. Give those with --audio.")
    if (frames is not None) if info else audio:
        raise InputError("A speech enhancer takes --audio, and any other model takes --frames. Use the other.")
    conditions = []
    if info and audio:
        conditions = own_conditions(as_paths(audio), as_paths(clean), info.sample_rate)
    elif info:
        conditions = builtin_conditions(info.sample_rate)
    verifier = _Verifier(bundle, frames, progress)
    # The board comes first, so that a wrong port is reported at once. An edited bundle is not run there either.
    on_board = []
    if board is not None and not bundle.changes():
        on_board = verifier.on_board(board, baud, conditions[0] if audio else None)
    verdict = verifier.run(conditions, bool(audio), emulate)
    verdict.checks += on_board
    return verdict


class _Verifier:
    """Each runner is made by the first check that needs it, so a fault in one fails only its own checks."""

    def __init__(self, bundle: Bundle, frames: Frames | None, progress: Progress) -> None:
        self.bundle, self.manifest, self.progress = bundle, bundle.manifest, progress
        self.verdict, self.macs = Verdict(bundle), bundle.manifest.macs
        kept = bundle.beside / KEPT_FRAMES
        self.worst_call: WorstCall | None = None
        self.sequences: list[Values] = []
        if not self.manifest.pipeline and (frames is not None or kept.exists()):
            specs = bundle.c_sources.inputs
            inputs = {name: specs[name] for name in signals(specs)}
            self.sequences = read_sequences(kept if frames is None else frames, inputs)

    def run(self, conditions: list[Condition], own_audio: bool, emulate: bool) -> Verdict:
        bundle, is_integer = self.bundle, self.manifest.precision != "float32"
        self.verdict.checks += [Check.run(name, partial(check, bundle)) for name, check in structure.CHECKS.items()]
        if bundle.changes():
            self.verdict.checks.append(Check("The rest", "skipped", "an edited bundle is not run; export it again"))
            return self.verdict
        has_float = not self.manifest.source_is_integer
        checks: dict[str, Callable[[], Outcome] | None] = {
            f"{'LiteRT' if self.manifest.preset else 'C'} against float": self.against_float,
            "Whole graph": self.whole_graph if self.manifest.whole_graph else None,
            "Self-test, host": lambda: exactness.selftest(self.host),
            "LiteRT against C": self.against_litert if has_float and self.litert_is_exact() else None,
            "TFLite Micro against C": self.against_micro,
            "TFLite Micro on your file against C": None if has_float else self.against_original,
            "State saturation": self.saturation if is_integer and has_float else None,
            "Emulator": self.emulated if emulate else lambda: ("skipped", "add --emulate to run it on QEMU"),
            "Real time": self.real_time if self.manifest.audio else None,
            "TFLite Micro engine": (lambda: ("skipped", _ENGINE_SKIPPED)) if self.manifest.engine == "tflm" else None,
        }
        share = 1 - _AUDIO_SHARE if conditions else 1
        for done, (name, check) in enumerate(checks.items()):
            if check:
                self.progress(name, share * done / len(checks))
                self.verdict.checks.append(Check.run(name, check))
        if conditions:
            ready = Check.run("Audio", lambda: judged(bool(self.host and self.exact), ""))
            self.verdict.checks += self.listen(conditions, own_audio) if ready.status == "pass" else [ready]
        return self.verdict

    @cached_property
    def host(self) -> HostRunner:
        return HostRunner(self.bundle.c_sources)

    @cached_property
    def exact(self) -> LiteRTStreamRunner:
        return LiteRTStreamRunner(self.bundle.read(REFERENCE))

    @cached_property
    def frames(self) -> Values:
        """Real-valued frames for comparing runtimes: as many as TFLite Micro's slow reference kernels allow."""
        count = int(np.clip(_EXACT_MACS / max(1, self.macs), *_EXACT_FRAMES))
        values = sum(tensor.size for tensor in (*self.host.inputs.values(), *self.host.outputs.values()))
        count = min(count, max(4, _EXACT_VALUES // values))
        if pipeline := self.manifest.pipeline:
            return pipeline.features(np.resize(sample_audio(pipeline.stft.sample_rate), count * pipeline.stft.hop))
        if self.sequences:
            first = self.sequences[:count]
            return {name: np.concatenate([s[name][:count] for s in first])[:count] for name in first[0]}
        return exactness.noise({name: self.host.inputs[name] for name in self.host.signal_inputs}, count)

    @cached_property
    def expected(self) -> Values:
        return exactness.from_start(self.host, self.frames)

    def litert_is_exact(self) -> bool:
        """LiteRT's reference kernels round integers as TFLite Micro's do only at int8, and not in every operator."""
        try:
            kinds = {op.name for op in read_graph(self.bundle.network).operators}
        except InputError:
            return True
        agrees = all(rule.micro.litert_agrees for name, rule in all_rules().items() if name in kinds)
        return self.manifest.precision == "float32" or (self.manifest.precision == "int8" and agrees)

    def against_float(self) -> Outcome:
        if self.manifest.source_is_integer:
            return "skipped", _NO_FLOAT
        runner = LiteRTStreamRunner(self.bundle.network) if self.manifest.preset else self.host
        pipeline, gate = self.manifest.pipeline, self.manifest.gate
        agreement: closed_loop.Agreement | TensorAgreement
        if pipeline and gate:
            agreement = closed_loop.audio_agreement(pipeline, gate, runner, self.exact, self.macs)
        elif self.sequences:
            agreement = tensor_agreement(self.sequences, read_graph(self.bundle.read(REFERENCE)), runner, self.exact)
        else:
            return "skipped", "it needs frames of real input: give them with --frames"
        return judged(agreement.passed, f"in closed loop, {agreement}")

    def whole_graph(self) -> Outcome:
        assert self.manifest.pipeline
        framing = self.manifest.pipeline.framing
        samples = sample_audio(framing.sample_rate, framing.hop)
        spectra = framing.analyze(samples).view(np.float32).reshape(-1, framing.bins, 1, 2)
        enhanced = LiteRTStreamRunner(self.bundle.read(MODEL)).run({"spec_in": spectra})["spec_out"]
        found = framing.synthesize(enhanced.view(np.complex64).reshape(-1, framing.bins))
        decibels = metrics.snr(HostContext(self.host).process(samples), found)
        return judged(decibels >= exactness.FLOAT_GATE_DB, f"{decibels:.0f} dB from the host C's audio")

    def against_litert(self) -> Outcome:
        return exactness.same_network(LiteRTStreamRunner(self.bundle.network), self.expected, self.frames)

    def against_micro(self) -> Outcome:
        network = self.bundle.network
        return exactness.same_network(
            MicroRunner(network, plan_micro(read_graph(network)).arena_bytes), self.expected, self.frames
        )

    def against_original(self) -> Outcome:
        stored = {name: self.host.quantize(name, values) for name, values in self.frames.items()}
        return against_original(self.bundle, stored, self.expected)

    def saturation(self) -> Outcome:
        if not (self.manifest.pipeline or self.sequences):
            return "skipped", "it needs frames of real input: give them with --frames"
        # This list is only a hint, and LiteRT lacks some kernels that TFLite Micro has.
        with contextlib.suppress(CheckError):
            self.verdict.layers = inside.layer_losses(self.bundle.network, self.bundle.read(REFERENCE), self.frames)
        # Streams stay apart here, since joining them could drive an unbounded state further than its user does.
        streams = self.sequences or [self.frames]
        rows = self.verdict.saturation = inside.saturation(self.host, self.exact, streams)
        if beyond := [row for row in rows if row.beyond_range > _MOST_BEYOND_RANGE]:
            shares = ", ".join(f"{row.state} {row.beyond_range:.1%}" for row in beyond)
            return "fail", f"float values outside the range: {shares}. Calibrate on longer or more varied input"
        shares = ", ".join(f"{row.state} {row.at_limit:.1%}" for row in rows)
        return "pass", f"values at a limit: {shares}" if rows else "the model has no states"

    def emulated(self) -> Outcome:
        core = self.manifest.target.core
        runner = EmulatorRunner(self.bundle.c_sources, core)
        outcomes = [exactness.selftest(runner), exactness.same_network(runner, self.expected, self.frames)]
        # Bundles from before the stream interface round their audio stages differently on each core.
        if (audio := self.manifest.audio) and runner.sources.has_stream:
            hops = min(_EXACT_HOPS, frame_count(self.frames))
            samples = sample_audio(audio.sample_rate, audio.hop)[: hops * audio.hop]
            outcomes.append(exactness.same_audio(runner, self.host, samples, self.bundle.has_floats))
        for status, detail in outcomes:
            if status != "pass":
                raise CheckError(f"{core}: {detail}")
        detail = ", ".join(detail for _, detail in outcomes[1:])
        if self.manifest.engine != "native":
            return "pass", f"{core}, with the bundle's own kernels: self-test passed, {detail}"
        worst = self.worst_call = worst_call(runner, sample_calls(self.bundle, runner))
        passed = f"{core}: self-test passed, {detail}; at most {worst.instructions:,} instructions"
        if worst.cycles is None:
            return "pass", f"{passed} a call. {worst.note}"
        return "pass", f"{passed} and {worst.cycles:,} modelled cycles a call"

    def on_board(self, port: str, baud: int, recordings: Condition | None) -> list[Check]:
        with BoardRunner(self.bundle.c_sources, port, baud) as board:
            return board_checks(board, self.bundle, lambda: self.host, lambda: self.frames, recordings, self.progress)

    def real_time(self) -> Outcome:
        return structure.real_time(self.bundle, self.worst_call)

    def listen(self, conditions: list[Condition], own_audio: bool) -> list[Check]:
        audio, pipeline, gate = self.manifest.audio, self.manifest.pipeline, self.manifest.gate
        assert audio and pipeline and gate
        listener = quality.Listener(
            audio, lambda: start_stream(pipeline, self.exact).process, lambda: HostContext(self.host).process
        )
        total, done = sum(condition.seconds for condition in conditions), 0.0

        def heard(name: str, seconds: float) -> None:
            nonlocal done
            done += seconds
            self.progress(f"Listening: {name}", 1 - _AUDIO_SHARE * max(0, 1 - done / total))

        rows = self.verdict.quality = [listener.listen(c, partial(heard, c.name)) for c in conditions]
        self.verdict.excerpt = listener.excerpt
        return quality.checks(rows, gate, pipeline.follows_level, own_audio)
