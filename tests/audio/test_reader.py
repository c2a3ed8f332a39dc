"""Files as phones, recorders and pipes write them: every second is read, or the error says where the damage is."""

import io
import re
import socket
import struct
from itertools import product

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from edgekit.audio.files import from_pcm16, to_pcm16
from edgekit.audio.raw import RawPcm
from edgekit.audio.reader import open_audio
from edgekit.audio.samples import sample_audio
from edgekit.errors import InputError
from tests.tools import Pipe, decibels

PCM = to_pcm16(sample_audio(16000))
SECONDS = len(PCM) / 16000
CODECS = {"m4a": "aac", "aac": "aac", "webm": "libopus", "opus": "libopus", "mp3": "libmp3lame", "flac": "flac"}


def encoded(path):
    """The file's bytes. libsndfile writes the formats that are not in CODECS."""
    if path.suffix[1:] not in CODECS:
        soundfile.write(path, PCM, 16000)
        return path.read_bytes()
    with av.open(str(path), "w") as container:
        track = container.add_stream(CODECS[path.suffix[1:]], 16000, layout="mono")
        frame = av.AudioFrame.from_ndarray(PCM[None], "s16", "mono")
        frame.sample_rate, frame.pts = 16000, 0
        container.mux([*track.encode(frame), *track.encode()])
    return path.read_bytes()


def read(source, raw=None):
    with open_audio(source, raw) as recording:
        return np.concatenate(list(recording.blocks())), recording.sample_rate


def seconds(source):
    samples, rate = read(source)
    return len(samples) / rate


@pytest.mark.parametrize(
    ("name", "copies"),
    [
        *[("no_xing_header.mp3", 1), ("interrupted_recorder.wav", 1), ("phone.m4a", 1), ("streamed.flac", 1)],
        *[("joined.mp3", 2), ("joined.ogg", 2)],
    ],
)
def test_files_from_the_field_are_read_whole(data, name, copies):
    assert seconds(data / "faults" / name) == pytest.approx(copies * 6.25, abs=0.08)


@pytest.mark.parametrize("kind", [*CODECS, "wav", "ogg", "aiff", "caf"])
def test_every_format_is_read_whole_from_a_file_and_a_pipe(tmp_path, kind):
    content = encoded(tmp_path / f"a.{kind}")
    assert seconds(tmp_path / f"a.{kind}") == pytest.approx(SECONDS, abs=0.13)
    if kind not in ("m4a", "caf"):  # these are read out of order, so they need a file
        assert seconds(Pipe(content)) == pytest.approx(SECONDS, abs=0.13)


@pytest.mark.parametrize("kind", ["mp3", "ogg", "opus", "flac", "aac"])
def test_files_that_were_joined_give_both(tmp_path, kind):
    assert seconds(io.BytesIO(encoded(tmp_path / f"a.{kind}") * 2)) == pytest.approx(2 * SECONDS, abs=0.26)


@pytest.mark.parametrize("kind", [*CODECS, "ogg"])
def test_a_hole_is_found_and_its_time_is_given(tmp_path, kind):
    content = bytearray(encoded(tmp_path / f"a.{kind}"))
    content[len(content) // 2 : len(content) // 2 + 2000] = bytes(2000)
    with pytest.raises(InputError, match="is damaged at") as refusal:
        read(io.BytesIO(content))
    assert float(re.search(r"at ([\d.]+) s", str(refusal.value))[1]) == pytest.approx(SECONDS / 2, abs=1.7)


@pytest.mark.parametrize(
    ("kind", "as_source"),
    [*product(["wav", "flac", "ogg", "opus", "webm", "aiff"], [io.BytesIO, Pipe]), ("mp3", io.BytesIO)],
)
def test_a_file_that_was_cut_short_is_refused(tmp_path, kind, as_source):
    content = encoded(tmp_path / f"a.{kind}")
    with pytest.raises(InputError, match="is damaged at"):
        read(as_source(content[: len(content) * 2 // 3]))


@pytest.mark.parametrize("as_source", [io.BytesIO, Pipe])
def test_a_wav_header_cannot_hide_samples(tmp_path, as_source):
    content = encoded(tmp_path / "a.wav")

    def stating(size):
        return as_source(
            content[:4] + struct.pack("<I", size + 36) + content[8:40] + struct.pack("<I", size) + content[44:]
        )

    assert seconds(stating(0)) == seconds(stating(0x7FFFFFFF)) == SECONDS
    with pytest.raises(InputError, match=r"damaged at 1\.0 s: its header ends there"):
        read(stating(32000))


@given(st.sampled_from(["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW"]), st.integers(1, 12))
def test_every_depth_and_channel_count_gives_libsndfiles_samples(subtype, channels):
    file = io.BytesIO()
    soundfile.write(file, np.random.default_rng(channels).uniform(-1, 1, (999, channels)), 22050, subtype, format="WAV")
    expected = soundfile.read(io.BytesIO(file.getvalue()), always_2d=True)[0]
    assert decibels(expected, read(io.BytesIO(file.getvalue()))[0]) > 130


def test_raw_pcm_needs_its_rate_and_then_gives_its_samples(tmp_path):
    (tmp_path / "dump.RAW").write_bytes(PCM.astype(">i2").tobytes())
    with pytest.raises(InputError, match="--rate and --format"):
        read(tmp_path / "dump.RAW")
    samples, rate = read(tmp_path / "dump.RAW", RawPcm(8000, "s16be", 2))
    assert rate == 8000
    np.testing.assert_array_equal(samples, from_pcm16(PCM).reshape(-1, 2))


def test_a_playlist_opens_no_other_file_and_no_address(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    encoded(tmp_path / "private.mp3")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        stream = "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:8,\n{}\n#EXT-X-ENDLIST\n"
        address = f"http://127.0.0.1:{server.getsockname()[1]}/a.mp3"
        for text in ("ffconcat version 1.0\nfile private.mp3\n", stream.format("private.mp3"), stream.format(address)):
            (tmp_path / "list.m3u8").write_text(text)
            with pytest.raises(InputError):
                read(tmp_path / "list.m3u8")
        with pytest.raises(BlockingIOError):
            server.accept()
