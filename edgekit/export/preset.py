"""Export a speech enhancer from a preset and its weights."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from edgekit.audio.files import Paths, as_paths
from edgekit.audio.pipeline import Analysis
from edgekit.audio.stft import StftRecord
from edgekit.bundle.folder import Bundle
from edgekit.bundle.manifest import Engine, Gate, WeightSource
from edgekit.bundle.notices import read_header
from edgekit.bundle.render import Recipe
from edgekit.bundle.stft_tables import fft_passes
from edgekit.bundle.targets import load_target
from edgekit.common.quiet import quiet
from edgekit.errors import InputError, invalid
from edgekit.export.pipeline import Say, build_bundle, convert, destination, silent
from edgekit.importers.releases import default_release
from edgekit.material.calibration import builtin_spectra, own_spectra
from edgekit.models.family import Settings
from edgekit.models.loading import load_model
from edgekit.models.presets import Precision, preset_named
from edgekit.verify.closed_loop import audio_agreement


def export_preset(
    preset: str,
    *,
    precision: Precision | None = None,
    weights: str | Path | None = None,
    config: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    calibration: Paths = (),
    seed: int = 0,
    as_published: bool = False,
    level_tracker: bool | None = None,
    state_decay_s: float | None = None,
    whole_graph: bool = False,
    target: str | Path = "apollo510",
    engine: Engine = "native",
    name: str | None = None,
    header: str | Path | None = None,
    output: str | Path | None = None,
    say: Say = silent,
) -> Bundle:
    """What `edgekit export --preset` does; docs/cli.md has the arguments. A `state_decay_s` of 0 turns it off."""
    defaults = preset_named(preset)
    if weights is None and not as_published:
        weights = default_release(preset).name
    precision = precision or defaults.default_precision(weights)
    name = preset if name is None else name
    _check_combination(precision, engine, whole_graph, as_published, level_tracker, state_decay_s)
    folder, part = destination(name, precision, engine, output), load_target(target)
    header_text = read_header(header)
    model = load_model(preset, weights, Path(config) if config else None, overrides or {}, say)
    family, tensors, located = model.family, model.tensors, model.located
    settings = Settings() if as_published else model.settings
    settings = _changed(settings, level_tracker, state_decay_s, whole_graph)
    pipeline = family.pipeline(settings)
    fft_passes(pipeline.stft.n_fft)  # Refuses, before the slow steps, a size that the C cannot transform.
    if change := _framing_change(model.trained_as.pipeline(settings).stft, pipeline.stft):
        say(
            f"Warning: the weights were trained for another framing ({change}), and may sound worse than no "
            "processing. Adapt them with `edgekit train` and the same --set, or leave it out."
        )

    own, left_out = own_spectra(pipeline.framing, as_paths(calibration))
    for reason in left_out:
        say(f"Left out of calibration: {reason}")
    is_integer = precision != "float32"
    spectra = builtin_spectra(pipeline.framing, seed) + own if is_integer else []

    say("Converting to LiteRT")
    with quiet():
        whole = convert(family.whole_graph(tensors, settings)) if whole_graph else None
        reference = convert(family.network(tensors, settings))
    release = located.release
    source = WeightSource(
        name=release.name if release else located.path.name,
        sha256=located.sha256,
        url=release.url if release and not release.shipped else None,
        terms=model.terms,
    )
    used = {"seed": seed, "frames": sum(map(len, spectra)), "own_frames": sum(map(len, own))} if is_integer else None
    recipe = Recipe(
        name=name,
        precision=precision,
        engine=engine,
        target=part,
        weights=source,
        pipeline=pipeline,
        preset=preset,
        params=family.params,
        settings=settings,
        calibration=used,
        header=header_text,
    )
    sequences = [Analysis(pipeline).of_spectra(stream)[1] for stream in spectra]
    return build_bundle(
        recipe, reference, sequences, partial(audio_agreement, pipeline, Gate.of(pipeline)), folder, say, whole
    )


def _check_combination(
    precision: str, engine: str, whole_graph: bool, as_published: bool, tracker: bool | None, decay: float | None
) -> None:
    if as_published and (tracker or decay):
        raise InputError("--as-published turns the level tracker and the state decay off. Leave out one or the other.")
    if whole_graph and precision != "float32":
        raise InputError(
            "--whole-graph needs --float32: a spectrum spans more than integers can hold, so the result sounds worse "
            "than the noisy input, and TFLite Micro has no POW for its compression. Add --float32, or leave it out."
        )
    if whole_graph and (engine == "tflm" or tracker):
        raise InputError(
            "The whole graph has no level tracker, and TFLite Micro has no POW for it. "
            "Leave out --whole-graph, or --level-tracker and --engine tflm."
        )


def _framing_change(trained: StftRecord, used: StftRecord) -> str:
    """Lists the sizes in which the two differ. The text is empty if there are none."""
    sizes = {
        "sample_rate": (trained.sample_rate, used.sample_rate),
        "n_fft": (trained.n_fft, used.n_fft),
        "hop_size": (trained.hop, used.hop),
        "win_size": (trained.window_size, used.window_size),
        "synthesis_size": (trained.synthesis_size, used.synthesis_size),
    }
    return ", ".join(f"{name} {before}, not {after}" for name, (before, after) in sizes.items() if before != after)


def _changed(
    settings: Settings, level_tracker: bool | None, state_decay_s: float | None, whole_graph: bool
) -> Settings:
    """Applies the user's options. A whole graph has no offset removal or level tracker, since those run in C."""
    try:
        return Settings(
            remove_offset=settings.remove_offset and not whole_graph,
            level_tracker=(settings.level_tracker if level_tracker is None else level_tracker) and not whole_graph,
            state_decay_s=settings.state_decay_s if state_decay_s is None else state_decay_s or None,
        )
    except ValidationError as error:
        raise invalid("The state decay", error) from None
