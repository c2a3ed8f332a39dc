"""The comment at the top of a bundle's sources: the licence, edgekit's version, and the user's own header."""

import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path

from edgekit import __version__
from edgekit.errors import InputError

_MAX_HEADER_BYTES = 1 << 16
_C_SUFFIXES = (".c", ".cc", ".h")
_PROSE = ("README.md", "LICENSE")
_WHOLE_C_COMMENT = re.compile(r"\A/\*+(.*?)\*+/\Z", re.DOTALL)
_ACTIVE_IN_COMMENTS = re.compile(r"(?<=/)(?=\*)|(?<=\*)(?=/)|(?<=\?)(?=\?)|(?<=\$)(?=[({])")
"""Between the characters of what could open or close a C comment, start a trigraph, or name a build variable."""


def read_header(path: str | Path | None) -> str:
    """The text of the user's header file, or none."""
    if path is None:
        return ""
    try:
        with Path(path).open("rb") as file:
            content = file.read(_MAX_HEADER_BYTES + 1)
        if len(content) > _MAX_HEADER_BYTES:
            raise InputError(f"{path} is over 64 KB, too long for a header. Check that it is the file you meant.")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give --header a text file.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not text in UTF-8. Save it as UTF-8.") from None


def weights_licence(name: str) -> str:
    """The SPDX name of the section in a bundle's LICENSE that has the weights' terms."""
    return f"LicenseRef-{name.replace('_', '-')}-weights"


def with_notices(texts: Mapping[str, str], name: str, header: str) -> dict[str, str]:
    """Each source and build file with the comment before it."""
    with_weights = (f"src/{name}_network.c", f"include/{name}_model.h")
    own_lines, noticed = _inert_lines(header), dict(texts)
    for path in texts.keys() - _PROSE:
        licence = f"MIT AND {weights_licence(name)}" if path in with_weights else "MIT"
        lines = [f"SPDX-License-Identifier: {licence}", f"Written by edgekit {__version__}. See LICENSE.", *own_lines]
        if path.endswith(_C_SUFFIXES):
            comment = [f"/* {lines[0]}", *(f" * {line}".rstrip() for line in lines[1:]), " */"]
        elif path.endswith(".pdsc"):
            comment = _xml_comment(lines)
        else:
            comment = [f"# {line}".rstrip() for line in lines]
        noticed[path] = "\n".join([*comment, texts[path]])
    return noticed


def _xml_comment(lines: list[str]) -> list[str]:
    """Nothing may come before an XML file's declaration, and a comment may not hold two hyphens in a row."""
    first, *others = (re.sub(r"-(?=-)", "- ", line) for line in lines)
    return [f'<?xml version="1.0" encoding="UTF-8"?><!-- {first}', *(f"  {line}".rstrip() for line in others), "-->"]


def _inert_lines(header: str) -> list[str]:
    """The header as lines that stay inside a comment in C, CMake, make, Kconfig and YAML."""
    if not header.strip():
        return []
    lines = _WHOLE_C_COMMENT.sub(r"\1", header.strip()).strip().expandtabs().splitlines()
    inert = [""]
    for line in lines:
        printable = "".join(" " if unicodedata.category(character).startswith("C") else character for character in line)
        # A header that is a comment already loses its own markers. A backslash at the end would join the next line.
        bare = re.sub(r"^\s*(\*|//|#)( |$)", "", printable).rstrip().rstrip("\\ ")
        inert.append(_ACTIVE_IN_COMMENTS.sub(" ", bare))
    return inert
