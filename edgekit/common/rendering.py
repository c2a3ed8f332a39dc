"""The Jinja environment for generated C, and the runtime headers that generated C includes."""

import posixpath
import re
from collections.abc import Iterable
from functools import cache
from typing import Any

import jinja2
import numpy as np

from edgekit.common.resources import TEMPLATES

_RUNTIME_INCLUDE = re.compile(r'^\s*#\s*include "([^"]+)"', re.MULTILINE)


def c_type(dtype: Any) -> str:
    """The C name of a NumPy type."""
    return "float" if np.dtype(dtype) == np.float32 else f"{np.dtype(dtype).name}_t"


def c_number(value: Any) -> str:
    """A C literal: an integer as it is, a float as the shortest text that gives the same float32."""
    if isinstance(value, float | np.floating):
        return f"{np.float32(value)!s}f"
    return str(int(value))


def c_values(values: Any) -> str:
    """The inside of an array initializer, in indented lines."""
    flat = np.asarray(values).ravel()
    is_float = flat.dtype.kind == "f"
    integer = "0x{:08x}".format if flat.dtype == np.uint32 else str
    words = list(map(c_number, flat) if is_float else map(integer, flat.tolist()))
    width = 7 if is_float else {1: 20, 2: 14}.get(flat.itemsize, 8)
    return ",\n".join("    " + ", ".join(words[i : i + width]) for i in range(0, len(words), width))


def inert(text: str) -> str:
    """Someone else's text, reduced to what is inert in a C comment or string, a build file and Markdown."""
    return re.sub(r"[^A-Za-z0-9 _.,+=-]", "_", text)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        undefined=jinja2.StrictUndefined,
        autoescape=jinja2.select_autoescape(["html.j2", "pdsc.j2"]),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(c_type=c_type, c_number=c_number, c_values=c_values, inert=inert)
    return environment


def render(template: str, /, **context: Any) -> str:
    """Render a file under templates/."""
    return _environment().get_template(template).render(**context)


def runtime_headers(headers: Iterable[str]) -> dict[str, str]:
    """The text of these headers (`runtime/...`) and of all that they include, by path under a bundle's src/."""
    found: dict[str, str] = {}
    pending = list(headers)
    while pending:
        path = pending.pop()
        if path not in found:
            found[path] = (TEMPLATES / path).read_text(encoding="utf-8")
            folder = posixpath.dirname(path)
            pending += [posixpath.normpath(f"{folder}/{name}") for name in _RUNTIME_INCLUDE.findall(found[path])]
    return dict(sorted(found.items()))
