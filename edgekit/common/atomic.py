"""Writing a file or a folder so that it appears whole or not at all."""

import contextlib
import ctypes
import errno
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from edgekit.errors import InputError

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def resolved(path: Path) -> Path:
    """The absolute path without links. Unlike Path.resolve, it leaves a loop of links for the next use to report."""
    return Path(os.path.realpath(path))


def _existing_mode(path: Path) -> int | None:
    """The type and the permissions of what is at `path`, or None if nothing is."""
    try:
        return path.stat().st_mode
    except FileNotFoundError:
        return None


def _is_pipe_or_device(mode: int | None) -> bool:
    return mode is not None and not stat.S_ISREG(mode) and not stat.S_ISDIR(mode)


def _staging_folder(path: Path) -> "tempfile.TemporaryDirectory[str]":
    """Beside `path`, so that what is written there can be renamed to it."""
    mode = _existing_mode(path)
    if mode is not None and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    parent = None if _is_pipe_or_device(mode) else resolved(path).parent
    return tempfile.TemporaryDirectory(dir=parent, prefix=".edgekit-")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a place to write. What is there at the end takes the place of `path`, with its permissions and owner.

    A pipe or a device stays what it is, and gets the bytes.
    """
    with _staging_folder(path) as staging:
        new, final = Path(staging) / "new", resolved(path)
        yield new
        mode = _existing_mode(path)
        if _is_pipe_or_device(mode):
            with new.open("rb") as written, path.open("wb") as pipe:
                shutil.copyfileobj(written, pipe)
            return
        if mode is not None:
            _inherit(final, new)
        if new.is_dir() and final.is_dir():
            _replace_folder(new, final, Path(staging) / "previous")
        else:
            new.replace(final)


def _inherit(old: Path, new: Path) -> None:
    """A file system may have no permissions, and only some users may give a file away."""
    if sys.platform != "win32":
        for owner in ((-1, old.stat().st_gid), (old.stat().st_uid, -1)):
            with contextlib.suppress(OSError):
                os.chown(new, *owner)
    with contextlib.suppress(OSError):
        shutil.copymode(old, new)


def _replace_folder(new: Path, final: Path, previous: Path) -> None:
    if _exchange(new, final):
        return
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
        _staging_folder(path).cleanup()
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
