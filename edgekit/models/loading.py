"""From a preset and the user's options to a model with its weights. Export and training both start here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgekit.common.quiet import quiet
from edgekit.errors import InputError
from edgekit.importers import Tensors
from edgekit.importers.locate import Located, locate_weights
from edgekit.models.family import Family, Settings
from edgekit.models.overrides import with_overrides
from edgekit.models.presets import preset_named
from edgekit.models.spec import family_of
from edgekit.models.trained import read_description


@dataclass(frozen=True)
class LoadedModel:
    """`settings` are those that suit these weights. `trained_as` is the family before the user's overrides."""

    family: Family
    trained_as: Family
    tensors: Tensors
    settings: Settings
    located: Located
    terms: str | None


def load_model(
    preset: str,
    weights: str | Path | None,
    config: Path | None,
    overrides: Mapping[str, Any],
    say: Callable[[str], None],
) -> LoadedModel:
    """The params are the preset's, or those in a file of `edgekit train`; then the config's; then the overrides."""
    family = family_of(preset_named(preset).params)
    family = family.with_config(config) if config else family
    # A mistyped option is reported before any download.
    with_overrides(family.params, overrides)
    located = locate_weights(preset, weights, say)
    if description := read_description(located.path):
        if description.preset != preset:
            raise InputError(
                f"{located.path} was trained for another preset, {description.preset!r}. Give that one to --preset."
            )
        if config:
            raise InputError(f"{located.path} carries its own params. Leave out --config, or give other --weights.")
        family = family_of(description.params)
    changed = family_of(with_overrides(family.params, overrides))  # type: ignore[arg-type]
    say("Importing the weights")
    with quiet():
        changed, tensors = changed.read_weights(located.path, config)
    return LoadedModel(
        family=changed,
        trained_as=family,
        tensors=tensors,
        settings=description.settings if description else changed.default_settings(tensors),
        located=located,
        terms=located.release.terms if located.release else description.terms if description else None,
    )
