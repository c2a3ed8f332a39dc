"""Print the tables of docs/performance.md: instructions for a whole hop on the emulator, beside the baselines.

python tools/bench.py [--audio SPEECH.wav] [--quick]
"""

import shutil
import tempfile
from functools import cache
from pathlib import Path

import click

from edgekit.audio.reader import read_mono
from edgekit.bundle.folder import Bundle
from edgekit.export import export_preset
from edgekit.models.presets import Precision
from edgekit.profile import Profile, profile
from edgekit.runners.toolchain import CORES, GCC

# FastEnhancer-T's network alone, as docs/performance.md describes: instructions on each core, flash and arena in KB.
BASELINES = {
    "TFLite Micro + CMSIS-NN, int8": (6490, 10080, 165, 30),
    "The same, activations patched to tables": (1255, 4921, 168, 34),
    "TFLite Micro + CMSIS-NN, 16x8": (1772, 4771, 162, 46),
    "TFLite Micro, float32": (9148, 9623, 318, 63),
}
OTHERS: list[tuple[str, Precision]] = [
    ("fastenhancer_b", "int8"),
    ("fastenhancer_s", "int8"),
    ("fastenhancer_m", "int8"),
    ("deepfilternet3", "int16x8"),
]


def _row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def _head(*cells: str) -> None:
    print(f"\n| {' | '.join(cells)} |\n|---|{'---:|' * (len(cells) - 1)}")


def _k(count: float) -> str:
    return f"{count / 1000:,.0f} K"


def _sizes(result: Profile) -> list[str]:
    return [f"{size / 1000:,.1f} KB" for size in (result.flash_bytes, result.ram_bytes)]


@click.command(help=__doc__)
@click.option("--audio", type=click.Path(exists=True, path_type=Path), help="[default: the built-in noisy speech]")
@click.option("--weights", help="For FastEnhancer-T.  [default: starter]")
@click.option("--quick", is_flag=True, help="Only FastEnhancer-T.")
def main(audio: Path | None, weights: str | None, quick: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:

        @cache
        def export(preset: str, precision: Precision) -> Bundle:
            chosen = {"fastenhancer_t": weights, "deepfilternet3": None}.get(preset, "vd")
            output = Path(folder) / f"{preset}-{precision}"
            return export_preset(preset, precision=precision, weights=chosen, target="cortex-m55", output=output)

        @cache
        def measure(preset: str, precision: Precision, core: str, compiler: str = GCC, level: str = "3") -> Profile:
            bundle = export(preset, precision)
            assert bundle.manifest.audio
            samples = read_mono(audio, bundle.manifest.audio.sample_rate, 2) if audio else None
            return profile(bundle, core=core, compiler=compiler, optimization=level, samples=samples, per_layer=False)

        print("Instructions, emulated; not cycles. edgekit: the worst whole hop. Baselines: the network alone.")
        _head("FastEnhancer-T", "Cortex-M55", "Cortex-M4F", "Flash, M55", "RAM, M55")
        precisions: tuple[Precision, ...] = ("int8", "int16x8", "float32")
        for precision in precisions:
            m55, m4 = (measure("fastenhancer_t", precision, core) for core in CORES)
            _row(f"edgekit, {precision}", _k(m55.instructions), _k(m4.instructions), *_sizes(m55))
        for label, (on_m55, on_m4, flash, arena) in BASELINES.items():
            _row(label, f"{on_m55:,} K", f"{on_m4:,} K", f"{flash} KB", f"{arena} KB")

        _head("FastEnhancer-T", "-O3", "-O2", "-Os", "Flash, -O3", "RAM, -O3")
        for precision, core in (("int8", "cortex-m55"), ("int16x8", "cortex-m55"), ("int8", "cortex-m4")):
            for compiler in filter(shutil.which, (GCC, "clang-19")):
                results = [measure("fastenhancer_t", precision, core, compiler, level) for level in "32s"]
                _row(f"{precision}, {core}, {compiler}", *(_k(r.instructions) for r in results), *_sizes(results[0]))

        _head("On Cortex-M55", "Multiply-adds", "Instructions", "For each multiply-add", "Flash", "RAM")
        for preset, precision in [("fastenhancer_t", precisions[0]), *([] if quick else OTHERS)]:
            result = measure(preset, precision, "cortex-m55")
            ratio = f"{result.instructions / result.macs:.3f}"
            _row(f"{preset}, {precision}", _k(result.macs), _k(result.instructions), ratio, *_sizes(result))


if __name__ == "__main__":
    main()
