"""The parts that a bundle can be made for: the files in targets/, or the user's own."""

import tomllib
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError

from edgekit.common.resources import TARGETS
from edgekit.errors import InputError, invalid, unknown_name

_MAX_BYTES = 1 << 20


class Target(BaseModel):
    """Sizes are what the part's default linker script allows. A size that is left out is not checked."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: str = Field(min_length=1)
    description: str = ""
    core: Literal["cortex-m4", "cortex-m55"]
    clocks_mhz: tuple[PositiveFloat, ...] = Field(min_length=1)
    flash_bytes: PositiveInt | None = None
    ram_bytes: PositiveInt | None = Field(default=None, description="The RAM where plain static data goes")
    shared_ram_bytes: NonNegativeInt = Field(default=0, description="Further RAM that a section attribute reaches")
    sdk_id: str | None = None
    source: str = ""


def builtin_targets() -> dict[str, Target]:
    return {path.stem: _read(path) for path in sorted(TARGETS.glob("*.toml"))}


def load_target(target: str | Path) -> Target:
    """A built-in target by name, in any letter case, or a TOML file."""
    builtin, path = builtin_targets(), Path(target)
    if isinstance(target, str) and target.lower() in builtin:
        return builtin[target.lower()]
    if path.suffix or len(path.parts) > 1 or path.exists():
        return _read(path)
    raise unknown_name("target", str(target), builtin)


def _read(path: Path) -> Target:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path} is over 1 MB, too large for a target file. Check that it is the file you meant.")
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Give a TOML file or a name from `edgekit list`."
        ) from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not TOML in UTF-8 ({error}). Correct it, or save it as UTF-8.") from None
    if isinstance(values.get("core"), str):
        values["core"] = values["core"].lower()
    try:
        return Target.model_validate({"name": path.stem} | values)
    except ValidationError as error:
        raise invalid(f"The target file {path}", error) from None
