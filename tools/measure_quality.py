"""Reproduce the tables of docs/quality.md from any folder of pairs, through the generated C.

    python -m tools.measure_quality PAIRS [--preset P] [--weights W] [--full]

PAIRS holds noisy/ and clean/ with files of the same names. A score with no other name is mean wide-band PESQ.
"""

import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
import soundfile

from edgekit.audio.samples import sample_audio
from edgekit.errors import CheckError
from edgekit.export import export_preset
from edgekit.importers.releases import default_release
from edgekit.models.presets import preset_named
from tools.scoring import Scorer


def _table(headings: Sequence[str], rows: Iterable[tuple[str, Sequence[float]]]) -> None:
    print(f"\n| {' | '.join(headings)} |\n|---|{'---:|' * (len(headings) - 1)}")
    for label, values in rows:
        print(f"| {label} | {' | '.join(f'{value:.3f}' for value in values)} |", flush=True)


def _stream(scorer: Scorer) -> None:
    unprocessed, enhanced = scorer.scores(scorer.segments, scorer.inputs()), scorer.stream_scores()
    _table(
        ["One stream", *enhanced], [("Unprocessed", list(unprocessed.values())), ("Enhanced", list(enhanced.values()))]
    )
    print(f"\nWith the clean files as input: {scorer.clean_input():.3f}")


def _scenes(scorer: Scorer) -> None:
    rows = [(name, [scene.speech_kept, scene.gain, scene.gain_alone]) for name, scene in scorer.scenes().items()]
    _table(["Scene", "Share of speech kept", "PESQ gain", "PESQ gain without the scene"], rows)


def _conditions(build: Callable[..., Scorer], full: bool) -> None:
    streams = {"Stream": (0, True)}
    if full:
        streams |= {"At -20 dB": (-20, True), "At -30 dB": (-30, True), "At -30 dB, float out": (-30, False)}
        streams |= {"At +8 dB": (8, True)}

    def rows() -> Iterable[tuple[str, list[float]]]:
        yield (
            "Unprocessed",
            [build(precision="float32").unprocessed(db) for db in (0, *(db for db, _ in streams.values()))],
        )
        builds: dict[str, dict[str, Any]] = {
            "Float, as published": {"precision": "float32", "as_published": True},
            "Float": {"precision": "float32"},
            "16x8": {"precision": "int16x8"},
            "int8": {"precision": "int8"},
        }
        for label, arguments in builds.items():
            try:
                scorer = build(**arguments)
            except CheckError as error:
                print(f"| {label} | {error} |")
            else:
                yield label, [scorer.clips(), *(scorer.stream(db, pcm=pcm) for db, pcm in streams.values())]

    _table(["", "Clips", *streams], rows())


def _endurance(scorer: Scorer) -> None:
    one_pass = sum(map(len, scorer.inputs())) / scorer.audio.sample_rate
    leads: dict[str, Callable[[float], list[np.ndarray]]] = {"nothing": lambda db: []}
    for label, samples in scorer.disturbances().items():
        leads[label] = lambda db, samples=samples: [samples]  # type: ignore[misc]
        leads[f"a pass, then {label}"] = lambda db, samples=samples: [*scorer.inputs(db), samples]  # type: ignore[misc]
    leads["a pass"] = scorer.inputs
    leads["an hour of passes"] = lambda db: scorer.inputs(db) * int(np.ceil(3600 / one_pass))
    rows = ((label, [scorer.stream(db, lead(db)) for db in (0, -20)]) for label, lead in leads.items())
    _table(["The stream after", "Normal level", "At -20 dB"], rows)


def _calibrations(build: Callable[..., Scorer], recording: Path) -> None:
    exact = build(precision="float32")
    clips, stream = exact.clips(), exact.stream()
    choices: dict[str, dict[str, Any]] = {f"Seed {seed}": {"seed": seed} if seed else {} for seed in range(5)}
    choices["With one 5-second recording"] = {"calibration": recording}
    scorers = ((label, build(precision="int8", **arguments)) for label, arguments in choices.items())
    rows = ((label, [clips - scorer.clips(), stream - scorer.stream()]) for label, scorer in scorers)
    _table(["Calibration", "Loss on clips", "Loss on the stream"], rows)


@click.command(help=__doc__)
@click.argument("pairs", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--preset", default="fastenhancer_t")
@click.option("--weights")
@click.option("--full", is_flag=True, help="Also other levels, scenes, an hour of audio, and other calibrations.")
@click.option("--recording", type=click.Path(exists=True, path_type=Path), help="The 5 seconds to calibrate with.")
def main(pairs: Path, preset: str, weights: str | None, full: bool, recording: Path | None) -> None:
    chosen = weights or default_release(preset).name
    with tempfile.TemporaryDirectory() as folder:
        scorers: dict[str, Scorer] = {}

        def build(**arguments: Any) -> Scorer:
            arguments.setdefault("precision", preset_named(preset).default_precision(chosen))
            if (key := repr(sorted(arguments.items()))) not in scorers:
                output = Path(folder) / str(len(scorers))
                bundle = export_preset(preset, weights=chosen, target="cortex-m55", output=output, **arguments)
                scorers[key] = Scorer(bundle, pairs)
            return scorers[key]

        _stream(build())
        _conditions(build, full)
        if full:
            _scenes(build())
            _endurance(build(precision="int8"))
            if not recording:
                recording = Path(folder) / "recording.wav"
                soundfile.write(recording, sample_audio(16000)[: 5 * 16000], 16000)
            _calibrations(build, recording)


if __name__ == "__main__":
    main()
