"""report.html: one page that needs no other file and no network."""

import base64
import io
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from PIL import Image

from edgekit.audio.files import to_pcm16
from edgekit.bundle.fit import describe_speed, estimated_cycles, weight_bytes
from edgekit.bundle.folder import Bundle
from edgekit.common.atomic import replacing, resolved
from edgekit.common.rendering import render
from edgekit.errors import InputError
from edgekit.verify.metrics import magnitudes, shown
from edgekit.verify.result import Verdict

_RANGE_DB = 80
_COLOURS = np.array([(8, 8, 30), (70, 20, 110), (180, 55, 100), (245, 135, 50), (252, 245, 170)])
_CHART = {"left": 44, "right": 890, "top": 12, "bottom": 190}


def report_path(bundle: Bundle, path: str | Path | None = None) -> Path:
    """By default beside the bundle, in `<bundle>.verify/report.html`."""
    path = Path(path) if path else bundle.beside / "report.html"
    if path.suffix.lower() not in (".html", ".htm") or resolved(path).is_relative_to(resolved(bundle.path)):
        raise InputError(f"The report cannot go to {path}. Give a name that ends in .html, outside the bundle.")
    return path


def write_report(verdict: Verdict, path: str | Path | None = None) -> Path:
    path = report_path(verdict.bundle, path)
    manifest = verdict.bundle.manifest
    needs, target, audio = manifest.estimate, manifest.target, manifest.audio
    page = render(
        "report/report.html.j2",
        verdict=verdict,
        shown=shown,
        manifest=manifest,
        players=_players(verdict.excerpt, audio.sample_rate) if audio and verdict.excerpt else [],
        chart=_chart(verdict),
        memories=[("Flash", needs.flash_bytes, target.flash_bytes), ("RAM", needs.ram_bytes, target.ram_bytes)],
        load=describe_speed(estimated_cycles(needs), weight_bytes(manifest), audio, target),
    )
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as new:
            new.write_text(page, encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Give another path with --report.") from None
    return path


def _data_url(kind: str, buffer: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _players(excerpt: dict[str, np.ndarray], sample_rate: int) -> list[dict[str, str]]:
    """The noisy, float and bundle excerpts. Their spectrograms share one colour scale, for comparison."""
    peak = magnitudes(excerpt["noisy"], sample_rate).max() + 1e-9
    steps = np.linspace(0, len(_COLOURS) - 1, 256)
    palette = np.stack([np.interp(steps, np.arange(len(_COLOURS)), part) for part in _COLOURS.T], axis=1)
    players = []
    for name, samples in excerpt.items():
        sound, picture, samples = io.BytesIO(), io.BytesIO(), np.nan_to_num(samples)
        soundfile.write(sound, to_pcm16(samples), sample_rate, format="WAV")
        decibels = 20 * np.log10(magnitudes(samples, sample_rate).T[::-1] / peak + 1e-9)
        image = Image.fromarray((255 * (1 + decibels / _RANGE_DB).clip(0, 1)).astype(np.uint8))
        image.putpalette(palette.astype(np.uint8).tobytes())
        image.save(picture, "PNG")
        players.append(
            {"name": name, "sound": _data_url("audio/wav", sound), "picture": _data_url("image/png", picture)}
        )
    return players


def _chart(verdict: Verdict) -> dict[str, Any] | None:
    """The stream's error over time, in the coordinates of the page's SVG."""
    series = next((row.spectral_margin_over_time for row in verdict.quality if row.condition == "stream"), None)
    gate = verdict.bundle.manifest.gate
    if not series or not gate:
        return None
    gate_db = gate.conditions.get("stream", gate.short_check)
    seconds, decibels = np.nan_to_num(series).T
    low, high = 5 * np.floor(min(decibels.min(), gate_db) / 5 - 0.5), 5 * np.ceil(decibels.max() / 5 + 0.1)
    high = max(high, gate_db + 5)

    def x(at: float) -> int:
        return round(np.interp(at, (0, seconds[-1]), (_CHART["left"], _CHART["right"])))

    def y(value: float) -> int:
        return round(np.interp(value, (low, high), (_CHART["bottom"], _CHART["top"])))

    steps = zip([0, *seconds[:-1]], seconds, decibels, strict=True)
    return _CHART | {
        "points": " ".join(f"{x(start)},{y(value)} {x(end)},{y(value)}" for start, end, value in steps),
        "gate": y(gate_db),
        "rows": [(y(value), f"{value:.0f}") for value in np.linspace(low, high, 6)],
        "columns": [(x(at), f"{at:.0f} s") for at in np.linspace(0, seconds[-1], 7)],
    }
