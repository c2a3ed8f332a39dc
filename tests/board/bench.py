"""An emulated board behind a pseudo-terminal, on a line whose faults a test chooses."""

import os
import select
import socket
import subprocess
import threading
import tty
from contextlib import contextmanager, suppress
from pathlib import Path

from edgekit.runners import link
from edgekit.runners.board import agent_source
from edgekit.runners.toolchain import CORES
from tests.firmware.building import build

FIRMWARE = Path(__file__).with_name("firmware.c")
END = b"\xc0"


def build_firmware(bundle, folder, core, *flags, clang=False):
    name = bundle.manifest.name
    names = [f'-DAGENT_HEADER="{name}_agent.h"', f"-DAGENT_CONTEXT={name}_ctx", f"-DAGENT_POLL={name}_agent_poll"]
    folder.mkdir(exist_ok=True)
    return build([bundle], [bundle.path / agent_source(name), FIRMWARE], folder, core, [*names, *flags], clang)


def edited(edit):
    """A fault that changes the packet and makes its checksum agree."""
    return lambda frame: link.framed(edit(link.unframed(frame.strip(END))))


class Bench:
    """`port` is the terminal's path. `to_board` and `to_desktop` get each whole frame, and give what arrives."""

    def __init__(self, emulator, port):
        self._emulator, self.port = emulator, port
        self.to_board = self.to_desktop = lambda frame: frame

    def reset(self):
        self._emulator.stdin.write(b"system_reset\n")
        self._emulator.stdin.flush()

    def power_off(self):
        self._emulator.kill()


def _relay(bench, terminal, uart, stop):
    unfinished = {terminal: b"", uart: b""}
    with suppress(OSError):
        while stop not in (ready := select.select([terminal, uart, stop], [], [])[0]):
            for source in ready:
                if not (received := os.read(source, 1 << 16)):
                    return
                unfinished[source] += received
                # A frame runs from one END byte to the next. Any text before it travels with it.
                while unfinished[source].count(END) >= 2:
                    text, body, unfinished[source] = unfinished[source].split(END, 2)
                    fault, destination = (bench.to_board, uart) if source == terminal else (bench.to_desktop, terminal)
                    os.write(destination, text + fault(END + body + END))


@contextmanager
def terminal_pair():
    """The descriptor of a new pseudo-terminal's far end, and the path that the tool opens."""
    far, near = os.openpty()
    tty.setraw(near)
    try:
        yield far, os.ttyname(near)
    finally:
        os.close(far)
        os.close(near)


@contextmanager
def running(image, core):
    ours, qemus = socket.socketpair()
    stop, stopper = socket.socketpair()
    command = ["qemu-system-arm", "-M", CORES[core].machine, "-nodefaults", "-nic", "none", "-display", "none"]
    command += ["-chardev", f"socket,id=uart,fd={qemus.fileno()}", "-serial", "chardev:uart", "-monitor", "stdio"]
    command += ["-icount", "shift=5,align=off,sleep=off", "-kernel", str(image)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with (
        ours,
        qemus,
        stop,
        stopper,
        terminal_pair() as (far, port),
        subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[qemus.fileno()], **quiet) as emulator,
    ):
        bench = Bench(emulator, port)
        relay = threading.Thread(target=_relay, args=(bench, far, ours.fileno(), stop.fileno()), daemon=True)
        relay.start()
        try:
            yield bench
        finally:
            emulator.kill()
            stopper.close()
            relay.join(10)
