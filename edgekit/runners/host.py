"""A bundle's C, compiled for this machine: on the desktop, this is what the device does."""

import contextlib
import hashlib
import platform
import shutil
import tempfile
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from edgekit.audio.files import from_pcm16, to_pcm16
from edgekit.errors import CheckError, InputError
from edgekit.graph.tensor import Values
from edgekit.runners.compiled import CompiledRunner, CSources
from edgekit.runners.includes import bundle_c_files, check_includes
from edgekit.runners.libraries import Library, NativeLibrary, Sandbox
from edgekit.runners.toolchain import build_host, build_webassembly, chosen_compiler

# Without contraction, the float stages give the same bits on every host, and so does the self-test's recording.
_FLAGS = ["-O3", "-ffp-contract=off", "-fno-math-errno"]
_NATIVE_SUFFIX = {"Windows": ".dll", "Darwin": ".dylib"}.get(platform.system(), ".so")
_MOST_CONTEXT_BYTES = 1 << 28
_BYTES_A_CALL = 1 << 24
_MACS_A_CALL = 1 << 30
"""Long work is split into calls of these sizes, so that each ends well within the sandbox's limits."""

_FUNCTIONS = ("harness_context_bytes", "harness_set_states", "harness_network", "{}_init", "{}_selftest")
_AUDIO_FUNCTIONS = (
    *("harness_audio", "harness_pcm", "harness_traced_hop"),
    *("{}_process", "{}_process_float", "{}_process_spectrum", "{}_flush", "{}_set_attenuation_limit"),
)
_STREAM_FUNCTIONS = (
    *("harness_speech_probability", "harness_stream_bytes", "harness_stream_limit"),
    *("harness_stream_audio", "harness_stream_pcm", "{}_set_bypass", "{}_stream_init", "{}_stream_delay"),
)


def _open(path: Path) -> Library:
    return Sandbox(path.read_bytes()) if path.suffix == ".wasm" else NativeLibrary(path)


def _build(sources: CSources, harness: str, output: Path) -> Path:
    main = output.with_name("edgekit-harness.c")
    main.write_text(harness, encoding="utf-8")
    files, flags = [*sources.files, main], [*_FLAGS, *sources.flags]
    if chosen_compiler():
        return build_host(files, output, [*flags, "-shared", "-fPIC", "-s"])
    patterns = (
        _FUNCTIONS + (_AUDIO_FUNCTIONS if sources.hop else ()) + (_STREAM_FUNCTIONS if sources.has_stream else ())
    )
    functions = [each.format(sources.name) for each in patterns]
    # The self-test is missing while export records it.
    exported = [each for each in functions if not each.endswith("_selftest") or sources.has_selftest]
    return build_webassembly(files, output, flags, exported)


def _load(sources: CSources, cached: bool) -> Library:
    check_includes(sources.folder.parent)
    harness = sources.harness("harness")
    digest = hashlib.sha256(repr((harness, _FLAGS, chosen_compiler(), platform.uname())).encode())
    for file in bundle_c_files(sources.folder.parent):
        digest.update(repr((file.relative_to(sources.folder.parent), file.read_bytes())).encode())
    name = digest.hexdigest()[:32] + (_NATIVE_SUFFIX if chosen_compiler() else ".wasm")
    kept = user_cache_path("edgekit", appauthor=False) / "host" / name
    with contextlib.suppress(OSError, CheckError):
        return _open(kept)
    with tempfile.TemporaryDirectory(prefix="edgekit-", ignore_cleanup_errors=True) as folder:
        built = _build(sources, harness, Path(folder) / name)
        library = _open(built)
        if cached:
            # The cache only saves time, so one that cannot be written is no fault.
            with contextlib.suppress(OSError):
                kept.parent.mkdir(parents=True, exist_ok=True)
                Path(shutil.copy(built, kept.with_suffix(f".{Path(folder).name}"))).replace(kept)
        return library


def _aligned_memory(size: int) -> np.ndarray:
    """Zeroed bytes for a context or a stream."""
    unaligned = np.zeros(size + 15, np.uint8)
    return unaligned[-unaligned.ctypes.data % 16 :][:size]


def _checked_size(size: int) -> int:
    if not 0 < size <= _MOST_CONTEXT_BYTES:
        raise CheckError(f"The bundle's context has {size:,} bytes, which no target holds.")
    return size


class HostRunner(CompiledRunner):
    """The network on the host, and new contexts for the rest of the C interface."""

    def __init__(self, sources: CSources, cached: bool = True) -> None:
        super().__init__(sources)
        self.library = _load(sources, cached)
        self.context_bytes = _checked_size(self.library.call("harness_context_bytes"))
        frame_bytes = self.input_frame.itemsize + self.output_frame.itemsize
        self.frames_a_run = max(1, min(_BYTES_A_CALL // frame_bytes, _MACS_A_CALL // max(1, sources.macs)))
        self._own = HostContext(self)

    def _run_packed(self, states: bytes, frames: np.ndarray) -> np.ndarray:
        results = np.zeros(len(frames) * self.output_frame.itemsize, np.uint8)
        self.library.call("harness_set_states", self._own.memory, np.frombuffer(states, np.uint8))
        self.library.call("harness_network", self._own.memory, frames.view(np.uint8), results, len(frames))
        return results.view(self.output_frame)

    def in_runs(self, frames: np.ndarray) -> list[np.ndarray]:
        """Views of the frames, each short enough for one call of the C."""
        return [frames[start : start + self.frames_a_run] for start in range(0, len(frames), self.frames_a_run)]

    def selftest(self) -> int:
        return HostContext(self).call("selftest")


class HostContext:
    """One initialized `<name>_ctx`: one stream."""

    def __init__(self, runner: HostRunner) -> None:
        self._runner, self._hop = runner, runner.sources.hop or 1
        self.memory = _aligned_memory(runner.context_bytes)
        self.call("init")

    def call(self, function: str, *arguments: np.ndarray | float) -> int:
        """`<name>_<function>(ctx, ...)`."""
        converted = [each if isinstance(each, np.ndarray) else float(each) for each in arguments]
        return self._runner.library.call(f"{self._runner.sources.name}_{function}", self.memory, *converted)

    def process(self, samples: np.ndarray) -> np.ndarray:
        """A whole number of hops through `<name>_process_float`."""
        return self._in_place("harness_audio", np.array(samples, np.float32))

    def process_pcm(self, samples: np.ndarray) -> np.ndarray:
        """The same through `<name>_process`, so rounded to 16 bits on the way in and out."""
        return from_pcm16(self._in_place("harness_pcm", to_pcm16(samples)))

    def set_attenuation_limit(self, db: float) -> None:
        self.call("set_attenuation_limit", db)

    def set_bypass(self, on: bool) -> None:
        self._runner.library.call(f"{self._runner.sources.name}_set_bypass", self.memory, int(on))

    def speech_probability(self) -> float:
        """That of the last hop."""
        probability = np.zeros(1, np.float32)
        self._runner.library.call("harness_speech_probability", self.memory, probability)
        return float(probability[0])

    def _in_place(self, function: str, samples: np.ndarray) -> np.ndarray:
        hops = np.ascontiguousarray(samples).reshape(-1, self._hop)
        for part in self._runner.in_runs(hops):
            self._runner.library.call(function, self.memory, part, part, len(part))
        return hops.ravel()

    def trace(self, pcm: np.ndarray) -> tuple[np.ndarray, Values]:
        """A whole number of hops of 16-bit samples: the output, and the stored inputs that the network got."""
        hops = np.array(pcm, np.int16).reshape(-1, self._hop)
        packed = np.zeros((len(hops), self._runner.input_frame.itemsize), np.uint8)
        for hop, frame in zip(hops, packed, strict=True):
            self._runner.library.call("harness_traced_hop", self.memory, hop, hop, frame)
        features = packed.view(self._runner.input_frame)[:, 0]
        return hops.ravel(), {name: np.array(features[name]) for name in self._runner.signal_inputs}


class HostStream:
    """One initialized `<name>_stream`. `delay` is the samples by which its output lags its input."""

    def __init__(self, runner: HostRunner, sample_rate: int, block: int) -> None:
        library, name = runner.library, runner.sources.name
        if not runner.sources.has_stream:
            raise InputError("This bundle has no stream interface. Export it again.")
        self._runner = runner
        self._memory = _aligned_memory(_checked_size(library.call("harness_stream_bytes")))
        if library.call(f"{name}_stream_init", self._memory, sample_rate, block):
            raise InputError(f"This bundle's stream cannot take blocks of {block} samples at {sample_rate} Hz.")
        self.block = block
        self.delay = library.call(f"{name}_stream_delay", self._memory)

    def set_attenuation_limit(self, db: float) -> None:
        self._runner.library.call("harness_stream_limit", self._memory, float(db))

    def process(self, samples: np.ndarray) -> np.ndarray:
        """A whole number of blocks through `<name>_stream_process_float`."""
        return self._in_place("harness_stream_audio", np.array(samples, np.float32))

    def process_pcm(self, samples: np.ndarray) -> np.ndarray:
        """The same through `<name>_stream_process`, so rounded to 16 bits on the way in and out."""
        return from_pcm16(self._in_place("harness_stream_pcm", to_pcm16(samples)))

    def _in_place(self, function: str, samples: np.ndarray) -> np.ndarray:
        blocks = np.ascontiguousarray(samples).reshape(-1, self.block)
        for part in self._runner.in_runs(blocks):
            self._runner.library.call(function, self._memory, part, len(part), self.block)
        return blocks.ravel()
