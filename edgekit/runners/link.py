"""Requests and answers over a serial line that may drop or damage bytes. docs/board.md describes the protocol.

templates/agent/link.h has the board's end of the framing, and templates/bundle/agent/agent.c.j2 that of the packets.
"""

import os
import secrets
import struct
import time
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import serial

from edgekit.errors import CheckError, InputError

VERSION = 1
DEFAULT_BAUD = 115200

_END, _ESCAPE = b"\xc0", b"\xdb"
_ESCAPED_END, _ESCAPED_ESCAPE = b"\xdb\xdc", b"\xdb\xdd"
_HEADER = struct.Struct("<BBBxI")
"""The version, the command, the status and the sequence number."""
_CHECKSUM = struct.Struct("<I")
_ANSWER = 0x80
_BITS_A_BYTE = 10

_ATTEMPTS = 8
_SLACK_SECONDS, _SLACK_GROWTH = 0.2, 1.5
"""The time that an answer gets beyond that for sending and computing it, and its growth with each attempt."""
_POLL_SECONDS = 0.02
_WRITE_SECONDS = 5.0


def framed(packet: bytes) -> bytes:
    """The packet and its CRC-32, as a frame of SLIP (RFC 1055)."""
    checked = packet + _CHECKSUM.pack(zlib.crc32(packet))
    return _END + checked.replace(_ESCAPE, _ESCAPED_ESCAPE).replace(_END, _ESCAPED_END) + _END


def unframed(frame: bytes) -> bytes | None:
    """The packet in the bytes between two END bytes, or None if they are damaged."""
    checked = frame.replace(_ESCAPED_END, _END).replace(_ESCAPED_ESCAPE, _ESCAPE)
    packet, checksum = checked[: -_CHECKSUM.size], checked[-_CHECKSUM.size :]
    is_whole = len(packet) >= _HEADER.size and checksum == _CHECKSUM.pack(zlib.crc32(packet))
    return packet if is_whole else None


@dataclass(frozen=True)
class Answer:
    status: int
    payload: bytes


class Link:
    """An open serial port. `repeats` counts the requests that had to be sent again."""

    def __init__(self, port: str, baud: int) -> None:
        if baud <= 0:
            raise InputError(f"The baud rate is {baud}. Give the rate of the board's UART, such as {DEFAULT_BAUD}.")
        self.port, self.baud = port, baud
        self.repeats = 0
        # A random start keeps an answer that is left over from an earlier run from fitting a request of this one.
        self._sequence = secrets.randbits(32)
        self._unfinished = b""
        self._bytes_heard = 0
        self._has_answered = False
        try:
            self._serial = serial.Serial(port, baud, timeout=_POLL_SECONDS, exclusive=True)
        except (OSError, ValueError, OverflowError) as error:
            code = getattr(error, "errno", None)
            raise InputError(
                f"Cannot open {port} as a serial port at {baud} baud: {os.strerror(code) if code else error}. "
                "Check that no other program has it open, and that you may use it. "
                "`python -m serial.tools.list_ports` lists the ports."
            ) from None

    def close(self) -> None:
        self._serial.close()

    def request(self, command: int, payload: bytes, answer_bytes: int, work_seconds: float) -> Answer:
        """Sends a request until it is answered. The board runs it once, however often it arrives.

        `answer_bytes` and `work_seconds` are the answer's expected size, and the time that the board needs for it.
        """
        self._sequence = (self._sequence + 1) % (1 << 32)
        frame = framed(_HEADER.pack(VERSION, command, 0, self._sequence) + payload)
        line_seconds = (len(frame) + answer_bytes) * _BITS_A_BYTE / self.baud
        self._bytes_heard = 0
        try:
            for attempt in range(_ATTEMPTS):
                self.repeats += attempt > 0
                self._send(frame, line_seconds)
                seconds = (line_seconds + work_seconds + _SLACK_SECONDS) * _SLACK_GROWTH**attempt
                if answer := self._await_answer(command, seconds):
                    self._has_answered = True
                    return answer
        except OSError as error:
            raise CheckError(f"The connection to {self.port} broke ({error}). Check the cable and the power.") from None
        raise CheckError(self._why_unanswered())

    def _send(self, frame: bytes, line_seconds: float) -> None:
        # Setting a time-out reconfigures the port, which upsets some adapters. So it is set only when it must grow.
        if (self._serial.write_timeout or 0) < line_seconds + _WRITE_SECONDS / 2:
            self._serial.write_timeout = line_seconds + _WRITE_SECONDS
        self._serial.write(frame)

    def _await_answer(self, command: int, seconds: float) -> Answer | None:
        """Passes over echoes, and over answers to earlier requests."""
        for packet in self._packets(seconds):
            version, answered, status, sequence = _HEADER.unpack_from(packet)
            if (answered, sequence) != (command | _ANSWER, self._sequence):
                continue
            if version != VERSION:
                raise CheckError(
                    f"The agent on {self.port} speaks version {version} of the protocol, and this edgekit version "
                    f"{VERSION}. Export the bundle with this edgekit, and flash the board again."
                )
            return Answer(status, packet[_HEADER.size :])
        return None

    def _packets(self, seconds: float) -> Iterator[bytes]:
        """The undamaged packets that arrive within this time."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            received = self._serial.read(max(1, self._serial.in_waiting))
            self._bytes_heard += len(received)
            *frames, self._unfinished = (self._unfinished + received).split(_END)
            yield from filter(None, map(unframed, frames))

    def _why_unanswered(self) -> str:
        if self._bytes_heard:
            return (
                f"{self.port} sent {self._bytes_heard:,} bytes, but no undamaged answer in {_ATTEMPTS} attempts. "
                f"Check that the firmware runs the agent at {self.baud} baud, and that no console shares its UART. "
                "On a line that loses bytes, lower the rate in the firmware and with --baud."
            )
        if self._has_answered:
            return (
                f"The board on {self.port} stopped answering. Its firmware may have faulted, as with too small a "
                "stack, or its UART may lose bytes of long requests. Look at it with a debugger, or lower the rate."
            )
        return (
            f"Nothing answers on {self.port} at {self.baud} baud. Check that the board has power, that its firmware "
            "calls the agent's poll function in a loop, and that this is its port and its rate (--baud)."
        )
