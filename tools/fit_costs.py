"""Fit the prices in edgekit/bundle/costs.csv to the figures that tools/bench.py left, and print the errors that remain.

Run it after the kernels have changed, and after the benchmark. It uses the builds with gcc at -O3.
"""

import csv
import json
from collections import defaultdict
from pathlib import Path
from typing import get_args

import click
import numpy as np
from bench import BUILDS, FOLDER, figures_file
from scipy.optimize import least_squares

from edgekit.bundle.costs import PRICES_FILE, Unit, Work, prices, work_of
from edgekit.bundle.folder import MANIFEST, Bundle
from edgekit.graph.reader import read_graph

_STIFFNESS = 0.05
"""Doubling a price counts as much as an error of about 3.5%, so a price that the models say little about stays put."""
_OUTLIER = 0.2
"""Errors well beyond this count little, so a model with one unusually slow kernel does not bend every price."""
_PRESET_WEIGHT = 3
"""The presets count more, because their estimates decide whether export warns and whether verify passes."""


def _fitted(present: Work, works: np.ndarray, measured: np.ndarray) -> Work:
    """Least squares on the logarithms, which weighs small and large models alike and keeps every price positive."""
    weights = np.where(works[:, Work._fields.index("fft_points")] > 0, _PRESET_WEIGHT, 1)

    def residuals(changes: np.ndarray) -> np.ndarray:
        errors = np.log(works @ (np.array(present) * np.exp(changes)) / measured)
        return np.concatenate([weights * errors, _STIFFNESS * changes])

    changes = least_squares(residuals, np.zeros(len(present)), loss="cauchy", f_scale=_OUTLIER).x
    return Work(*(float(f"{price:.3g}") for price in np.array(present) * np.exp(changes)))


@click.command(help=__doc__)
@click.option("--folder", type=click.Path(path_type=Path), default=FOLDER, help="[default: build/bench]")
def main(folder: Path) -> None:
    examples: dict[tuple[str, str, str], dict[str, tuple[Work, int]]] = defaultdict(dict)
    for bundle in map(Bundle.open, sorted(folder.glob(f"*/{MANIFEST}"))):
        manifest = bundle.manifest
        work = work_of(read_graph(bundle.network), manifest.macs, manifest.audio)
        for build in ("m55-gcc", "m4-gcc"):
            if (file := figures_file(bundle, build)).exists():
                figures = json.loads(file.read_text(encoding="utf-8"))
                for unit in get_args(Unit):
                    examples[BUILDS[build][0], manifest.precision, unit][bundle.path.name] = work, figures[unit]
    if not examples:
        raise click.ClickException(f"{folder} has no figures. Run tools/bench.py first.")

    table = dict(prices())
    for key, models in sorted(examples.items()):
        works, measured = (np.array(column, float) for column in zip(*models.values(), strict=True))
        table[key] = _fitted(table[key], works, measured)
        errors = works @ np.array(table[key]) / measured - 1
        print(f"{' '.join(key)}: {', '.join(f'{name} {e:+.0%}' for name, e in zip(models, errors, strict=True))}")
    with PRICES_FILE.open("w", encoding="utf-8", newline="") as output:
        rows = [[*key, *(f"{price:g}" for price in row)] for key, row in table.items()]
        csv.writer(output, lineterminator="\n").writerows([["core", "precision", "unit", *Work._fields], *rows])


if __name__ == "__main__":
    main()
