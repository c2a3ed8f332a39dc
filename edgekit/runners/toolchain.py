"""Build C for the host or for WebAssembly, or for an emulated Cortex-M board and run it there."""

import atexit
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

from platformdirs import user_cache_path

from edgekit.common.resources import TEMPLATES
from edgekit.errors import CheckError, InputError, MissingToolError, unknown_name
from edgekit.runners.trace import LOG_OPTIONS

BOARD = TEMPLATES / "board"
STRICT = ("-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Wundef", "-Werror")
GCC = "arm-none-eabi-gcc"
_DEBIAN_PACKAGES = {GCC: "gcc-arm-none-eabi libnewlib-arm-none-eabi", "qemu-system-arm": "qemu-system-arm"}
_TIMEOUT_S = 600
_ZIG = (sys.executable, "-m", "ziglang", "cc")
# Inline assembly could name a file to include, and an error could quote the file that a #line names.
_WEBASSEMBLY = ("-target", "wasm32-wasi", "-std=c99", "-msimd128", "-fno-gnu-inline-asm", "-fno-caret-diagnostics")
_WITHOUT_LIBC = ("-target", "wasm32-freestanding", "-nostdlib", "-Wl,--no-entry")
_WITH_LIBC = ("-target", "wasm32-wasi", "-mexec-model=reactor")
INPUT_BYTES = 6 << 20
_INPUT_OFFSET = 10 << 20
"""A run's input lies this far into the board's large RAM, behind the program's own data. See board.ld."""
_LOG_PIECE_BYTES = 1 << 20
_Read = TypeVar("_Read")


@dataclass(frozen=True)
class Core:
    """A core, and the QEMU board that has it."""

    flags: tuple[str, ...]
    machine: str
    counter: int
    ram: int


CORES = {
    "cortex-m55": Core(("-mthumb", "-mcpu=cortex-m55", "-mfloat-abi=hard"), "mps3-an547", 0x49302018, 0x60000000),
    "cortex-m4": Core(
        ("-mthumb", "-mcpu=cortex-m4", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"), "mps2-an386", 0x40028018, 0x21000000
    ),
}


@contextmanager
def _explained(program: str | Path, doing: str) -> Iterator[None]:
    """Turns a program's failure to start, or to end, into an error for the user."""
    try:
        yield
    except FileNotFoundError:
        raise _missing(str(program)) from None
    except PermissionError:
        raise MissingToolError(f"{program} may not be run. Check that it is a program.") from None
    except subprocess.TimeoutExpired:
        raise CheckError(f"{doing} did not end within {_TIMEOUT_S} s.") from None


def run_program(
    command: Sequence[str | Path],
    doing: str,
    cwd: Path | None = None,
    env: dict[str, str] | None = None,
    stdin: str = "",
) -> str:
    """Gives the program's standard output. `doing` starts the message if it fails."""
    with _explained(command[0], doing):
        done = subprocess.run(
            command,
            cwd=cwd,
            env=env,
            timeout=_TIMEOUT_S,
            input=stdin,
            capture_output=True,
            errors="replace",
        )
    if done.returncode:
        raise CheckError(f"{doing} failed with status {done.returncode}:\n{done.stderr.strip()[:4000]}")
    return done.stdout


def _missing(program: str) -> MissingToolError:
    packages = _DEBIAN_PACKAGES.get(program)
    hint = f" (Debian: apt install {packages})" if packages else ""
    return MissingToolError(f"{program} is not on PATH. Install it{hint}.")


def require_emulator() -> None:
    """Raise MissingToolError, with what to install, unless C can be built for the emulator and run there."""
    for program in _DEBIAN_PACKAGES:
        if not shutil.which(program):
            raise _missing(program)


def chosen_compiler() -> list[str]:
    """The command in $CC, or nothing. On Windows a backslash is part of a path, not an escape."""
    words = shlex.shlex(os.environ.get("CC", ""), posix=True)
    words.whitespace_split, words.commenters = True, ""
    if sys.platform == "win32":
        words.escape = ""
    try:
        return list(words)
    except ValueError as error:
        raise InputError(f"$CC is not a command ({error}). Correct its quotes, or unset it.") from None


@cache
def _temporary_zig_cache() -> str:
    folder = tempfile.mkdtemp(prefix="edgekit-zig-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def _zig_environment() -> dict[str, str]:
    """Zig cannot work without a cache. Where the user's cannot be written, it gets one that lasts for this run."""
    folder = os.environ.get("ZIG_GLOBAL_CACHE_DIR") or str(user_cache_path("zig", appauthor=False))
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        folder = _temporary_zig_cache()
    return {**os.environ, "ZIG_GLOBAL_CACHE_DIR": folder, "ZIG_LOCAL_CACHE_DIR": folder}


def build_host(sources: Sequence[Path], output: Path, flags: Sequence[str] = (), compiler: Sequence[str] = ()) -> Path:
    """Build a program for this machine, or a library if the flags say so. The compiler is $CC, or else zig's."""
    doing = "The C compiler that $CC names (unset it for edgekit's own)" if chosen_compiler() else "The C compiler"
    command = [*(compiler or chosen_compiler() or _ZIG), "-std=c99", *flags, *map(str, sources), "-o", str(output)]
    run_program([*command, "-lm"], doing, env=_zig_environment())
    return output


def build_webassembly(sources: Sequence[Path], output: Path, flags: Sequence[str], functions: Sequence[str]) -> Path:
    """Build a WebAssembly module that exports these functions."""
    doing, environment = "The C compiler", _zig_environment()
    objects = [output.with_name(f"{source.stem}.o") for source in sources]
    for source, built in zip(sources, objects, strict=True):
        run_program([*_ZIG, *_WEBASSEMBLY, *flags, "-c", source, "-o", built], doing, env=environment)
    exports = [f"-Wl,--export={function}" for function in functions]
    link = ["-O3", "-s", "-Wl,-z,stack-size=1048576", *exports, *map(str, objects), "-o", str(output)]
    try:
        run_program([*_ZIG, *_WITHOUT_LIBC, *link], doing, env=environment)
    except CheckError:
        # Zig builds its C library when it first needs it, in half a minute. Only C that calls libm pays for that.
        run_program([*_ZIG, *_WITH_LIBC, *link], doing, env=environment)
    return output


def _compile_for_board(compiler: str, flags: Sequence[str], source: Path, built: Path, core: str) -> None:
    """gcc's assembler lists the files that it read, which shows any that inline assembly made it include."""
    doing = f"Compiling {source.name} for {core}"
    if "clang" in Path(compiler).name:
        run_program([compiler, *flags, "-fno-caret-diagnostics", "-c", source, "-o", built], doing)
        return
    listed = built.with_suffix(".read")
    audited = ["-pipe", "-fno-diagnostics-show-caret", "-Xassembler", "--MD", "-Xassembler", str(listed)]
    run_program([compiler, *flags, *audited, "-c", source, "-o", built], doing)
    read = listed.read_text(errors="replace").replace("\\\n", " ").rpartition(".o:")[2].split()
    if others := [name for name in read if name != source.name]:
        raise CheckError(f"{source.name} makes the assembler read {others[0]!a}. It was not run. Export it again.")


def build_image(
    sources: Sequence[Path], output: Path, core: str, flags: Sequence[str] = ("-O3",), compiler: str = GCC
) -> Path:
    """Build an image for the emulated board; sources may include "board.h". Objects and a map land beside it."""
    if core not in CORES:
        raise unknown_name("core", core, CORES)
    board = CORES[core]
    common = [*board.flags, f"-DBOARD_COUNTER={board.counter:#x}u", f"-I{BOARD}"]
    own = [*common, "-std=c99", "-ffunction-sections", "-fdata-sections", *flags]
    if "clang" in Path(compiler).name:
        libc = Path(run_program([GCC, "-print-file-name=libc.a"], GCC).strip()).resolve()
        headers = [parent / "include" for parent in libc.parents[:3]] + [Path("/usr/include/newlib")]
        newlib = [f"-isystem{folder}" for folder in headers if (folder / "newlib.h").exists()]
        own += ["--target=arm-none-eabi", "-fshort-enums", *newlib]
    objects = [output.with_name(f"{source.stem}.o") for source in sources]
    for source, built in zip(sources, objects, strict=True):
        if source != built:
            _compile_for_board(compiler, own, source, built, core)
    script = [f"-Wl,--defsym=BOARD_RAM={board.ram:#x}", "-T", str(BOARD / "board.ld")]
    link = ["-nostartfiles", "--specs=nosys.specs", "-Wl,--gc-sections", f"-Wl,-Map={output.stem}.map", *script]
    command = [GCC, *common, "-O2", str(BOARD / "board.c"), *(built.name for built in objects), *link, "-lm"]
    run_program([*command, "-o", output.name], f"Linking for {core}", cwd=output.parent)
    return output


def image_size(image: Path) -> tuple[int, int]:
    """The bytes of flash and of static RAM."""
    text, data, bss = map(
        int, run_program(["arm-none-eabi-size", image], "arm-none-eabi-size").splitlines()[1].split()[:3]
    )
    return text + data, data + bss


@contextmanager
def _emulator(image: Path, core: str, data: bytes, counted: bool) -> Iterator[tuple[list[str], Path]]:
    """The command that runs an image on this input, and the folder to run it in.

    The board has no semihosting and no network, so its program can reach nothing but its memory and one serial port.
    """
    header = len(data).to_bytes(4, "little") + counted.to_bytes(4, "little")
    if len(header) + len(data) > INPUT_BYTES:
        raise InputError(f"This input is too large for the emulated {core}. Measure it on a board.")
    with tempfile.TemporaryDirectory(prefix="edgekit-") as folder:
        (Path(folder) / "input.bin").write_bytes(header + data)
        closed = ["-nodefaults", "-nic", "none", "-display", "none", "-no-reboot"]
        loader = f"loader,file=input.bin,addr={CORES[core].ram + _INPUT_OFFSET:#x},force-raw=on"
        ends = ["-device", loader, "-serial", "file:output.bin", "-kernel", str(image.resolve())]
        clock = ["-icount", "shift=7,align=off,sleep=off"] if counted else []
        yield ["qemu-system-arm", "-M", CORES[core].machine, *closed, *ends, *clock], Path(folder)


def _board_output(folder: Path, doing: str) -> bytes:
    """The board's last byte is main's result."""
    file = folder / "output.bin"
    written = file.read_bytes() if file.exists() else b""
    if not written or written[-1]:
        raise CheckError(f"{doing} failed with status {written[-1] if written else 'unknown'}.")
    return written[:-1]


def run_image(image: Path, core: str, data: bytes = b"") -> bytes:
    """Run an image: `data` is what board_read gives, the result what it gave board_write. Status 99 is a fault."""
    doing = f"The run on the emulated {core}"
    with _emulator(image, core, data, counted=True) as (command, folder):
        run_program(command, doing, cwd=folder)
        return _board_output(folder, doing)


def trace_image(image: Path, core: str, data: bytes, read: Callable[[Iterable[bytes]], _Read]) -> _Read:
    """Run an image, and give what `read` makes of QEMU's log. The log comes through a pipe and is never stored."""
    doing = f"The traced run on the emulated {core}"
    with _emulator(image, core, data, counted=False) as (command, folder), _explained(command[0], doing):
        with subprocess.Popen(
            [*command, *LOG_OPTIONS],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            pipesize=_LOG_PIECE_BYTES,
        ) as emulator:
            assert emulator.stderr
            watchdog = threading.Timer(_TIMEOUT_S, emulator.kill)
            watchdog.start()
            try:
                result = read(iter(partial(emulator.stderr.read, _LOG_PIECE_BYTES), b""))
                if watchdog.finished.is_set():
                    raise subprocess.TimeoutExpired(command, _TIMEOUT_S)
            finally:
                watchdog.cancel()
                emulator.kill()
        _board_output(folder, doing)
    return result
