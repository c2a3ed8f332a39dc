"""Samples with no header, as firmware dumps them. Imports nothing slow."""

from dataclasses import dataclass

from edgekit.errors import InputError, unknown_name

RAW_SUFFIXES = {".raw", ".pcm", ".bin"}
RAW_FORMATS = {
    "s16le": "PCM_16",
    "s24le": "PCM_24",
    "s32le": "PCM_32",
    "f32le": "FLOAT",
    "s16be": "PCM_16",
    "s24be": "PCM_24",
    "s32be": "PCM_32",
    "u8": "PCM_U8",
}
"""FFmpeg's name of each format, and libsndfile's name of its depth."""
SAMPLE_RATES = range(1000, 768001)
_CHANNELS = range(1, 65)


@dataclass(frozen=True)
class RawPcm:
    """The format of PCM samples that have no header. The channels are interleaved."""

    sample_rate: int
    format: str = "s16le"
    channels: int = 1

    def __post_init__(self) -> None:
        if self.format not in RAW_FORMATS:
            raise unknown_name("raw format", self.format, RAW_FORMATS)
        if self.sample_rate not in SAMPLE_RATES:
            raise InputError(f"The rate is {self.sample_rate} Hz. Give one from 1000 to 768000, such as 16000.")
        if self.channels not in _CHANNELS:
            raise InputError(f"Raw PCM cannot have {self.channels} channels. Give from 1 to {_CHANNELS[-1]}.")
