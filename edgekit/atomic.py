"""Writing a file or a folder so that it appears whole or not at all."""

import contextlib
import ctypes
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from edgekit.errors import InputError

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a place to write beside `path`. What is there at the end takes its place."""
    final = path.resolve()
    with tempfile.TemporaryDirectory(dir=final.parent, prefix=".edgekit-") as staging:
        new, previous = Path(staging) / "new", Path(staging) / "previous"
        yield new
        if not (new.is_dir() and final.is_dir()):
            new.replace(final)
        elif not _exchange(new, final):
            try:
                final.rename(previous)
                new.rename(final)
            finally:
                if not final.exists():
                    previous.rename(final)


def check_writable(path: Path) -> None:
    """Refuse, before any work, a path that no file can be written to."""
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give the name of a file.")
        tempfile.TemporaryDirectory(dir=path.resolve().parent, prefix=".edgekit-").cleanup()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another path.") from None


def write_file(path: Path, content: bytes) -> None:
    try:
        with replacing(path) as new:
            new.write_bytes(content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Make room, or choose another path.") from None


def _exchange(a: Path, b: Path) -> bool:
    """Swap two folders in one step, where the system can."""
    renameat2 = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    return bool(renameat2 and not renameat2(_AT_FDCWD, os.fsencode(a), _AT_FDCWD, os.fsencode(b), _RENAME_EXCHANGE))
