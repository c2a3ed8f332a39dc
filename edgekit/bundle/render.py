"""From the final .tflite to the files of a bundle."""

import hashlib
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from edgekit import __version__
from edgekit.audio.pipeline import Pipeline
from edgekit.bundle.agent import agent_files
from edgekit.bundle.costs import work_of
from edgekit.bundle.fit import check_fit, estimate
from edgekit.bundle.folder import MODEL, REFERENCE, write_files
from edgekit.bundle.layout import AudioStages, Layout
from edgekit.bundle.manifest import Engine, Gate, Interface, LayerInfo, Manifest, WeightSource
from edgekit.bundle.names import tensor_identifiers
from edgekit.bundle.notices import weights_licence, with_notices
from edgekit.bundle.pack import pack_files
from edgekit.bundle.selftest import record
from edgekit.bundle.targets import Target
from edgekit.bundle.tflm import plan_micro
from edgekit.common.rendering import c_type, render, runtime_headers
from edgekit.compiler import compile_network
from edgekit.graph.reader import read_graph
from edgekit.models.family import Settings
from edgekit.models.presets import Precision
from edgekit.runners.host import HostRunner
from edgekit.runners.toolchain import CORES

_PACKAGES = ("tensorflow", "keras", "ai-edge-litert", "litert-quantizer", "numpy")
_BUILD_FILES = ("CMakeLists.txt", "module.mk", "nsx-module.yaml", "zephyr/module.yml", "zephyr/Kconfig")
_OTHER_FILES = ("zephyr/CMakeLists.txt", "examples/main.c", "examples/benchmark.c", "README.md", "LICENSE")


@dataclass(frozen=True)
class Recipe:
    """How a bundle's model was made, and for what target.

    With a `pipeline` the bundle has the audio interface, and without one it has the tensor interface.
    `preset`, `params` and `settings` are only recorded in the manifest. A user's own model has none of them.
    """

    name: str
    precision: Precision
    engine: Engine
    target: Target
    weights: WeightSource
    pipeline: Pipeline | None = None
    preset: str | None = None
    params: BaseModel | None = None
    settings: Settings = Settings()  # noqa: RUF009 (frozen)
    calibration: dict[str, int] | None = None
    source_is_integer: bool = False
    state_names: Sequence[tuple[str, str]] = ()
    header: str = ""
    """The user's own text for the top of every source."""


class Renderer:
    """The constructor compiles the network and checks that it fits the target. `files` then renders the bundle."""

    def __init__(self, recipe: Recipe, network: bytes, reference: bytes, whole_graph: bytes | None = None) -> None:
        self._header = recipe.header
        self._model, self._reference = whole_graph or network, reference
        graph, self._program = read_graph(network), compile_network(network)
        self._interface = Interface.of(graph)
        pipeline = recipe.pipeline
        self._stages = stages = AudioStages.of(pipeline) if pipeline else None
        self._layout = layout = Layout.of(self._program, self._interface, stages)
        self._micro = micro = plan_micro(graph) if recipe.engine == "tflm" else None
        audio = stages.audio if stages else None
        weights = len(network) if micro else self._program.constant_bytes
        tables = sum(table.nbytes for table in stages.tables.values()) if stages else 0
        context_bytes = layout.context_bytes(micro.mcu_arena_bytes if micro else None)
        work = work_of(graph, self._program.macs, audio)
        code = 0 if micro else self._program.generated_bytes
        sizes = weights + tables, code, context_bytes
        needs = estimate(work, recipe.target.core, recipe.precision, recipe.engine, *sizes)
        self.fit = check_fit(needs, audio, recipe.target)
        self.manifest = Manifest(
            **{key: value for key, value in vars(recipe).items() if key != "header"},
            whole_graph=bool(whole_graph),
            audio=audio,
            gate=Gate.of(pipeline) if pipeline else None,
            tensors=Interface.of(read_graph(whole_graph)) if whole_graph else self._interface,
            layers=[LayerInfo(name=layer.name, kind=layer.kind, macs=layer.macs) for layer in self._program.layers],
            estimate=needs,
            files={},
            packages={"edgekit": __version__} | {package: metadata.version(package) for package in _PACKAGES},
        )

    def _model_id(self) -> str:
        """A hash of the network and of its audio pipeline."""
        pipeline = self.manifest.pipeline.model_dump_json() if self.manifest.pipeline else ""
        return hashlib.sha256(self._model + pipeline.encode()).hexdigest()[:16]

    def _template_values(self) -> dict[str, Any]:
        manifest, layout = self.manifest, self._layout
        dtype = np.dtype(layout.inputs[0].tensor.dtype)
        return {
            **(self._stages.template_values() if self._stages else {"audio": None}),
            **vars(layout),
            "tflm": self._micro,
            "name": manifest.name,
            "NAME": manifest.name.upper(),
            "value_type": c_type(dtype),
            "bits": 8 * dtype.itemsize,
            "manifest": manifest,
            "model_id": self._model_id(),
            "weights_licence": weights_licence(manifest.name),
            "fit": self.fit,
            "model": np.frombuffer(self._model, np.uint8),
            "identifiers": tensor_identifiers(manifest.tensors.inputs, manifest.tensors.outputs),
            "core_flags": CORES[manifest.target.core].flags,
        }

    @cached_property
    def _sources(self) -> dict[str, str]:
        """The headers and the C, without the self-test."""
        name, manifest, context = self.manifest.name, self.manifest, self._template_values()
        templates = {
            f"include/{name}.h": "include/interface.h",
            f"include/{name}_model.h": "include/model.h",
            f"src/{name}_engine.h": "src/engine.h",
            f"src/{name}_probe.h": "src/probe.h",
            f"src/{name}.c": "src/audio.c" if manifest.audio else "src/step.c",
        } | ({f"src/{name}_tflm.cc": "src/tflm.cc"} if context["tflm"] else {})
        headers = ["runtime/selftest.h", *(self._stages.headers if self._stages else [])]
        texts = {path: render(f"bundle/{template}.j2", **context) for path, template in templates.items()}
        texts |= {f"src/{path}": text for path, text in (self._program.render(name) | runtime_headers(headers)).items()}
        if self._micro:
            network = f"src/{name}_network.c"
            texts[network] = render("bundle/src/unless_tflm.c.j2", **context, source=texts[network])
        return texts

    @cached_property
    def host(self) -> HostRunner:
        """The bundle's C, built for this machine."""
        with tempfile.TemporaryDirectory(prefix="edgekit-") as folder:
            write_files(Path(folder), {path: text.encode() for path, text in self._sources.items()})
            return HostRunner(self.manifest.c_sources(Path(folder), self._interface), cached=False)

    def files(self) -> dict[str, bytes]:
        """Every file but the manifest. The self-test is recorded from the C itself."""
        name, manifest, context = self.manifest.name, self.manifest, self._template_values()
        texts = dict(self._sources)
        recording = record(self.host, manifest.audio.sample_rate if manifest.audio else None)
        texts[f"src/{name}_selftest.c"] = render("bundle/src/selftest.c.j2", **context, recording=recording)
        if manifest.audio:
            texts[f"src/{name}_stream.c"] = render("bundle/src/stream.c.j2", **context)
            texts |= {f"src/{path}": text for path, text in runtime_headers(["runtime/stream.h"]).items()}
        texts |= agent_files(self._layout, manifest, context)

        sources = sorted(path for path in texts if path.endswith((".c", ".cc")))
        texts |= {path: render(f"bundle/{path}.j2", **context, sources=sources) for path in _BUILD_FILES + _OTHER_FILES}
        if manifest.audio:
            texts["examples/dma.c"] = render("bundle/examples/dma.c.j2", **context)
        texts |= pack_files(name, sources, context)
        texts = with_notices(texts, name, self._header)
        return {path: text.encode() for path, text in texts.items()} | {MODEL: self._model, REFERENCE: self._reference}
