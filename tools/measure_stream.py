"""Measures the stream interface and the speech flag of a bundle.

python -m tools.measure_stream sound BUNDLE PAIRS
python -m tools.measure_stream band BUNDLE RECORDING...
python -m tools.measure_stream cycles BUNDLE
"""

import tempfile
from pathlib import Path

import click
import numpy as np
import soundfile
import soxr

from edgekit.audio.rates import StreamInterface
from edgekit.bundle.folder import Bundle
from edgekit.cycles.model import model_run
from edgekit.enhance import Enhancer
from edgekit.runners.toolchain import CORES, build_image
from tools.scoring import Scorer

_PATH = click.Path(exists=True, path_type=Path)
# The input is a sample rate, or 0 for a plain hop. One hop of noise runs between the two marks.
_ONE_HOP = """
#include "board.h"
#include "{name}.h"
static {name}_stream stream;
static int16_t samples[1 << 16];
int main(void)
{{
    int32_t request[2];
    board_read(request, sizeof request);
    const int status = {name}_stream_init(&stream, request[0] ? request[0] : {rate}, request[1]);
    for (uint32_t i = 0, seed = 1; i < (uint32_t)request[1]; i++) {{
        seed = seed * 1664525u + 1013904223u;
        samples[i] = (int16_t)(seed >> 20);
    }}
    board_mark();
    if (request[0]) {{
        {name}_stream_process(&stream, samples, samples);
    }} else {{
        {name}_process({name}_stream_context(&stream), samples, samples);
    }}
    board_mark();
    return status;
}}
"""


@click.group()
def main() -> None:
    """Prints the figures of docs/stream.md."""


@main.command()
@click.argument("bundle", type=_PATH)
@click.argument("pairs", type=_PATH)
def sound(bundle: Path, pairs: Path) -> None:
    """The speech flag's accuracy, and the scores at each rate. PAIRS is a folder with noisy/ and clean/."""
    opened = Bundle.open(bundle)
    assert opened.manifest.pipeline
    scorer = Scorer(opened, pairs)
    flags = scorer.speech_flags()
    for within_db in (20, 30):
        accuracy = scorer.flag_accuracy(flags, within_db)
        print(f"With speech defined as within {within_db} dB, the flag is right in {accuracy:.1%} of frames")
    for rate in StreamInterface.of(opened.manifest.pipeline).rates:
        scores = scorer.scores_at(rate.sample_rate)
        print(f"{rate.sample_rate} Hz:", ", ".join(f"{name} {value:.3f}" for name, value in scores.items()), flush=True)


@main.command()
@click.argument("bundle", type=_PATH)
@click.argument("recordings", type=_PATH, nargs=-1, required=True)
def band(bundle: Path, recordings: tuple[Path, ...]) -> None:
    """The change of the energy above 8 kHz, for clean full-band recordings that are joined into one stream."""
    enhancer = Enhancer(bundle)
    read = [soundfile.read(path, dtype="float32", always_2d=True) for path in recordings]
    for rate in (24000, 32000, 48000):
        samples = np.concatenate([soxr.resample(channels[:, 0], own, rate) for channels, own in read])
        is_upper = np.fft.rfftfreq(len(samples), 1 / rate) > 8000
        before, after = (np.abs(np.fft.rfft(each))[is_upper] for each in (samples, enhancer.enhance(samples, rate)))
        print(f"{rate} Hz: {20 * np.log10(np.linalg.norm(after) / np.linalg.norm(before)):+.1f} dB")


@main.command()
@click.argument("bundle", type=_PATH)
def cycles(bundle: Path) -> None:
    """The modelled cycles that the stream adds to a hop at each rate, with gcc -O3 and a block of one hop."""
    opened = Bundle.open(bundle)
    audio, pipeline, sources = opened.manifest.audio, opened.manifest.pipeline, opened.c_sources
    assert audio and pipeline
    rates = [rate.sample_rate for rate in StreamInterface.of(pipeline).rates]
    requests = [(0, audio.hop), *((rate, -(-audio.hop * rate // audio.sample_rate)) for rate in rates)]
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "main.c"
        program.write_text(_ONE_HOP.format(name=sources.name, rate=audio.sample_rate))
        for core in CORES:
            flags = ["-O3", f"-I{opened.path.resolve() / 'include'}", *sources.flags]
            image = build_image([*sources.files, program], program.with_suffix(".elf"), core, flags)
            runs = (model_run(image, core, ["board_mark"], np.array(each, "<i4").tobytes()) for each in requests)
            plain, *streams = (sum(cost.cycles for cost in costs) for costs in runs)
            print(f"{core}: {plain:,} cycles a hop")
            for rate, total in zip(rates, streams, strict=True):
                print(f"  {rate} Hz: {total - plain:+,} ({total / plain - 1:+.1%})", flush=True)


if __name__ == "__main__":
    main()
