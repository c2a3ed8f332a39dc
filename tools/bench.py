"""Profile the presets and a folder of models, and print the table of docs/performance.md as Markdown.

The model with the least lead over the peer comes first. The peer is TFLite Micro with CMSIS-NN. Its figures are quoted
from peer.csv, and docs/performance.md says how they were measured. Nothing is downloaded.

\b
  python tools/bench.py --models FOLDER --weights FOLDER
  python tools/bench.py --reuse --only 'mlperf_*' --build m55-gcc
"""

import csv
import dataclasses
import fnmatch
import hashlib
import json
import math
import re
import sys
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import click

from edgekit.audio.reader import read_mono
from edgekit.bundle.fit import thousands
from edgekit.bundle.folder import MANIFEST, REFERENCE, Bundle, write_bundle
from edgekit.bundle.render import Recipe, Renderer
from edgekit.cycles.llvm import find_llvm
from edgekit.errors import CheckError, InputError, MissingToolError
from edgekit.export import export_model, export_preset
from edgekit.models.presets import Precision
from edgekit.profile import profile
from edgekit.runners.toolchain import GCC

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "build/bench"
PEER_FILE = Path(__file__).with_name("peer.csv")
BUILDS = {
    "m55-gcc": ("cortex-m55", GCC),
    "m55-clang": ("cortex-m55", "clang-19"),
    "m4-gcc": ("cortex-m4", GCC),
    "m4-clang": ("cortex-m4", "clang-19"),
}
# Each preset with its precision and its weight file. FastEnhancer-T's weights come with edgekit.
PRESETS: list[tuple[str, Precision, str | None]] = [
    ("fastenhancer_t", "int8", None),
    ("fastenhancer_t", "int16x8", None),
    ("fastenhancer_t", "float32", None),
    ("fastenhancer_b", "int8", "fastenhancer_b.spec.onnx"),
    ("fastenhancer_s", "int8", "fastenhancer_s.spec.onnx"),
    ("fastenhancer_m", "int8", "fastenhancer_m.spec.onnx"),
    ("deepfilternet3", "int16x8", "DeepFilterNet3_onnx.tar.gz"),
]
_HEADLINE = "fastenhancer_t-int8"
_PEER_MEMORY = ("162 KB", "46 KB")
"""The peer's flash and arena for the headline."""
_TARGET = "cortex-m55"
_EXISTING = click.Path(exists=True, path_type=Path)

Figures = dict[str, Any]
"""The fields of a `Profile`."""


def _recompiled(bundle: Bundle) -> Bundle:
    """The same network with today's C. This spares converting and quantizing, and never measures old kernels."""
    recipe = Recipe(**{key: value for key, value in bundle.manifest if key in Recipe.__dataclass_fields__})
    renderer = Renderer(recipe, bundle.network, bundle.read(REFERENCE))
    return write_bundle(bundle.path, renderer.manifest, renderer.files())


def _preset_bundle(preset: str, precision: Precision, weights: Path | None, output: Path, reuse: bool) -> Bundle:
    if reuse and (output / MANIFEST).exists():
        return _recompiled(Bundle.open(output))
    if weights and not weights.exists():
        raise InputError(f"It needs {weights.name} in the folder that --weights names.")
    return export_preset(preset, precision=precision, weights=weights, target=_TARGET, output=output)


def _model_bundle(file: Path, output: Path) -> Bundle:
    """States that a file does not name stay ordinary inputs and outputs, as they are for the peer."""
    try:
        return export_model(file, target=_TARGET, output=output)
    except InputError:
        return export_model(file, states="none", target=_TARGET, output=output)


def _bundles(
    models: Path | None, weights: Path, only: tuple[str, ...], folder: Path, reuse: bool, resume: bool
) -> Iterator[Bundle]:
    """Exports each chosen model into a folder of its name, and says why if one is refused."""
    presets = {f"{preset}-{precision}": (preset, precision, file) for preset, precision, file in PRESETS}
    files = {file.stem: file for file in sorted(models.glob("*.tflite"))} if models else {}
    names = [name for name in (*presets, *files) if any(fnmatch.fnmatch(name, pattern) for pattern in only)]
    if not names:
        raise click.UsageError(f"--only matches none of {', '.join([*presets, *files])}.")
    for name in names:
        print(f"Exporting {name}", file=sys.stderr)
        try:
            if resume and (folder / name / MANIFEST).exists():
                yield Bundle.open(folder / name)
            elif name in files:
                yield _model_bundle(files[name], folder / name)
            else:
                preset, precision, file = presets[name]
                yield _preset_bundle(preset, precision, weights / file if file else None, folder / name, reuse)
        except (CheckError, InputError) as error:
            print(f"Skipped {name}: {error}", file=sys.stderr)


def figures_file(bundle: Bundle, build: str, optimization: str = "3") -> Path:
    """Where a build's figures are kept. The name changes whenever the bundle's C does."""
    sources = sorted(digest for path, digest in bundle.manifest.files.items() if path.startswith(("src/", "include/")))
    key = hashlib.sha256("".join(sources).encode()).hexdigest()[:12]
    return bundle.path.parent / "figures" / f"{bundle.path.name}.{build}.O{optimization}.{key}.json"


def _figures(bundle: Bundle, build: str, optimization: str, audio: Path | None, reuse: bool) -> Figures:
    """Figures for the user's own audio are neither kept nor reused."""
    file, info = figures_file(bundle, build, optimization), bundle.manifest.audio
    samples = read_mono(audio, info.sample_rate, 2) if audio and info else None
    if reuse and samples is None and file.exists():
        return json.loads(file.read_text(encoding="utf-8"))
    core, compiler = BUILDS[build]
    result = profile(bundle, core=core, compiler=compiler, optimization=optimization, samples=samples, per_layer=False)
    figures = dataclasses.asdict(result)
    if samples is None:
        file.parent.mkdir(exist_ok=True)
        file.write_text(json.dumps(figures), encoding="utf-8")
    return figures


def _kilobytes(size: int) -> str:
    return f"{size / 1000:,.1f} KB"


def _row(name: str, builds: dict[str, Figures], peer: dict[str, str]) -> tuple[float, dict[str, str]]:
    """A model's least lead over the peer, and its cells by heading. The first build gives the memory."""
    first = next(iter(builds.values()))
    leads, cells = [], {"Multiply-adds": thousands(first["macs"])}
    for core, unit in (("m55", "cycles"), ("m4", "instructions")):
        ours = {build.partition("-")[2]: found[unit] for build, found in builds.items() if build.startswith(f"{core}-")}
        theirs = int(peer.get(f"{core}_{unit}") or 0)
        if ours:
            for who, count in {"peer": theirs, **ours}.items():
                cells[f"{core.upper()} {unit}, {who}"] = thousands(count) if count else ""
            if theirs:
                leads.append((theirs / max(ours.values()), core.upper()))
    for build, found in builds.items():
        if build.startswith("m4-"):
            cells[f"M4 cycles, {build.partition('-')[2]}"] = thousands(found["cycles"])
    cells |= {"RAM": _kilobytes(first["ram_bytes"]), "Flash": _kilobytes(first["flash_bytes"])}
    lead, core = min(leads, default=(math.inf, ""))
    return lead, {"Model": name, "Least lead": f"{lead:.2f} ({core})" if leads else "", **cells}


def _peers() -> dict[str, dict[str, str]]:
    with PEER_FILE.open(encoding="utf-8", newline="") as file:
        return {row["model"]: row for row in csv.DictReader(file)}


def _markdown(headings: list[str], rows: list[list[str]]) -> str:
    head, *body = (f"| {' | '.join(cells)} |" for cells in (headings, *rows))
    return "\n".join([head, "|---|" + "---:|" * (len(headings) - 1), *body])


def table(results: dict[str, dict[str, Figures]]) -> str:
    """The figures of each model and build as Markdown, with the least lead first."""
    peers = _peers()
    ranked = sorted((_row(name, builds, peers.get(name, {})) for name, builds in results.items()), key=lambda r: r[0])
    return _markdown(list(ranked[0][1]), [list(row.values()) for _, row in ranked])


def _headline(builds: dict[str, Figures]) -> str:
    """The README's table, for FastEnhancer-T at int8."""
    m55, m4, peer = builds["m55-gcc"], builds["m4-gcc"], _peers()[_HEADLINE]
    ours = [thousands(m55["cycles"]), thousands(m4["instructions"])]
    ours += [_kilobytes(m55["flash_bytes"]), _kilobytes(m55["ram_bytes"])]
    theirs = [thousands(int(peer["m55_cycles"])), thousands(int(peer["m4_instructions"])), *_PEER_MEMORY]
    return _markdown(
        ["", "Cortex-M55, modelled cycles", "Cortex-M4F, instructions", "Flash", "RAM"],
        [
            ["**edgekit**, audio in to audio out", *(f"**{cell}**" for cell in ours)],
            ["TFLite Micro + CMSIS-NN at its best (16x8), network alone", *theirs],
        ],
    )


def _write(page: Path, text: str) -> None:
    """Replaces what stands between the page's two markers."""
    marked = re.compile(r"(?<=<!-- make bench -->\n).*?(?=<!-- end -->)", re.DOTALL)
    page.write_text(marked.sub(f"\n{text}\n\n", page.read_text(encoding="utf-8")), encoding="utf-8")


@click.command(help=__doc__)
@click.option("--models", type=_EXISTING, envvar="EDGEKIT_BENCH_MODELS", show_envvar=True, help="Of .tflite files.")
@click.option(
    "--weights",
    type=_EXISTING,
    default=".",
    envvar="EDGEKIT_WEIGHTS_DIR",
    show_envvar=True,
    help="The folder with the presets' released weights.",
)
@click.option("--only", multiple=True, default=["*"], help="A model's name, or a pattern. May be repeated.")
@click.option(
    "--build",
    "builds",
    type=click.Choice(list(BUILDS)),
    multiple=True,
    default=["m55-gcc", "m55-clang", "m4-gcc"],
    show_default=True,
    help="May be repeated.",
)
@click.option("-O", "optimization", type=click.Choice(["0", "1", "2", "3", "s"]), default="3", show_default=True)
@click.option("--audio", type=_EXISTING, help="[default: the built-in noisy speech]")
@click.option(
    "--folder", type=click.Path(path_type=Path), default=FOLDER, help="For the exports.  [default: build/bench]"
)
@click.option("--reuse", is_flag=True, help="Keep the folder's quantized presets, and its figures for unchanged C.")
@click.option("--resume", is_flag=True, help="Keep the folder's bundles and figures as they are, with their old C.")
@click.option("--jobs", type=click.IntRange(1), default=1, show_default=True, help="Builds to profile at once.")
@click.option("--write", is_flag=True, help="Put the figures into docs/performance.md and README.md.")
def main(
    models: Path | None,
    weights: Path,
    only: tuple[str, ...],
    builds: tuple[str, ...],
    optimization: str,
    audio: Path | None,
    folder: Path,
    reuse: bool,
    resume: bool,
    jobs: int,
    write: bool,
) -> None:
    try:
        find_llvm()
    except MissingToolError as error:
        raise click.ClickException(str(error)) from None
    bundles = list(_bundles(models, weights, only, folder, reuse, resume))
    results: dict[str, dict[str, Figures]] = {}
    with ThreadPoolExecutor(jobs) as pool:
        running: dict[str, dict[str, Future[Figures]]] = {
            bundle.path.name: {
                build: pool.submit(_figures, bundle, build, optimization, audio, reuse or resume) for build in builds
            }
            for bundle in bundles
        }
        for name, futures in running.items():
            print(f"Profiling {name}", file=sys.stderr)
            try:
                results[name] = {build: future.result() for build, future in futures.items()}
            except (CheckError, InputError, MissingToolError) as error:
                print(f"Failed {name}: {error}", file=sys.stderr)
    if results:
        print("Cycles are modelled, and instructions are emulated. The lead is the peer's figure over edgekit's.\n")
        print(table(results))
    if not results or len(results) < len(bundles):
        sys.exit(1)
    if write:
        _write(ROOT / "docs/performance.md", table(results))
        if {"m55-gcc", "m4-gcc"} <= results.get(_HEADLINE, {}).keys():
            _write(ROOT / "README.md", _headline(results[_HEADLINE]))


if __name__ == "__main__":
    main()
