"""A recording's bytes on their way to the decoder, and the two losses that the decoder passes over in silence.

FFmpeg stops where a WAV header says, even if the recording goes on.
It also reads a WAV or Ogg file that was cut short as if it were whole.
"""

import os
from typing import BinaryIO

_LARGEST_OGG_PAGE = 65307
_UNKNOWN_SIZE = 0x7F000000
"""A recorder that cannot go back to its header writes a size at least this large."""
_ROOM_FOR_TAGS = 4096
_ROOM_FOR_PADDING = 64


class WatchedFile:
    """A file or a pipe that remembers its first and last bytes."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._head, self._tail, self._bytes_read = b"", b"", 0
        self._interruption: BaseException | None = None

    def read(self, size: int) -> bytes:
        try:
            data = b"" if self._interruption else self._file.read(size)
            self._head += data[: 12 - len(self._head)]
            self._tail = (self._tail + data)[-_LARGEST_OGG_PAGE:]
            self._bytes_read += len(data)
            return data
        except (KeyboardInterrupt, SystemExit) as interruption:
            # PyAV would drop it, and report damage. So the input ends here, and `check_interrupted` raises it.
            self._interruption = interruption
            return b""

    def check_interrupted(self) -> None:
        if self._interruption:
            raise self._interruption

    def seekable(self) -> bool:
        return self._file.seekable()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        try:
            return self._file.seek(offset, whence)
        except (OSError, OverflowError):
            # A damaged header asks for impossible places. This answer lets the decoder deal with that.
            return -1

    def tell(self) -> int:
        return self._file.tell()

    def fault(self, decoded_bytes: int) -> str | None:
        """Describes any audio that was lost. `decoded_bytes` is where the decoder's last packet ended."""
        size = self._read_to_end()
        if self._head.startswith(b"OggS"):
            return None if _ends_with_whole_page(self._tail) else "it is truncated"
        if not self._head.startswith(b"RIFF"):
            return None
        stated = 8 + int.from_bytes(self._head[4:8], "little")
        if size + _ROOM_FOR_PADDING < stated < _UNKNOWN_SIZE:
            return "it is truncated"
        if max(stated, decoded_bytes) + _ROOM_FOR_TAGS < size:
            return f"its header ends there, but {size - decoded_bytes:,} more bytes follow"
        return None

    def _read_to_end(self) -> int:
        """Gives the file's size."""
        if self.seekable():
            self._tail = b""
            self._bytes_read = self.seek(max(0, self.seek(0, os.SEEK_END) - _LARGEST_OGG_PAGE))
        while self.read(1 << 16):
            pass
        self.check_interrupted()
        return self._bytes_read


def _ends_with_whole_page(tail: bytes) -> bool:
    """An Ogg page is 27 bytes of header, the sizes of its segments, and the segments."""
    page = tail[tail.rfind(b"OggS\0") :]
    return len(page) >= 27 and len(page) >= 27 + page[26] + sum(page[27 : 27 + page[26]])
