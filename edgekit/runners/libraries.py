"""Compiled C as something that Python can call: WebAssembly in a sandbox, or a native library."""

import ctypes
import threading
import time
from functools import cache
from pathlib import Path
from typing import Protocol

import numpy as np
import wasmtime

from edgekit.errors import CheckError

Argument = np.ndarray | int | float
"""An array is passed as a pointer, and gets back what the C wrote there. An int is an int32_t, a float a float."""

CALL_SECONDS = 120
_MEMORY_BYTES = 1 << 30
_PAGE_BYTES, _ALIGNMENT = 1 << 16, 16


class Library(Protocol):
    def call(self, function: str, *arguments: Argument) -> int:
        """Call a function that returns an int."""


@cache
def _engine() -> wasmtime.Engine:
    """Its epoch counts seconds, which is how a call that never ends is stopped."""
    config = wasmtime.Config()
    config.epoch_interruption = True
    # Copy-on-write memory needs a file, which a limit on the size of files would refuse.
    config.memory_init_cow = False
    engine = wasmtime.Engine(config)

    def count_seconds() -> None:
        while True:
            time.sleep(1)
            engine.increment_epoch()

    threading.Thread(target=count_seconds, daemon=True).start()
    return engine


class Sandbox:
    """A module with no imports can reach nothing but its own memory. Arrays are copied in and out for each call."""

    def __init__(self, webassembly: bytes) -> None:
        self._store, self._lock = wasmtime.Store(_engine()), threading.Lock()
        self._store.set_limits(memory_size=_MEMORY_BYTES)
        self._store.set_epoch_deadline(CALL_SECONDS)
        try:
            module = wasmtime.Module(_engine(), webassembly)
            if wanted := [str(each.name) for each in module.imports]:
                raise CheckError(
                    f"The bundle's C asks for the operating system ({', '.join(map(ascii, wanted[:3]))}), "
                    "which no C of edgekit's does. It was not run. Export the bundle again."
                )
            self._exports = wasmtime.Instance(self._store, module, []).exports(self._store)
        except (wasmtime.WasmtimeError, wasmtime.Trap) as error:
            raise _stopped(error) from None
        memory = self._exports["memory"]
        assert isinstance(memory, wasmtime.Memory)
        self._memory, self._first_free = memory, memory.data_len(self._store)
        if self._exports.get("_initialize"):
            self.call("_initialize")

    def call(self, function: str, *arguments: Argument) -> int:
        exported = self._exports.get(function)
        if not isinstance(exported, wasmtime.Func):
            raise CheckError(f"The bundle's C has no function {function}. Export the bundle again.")
        arrays = {id(each): each for each in arguments if isinstance(each, np.ndarray)}
        with self._lock:
            try:
                addresses = self._place(arrays)
                for key, array in arrays.items():
                    self._view(addresses[key], array)[...] = array
                self._store.set_epoch_deadline(CALL_SECONDS)
                result = exported(self._store, *(addresses.get(id(each), each) for each in arguments))
            except (wasmtime.WasmtimeError, wasmtime.Trap) as error:
                raise _stopped(error) from None
            for key, array in arrays.items():
                if array.flags.writeable:
                    array[...] = self._view(addresses[key], array)
        return result if isinstance(result, int) else 0

    def _place(self, arrays: dict[int, np.ndarray]) -> dict[int, int]:
        """An address for each array, above the module's own data and stack."""
        addresses, end = {}, self._first_free
        for key, array in arrays.items():
            addresses[key] = end
            end += array.nbytes + -array.nbytes % _ALIGNMENT
        missing = end - self._memory.data_len(self._store)
        if missing > 0:
            self._memory.grow(self._store, -(-missing // _PAGE_BYTES))
        return addresses

    def _view(self, address: int, like: np.ndarray) -> np.ndarray:
        start = ctypes.addressof(self._memory.data_ptr(self._store).contents) + address
        raw = (ctypes.c_uint8 * like.nbytes).from_address(start)
        return np.frombuffer(memoryview(raw), like.dtype).reshape(like.shape)


def _stopped(error: Exception) -> CheckError:
    cause = str(error).strip().splitlines()[-1].strip()
    if "interrupt" in cause:
        cause = f"a call did not end within {CALL_SECONDS} s"
    return CheckError(f"The bundle's C was stopped ({cause}). Export the bundle again.")


class NativeLibrary:
    """It runs in this process with the user's own rights, so it is used only when $CC asks for it."""

    def __init__(self, path: Path) -> None:
        try:
            self._library = ctypes.CDLL(str(path))
        except OSError as error:
            raise CheckError(f"The bundle's C does not load on this machine ({error}). Check $CC.") from None

    def call(self, function: str, *arguments: Argument) -> int:
        return int(getattr(self._library, function)(*map(_native, arguments)))


def _native(argument: Argument) -> ctypes.c_void_p | ctypes.c_float | ctypes.c_int32:
    if isinstance(argument, np.ndarray):
        return argument.ctypes.data_as(ctypes.c_void_p)
    return ctypes.c_float(argument) if isinstance(argument, float) else ctypes.c_int32(argument)
