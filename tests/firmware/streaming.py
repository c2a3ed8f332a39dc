"""Requests for stream_program.c, which runs a bundle's stream interface wherever it is built."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tests.firmware.building import HOST, run

PROGRAM = Path(__file__).with_name("stream_program.c")
CALLS = {"hops": "<i2", "plain": "<i2", "s16": "<i2", "s24": "<i4", "s32": "<i4", "float": "<f4"}


@dataclass(frozen=True)
class Request:
    """`samples` is (frames,) or (frames, channels), and is cut to whole blocks. The call "hops" is `net_process`."""

    samples: np.ndarray
    rate: int
    block: int
    call: str = "plain"
    out_stride: int = 1
    in_place: bool = False
    bypass: bool = False

    @property
    def frames(self):
        return len(self.samples) // self.block * self.block

    def encoded(self):
        samples = self.samples[: self.frames].astype(CALLS[self.call]).reshape(self.frames, -1)
        sizes = [self.rate, self.block, self.frames // self.block, samples.shape[1], self.out_stride]
        header = np.array([list(CALLS).index(self.call), *sizes, self.in_place, self.bypass], "<i4")
        return header.tobytes() + samples.tobytes()


def answers(program, requests, where=HOST):
    """For each request a record of its `samples`, the stream's `delay`, and the last speech `probability`."""
    raw = run(program, where, b"".join(request.encoded() for request in requests))
    types = [
        [("samples", CALLS[each.call], (each.frames * each.out_stride,)), ("delay", "<i4"), ("probability", "<f4")]
        for each in requests
    ]
    (record,) = np.frombuffer(raw, [(str(index), fields) for index, fields in enumerate(types)])
    return list(record)


def delayed(samples, delay):
    return np.pad(samples, (delay, 0))[: len(samples)]
