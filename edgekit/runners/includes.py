"""Refuses C that would make a compiler read a file outside its bundle.

The check is stricter than the preprocessor. It also looks inside comments and strings, so nothing can hide there.
Only the comment that opens a file is passed over, since it may hold the user's own header.
"""

import re
from pathlib import Path

from edgekit.errors import InputError

_OPENING_COMMENT = re.compile(r"\A/\*.*?\*/", re.DOTALL)
_LINE_SPLICE = re.compile(r"(?:\\|\?\?/)[^\S\n]*\n\r?|(?:\\|\?\?/)[^\S\n\r]*\r")
_DIRECTIVE = re.compile(r"(?:#|%:|\?\?=)(?=[^!-~]*(/\*|include|import|embed))")
_PLAIN_INCLUDE = re.compile(r'#[ \t]*include (?:<(?P<system>[\w/.-]+)>|"(?P<own>[\w/.-]+)")', re.ASCII)
_OTHER_READERS = re.compile(r"__has_include|__has_embed|incbin|\bdependency\b", re.IGNORECASE)
_REMEDY = "edgekit did not write this, and builds no such bundle. Export it again."


def bundle_c_files(bundle: Path) -> list[Path]:
    """Every file that the bundle's C could include."""
    return sorted(file for part in ("src", "include") for file in (bundle / part).rglob("*") if not file.is_dir())


def check_includes(bundle: Path) -> None:
    root = bundle.resolve()
    for folder in (root / "src", root / "include"):
        for path in (folder, *folder.rglob("*")):
            if path.is_symlink() or (path.exists() and not path.is_dir() and not path.is_file()):
                raise InputError(f"{path} is a link or a device. Copy the bundle with its links followed (cp -rL).")
    files = {file.resolve() for file in bundle_c_files(root)}
    for file in files:
        text = _OPENING_COMMENT.sub("", _LINE_SPLICE.sub("", file.read_bytes().decode("latin-1")))
        if reader := _OTHER_READERS.search(text):
            raise InputError(f"{file} uses {reader[0]}, which reads other files. {_REMEDY}")
        for directive in _DIRECTIVE.finditer(text):
            if not _stays_inside(_PLAIN_INCLUDE.match(text, directive.start()), file, files):
                line = ascii(text[directive.start() :][:80].splitlines()[0])
                raise InputError(f"{file} may read a file outside the bundle: {line}. {_REMEDY}")


def _stays_inside(include: re.Match[str] | None, includer: Path, files: set[Path]) -> bool:
    """A relative name that never goes up can only be found in the bundle or among the compiler's own headers."""
    if not include:
        return False
    name = include["system"] or include["own"]
    if name.startswith("/"):
        return False
    if ".." not in name:
        return True
    path = includer.parent / name
    return bool(include["own"]) and path.is_file() and path.resolve() in files
