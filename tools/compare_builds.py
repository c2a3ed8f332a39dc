"""Runs speech through many builds of a bundle, and counts the samples that differ from those of `edgekit enhance`.

The builds are for the desktop and both emulated cores, with gcc and clang in their default dialect, at every level.
The desktop's builds use all of its instructions, so that the compiler is free to fuse products and sums.

\b
  python -m tools.compare_builds BUNDLE RECORDING...
"""

import itertools
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
import numpy as np

from edgekit.audio.files import to_pcm16
from edgekit.audio.reader import read_mono
from edgekit.bundle.folder import Bundle
from edgekit.runners.emulator import EmulatorRunner
from edgekit.runners.host import HostContext, HostRunner
from edgekit.runners.toolchain import CORES, GCC, build_host

_DESKTOP = "desktop"
_PLACES = (_DESKTOP, *CORES)
_COMPILERS = ("gcc", "clang-19")
_LEVELS = ("0", "g", "1", "2", "3", "s")
_DEFAULT_DIALECT = "-std=gnu17"
_PATH = click.Path(exists=True, path_type=Path)


def _on_desktop(bundle: Bundle, compiler: str, flags: list[str], pcm: np.ndarray) -> np.ndarray:
    """Through the bundle's own example, which enhances standard input and then flushes its delay."""
    sources = bundle.c_sources
    flags = [*flags, "-march=native", f"-I{bundle.path.resolve() / 'include'}", *sources.flags]
    with tempfile.TemporaryDirectory() as folder:
        files = [*sources.files, bundle.path / "examples/main.c"]
        program = build_host(files, Path(folder) / "example", flags, [compiler])
        done = subprocess.run([program], input=pcm.tobytes(), stdout=subprocess.PIPE, check=True)
    return np.frombuffer(done.stdout, np.int16, len(pcm))


def _enhanced(bundle: Bundle, place: str, compiler: str, level: str, pcm: np.ndarray) -> np.ndarray:
    flags = [_DEFAULT_DIALECT, f"-O{level}"]
    if place == _DESKTOP:
        return _on_desktop(bundle, compiler, flags, pcm)
    return EmulatorRunner(bundle.c_sources, place, GCC if compiler == "gcc" else compiler, flags).process(pcm)


@click.command(help=__doc__)
@click.argument("bundle", type=_PATH)
@click.argument("recordings", type=_PATH, nargs=-1, required=True)
@click.option("--seconds", default=60.0, show_default=True, help="Taken from the start of the joined recordings.")
@click.option("--on", "places", type=click.Choice(_PLACES), multiple=True, default=_PLACES, help="[default: all]")
@click.option("-O", "levels", type=click.Choice(_LEVELS), multiple=True, default=_LEVELS, help="[default: all]")
@click.option("--jobs", type=click.IntRange(1), default=1, show_default=True, help="Builds to run at once.")
def main(
    bundle: Path,
    recordings: tuple[Path, ...],
    seconds: float,
    places: tuple[str, ...],
    levels: tuple[str, ...],
    jobs: int,
) -> None:
    opened = Bundle.open(bundle)
    audio = opened.manifest.audio
    if not audio:
        raise click.UsageError("This bundle has no audio interface. Give the bundle of a speech enhancer.")
    joined = np.concatenate([read_mono(path, audio.sample_rate, seconds) for path in recordings])
    samples = joined[: round(seconds * audio.sample_rate)]
    samples = samples[: len(samples) // audio.hop * audio.hop]
    pcm = to_pcm16(samples)
    expected = to_pcm16(HostContext(HostRunner(opened.c_sources)).process_pcm(samples))
    print(f"Comparing {len(pcm) / audio.sample_rate:.1f} s, which is {len(pcm):,} samples", flush=True)

    def count_differences(build: tuple[str, str, str]) -> int:
        place, compiler, level = build
        differing = int(np.count_nonzero(_enhanced(opened, place, compiler, level, pcm) != expected))
        print(f"{place}, {compiler} -O{level}: {differing:,} differ", flush=True)
        return differing

    with ThreadPoolExecutor(jobs) as pool:
        if sum(pool.map(count_differences, itertools.product(places, _COMPILERS, levels))):
            sys.exit(1)


if __name__ == "__main__":
    main()
