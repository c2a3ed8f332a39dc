"""Where the data that ships with edgekit lives."""

from pathlib import Path

DATA = Path(__file__).parents[1] / "data"

# A checkout keeps these two folders at its top level; the wheel carries them inside the package.
_ROOT = DATA if (DATA / "templates").is_dir() else Path(__file__).parents[2]
TEMPLATES = _ROOT / "templates"
TARGETS = _ROOT / "targets"
