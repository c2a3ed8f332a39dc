"""Where enhance reads from and writes to: folders, pipes, raw PCM, and outputs that are not plain new files."""

import io
import os
import resource
import signal
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile

from edgekit.audio.files import to_pcm16
from edgekit.audio.samples import sample_audio
from tests.tools import refused, run, snapshot

PCM = to_pcm16(sample_audio(16000)[:40000])
RAW = ("--rate", "16000", "--format", "s16le")


@pytest.fixture
def enhance(bundle, tmp_path, monkeypatch):
    """The start of the command. The test works in a folder that holds in.wav."""
    monkeypatch.chdir(tmp_path)
    soundfile.write("in.wav", PCM, 16000)
    return ("enhance", "--bundle", str(bundle.path))


@pytest.fixture
def expected(enhance):
    assert run(*enhance, "in.wav", "expected.wav").exit_code == 0
    return samples_of("expected.wav")


def samples_of(file):
    return soundfile.read(file, dtype="int16")[0]


def program(*arguments):
    return [sys.executable, "-m", "edgekit", *arguments]


def test_pipes_and_raw_pcm_give_the_samples_of_a_file(enhance, expected, tmp_path):
    def piped(content, *options):
        return subprocess.run(program(*enhance, "-", "-", *options), input=content, capture_output=True, check=True)

    assert piped(PCM.tobytes(), *RAW).stdout == expected.tobytes()
    np.testing.assert_array_equal(samples_of(io.BytesIO(piped((tmp_path / "in.wav").read_bytes()).stdout)), expected)
    (tmp_path / "dump.pcm").write_bytes(PCM.tobytes())
    run(*enhance, "dump.pcm", "out.raw", *RAW)
    assert (tmp_path / "out.raw").read_bytes() == expected.tobytes()
    assert "both --rate and --format" in refused(*enhance, "dump.pcm", "out.wav", "--rate", 16000)


def test_a_folder_keeps_its_layout_and_one_bad_file_stops_no_other(enhance, expected, data, tmp_path):
    (tmp_path / "in/day 2").mkdir(parents=True)
    soundfile.write("in/day 2/A.FLAC", PCM, 16000)
    (tmp_path / "in/phone.m4a").write_bytes((data / "faults/phone.m4a").read_bytes())
    (tmp_path / "in/notes.txt").write_text("no audio")
    assert "Wrote 2 recordings" in run(*enhance, "in", "out").stdout
    np.testing.assert_array_equal(samples_of("out/day 2/A.FLAC"), expected)
    assert soundfile.info("out/phone.wav").duration == pytest.approx(6.25, abs=0.01)

    (tmp_path / "in/broken.wav").write_text("no audio")
    assert "2 of 3 recordings were written" in refused(*enhance, "in", "again")
    assert snapshot(tmp_path / "again") == snapshot(tmp_path / "out")
    assert "lies in the input folder" in refused(*enhance, "in", "in/out")
    soundfile.write("in/phone.wav", PCM, 16000)
    assert "would both be written" in refused(*enhance, "in", "out")


def test_an_output_keeps_its_permissions(enhance, tmp_path):
    (tmp_path / "out.wav").touch(0o600)
    run(*enhance, "in.wav", "out.wav")
    assert stat.S_IMODE((tmp_path / "out.wav").stat().st_mode) == 0o600
    assert len(samples_of("out.wav")) == len(PCM)


def test_a_fifo_gets_the_audio_and_stays_a_fifo(enhance, expected, tmp_path):
    os.mkfifo("out.wav")
    with ThreadPoolExecutor() as threads:
        content = threads.submit((tmp_path / "out.wav").read_bytes)
        run(*enhance, "in.wav", "out.wav")
    np.testing.assert_array_equal(samples_of(io.BytesIO(content.result())), expected)
    assert (tmp_path / "out.wav").is_fifo()


@pytest.mark.parametrize("name", ["out.wav", "out.flac", "out.ogg"])
def test_a_write_that_fails_gives_the_systems_reason_and_keeps_the_previous_output(enhance, expected, tmp_path, name):
    (tmp_path / name).write_text("the previous output")
    before, limits = snapshot(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    done = subprocess.run(
        program(*enhance, "in.wav", name),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1])),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (
        2,
        f"Error: Cannot write {name}: File too large. Make room, or choose another place.\n",
    )
    assert snapshot(tmp_path) == before


def test_a_loop_of_links_is_refused_everywhere(enhance, bundle, tmp_path):
    for name in ("loop.wav", "loop.html"):
        (tmp_path / name).symlink_to(name)
    export = ("export", "--preset", "fastenhancer_t", "-o")
    report = ("verify", bundle.path, "--audio", "in.wav", "--report")
    for command in (
        (*enhance, "in.wav", "loop.wav"),
        (*enhance, "loop.wav", "a.wav"),
        (*export, "loop.wav"),
        (*report, "loop.html"),
    ):
        assert "levels of symbolic links" in refused(*command)


@pytest.mark.parametrize("kind", ["wav", "aiff", "ogg", "flac", "mp3"])
def test_no_samples_give_a_readable_file_or_none(enhance, tmp_path, kind):
    soundfile.write("empty.wav", PCM[:0], 16000)
    if kind in ("flac", "mp3"):
        assert "has no samples" in refused(*enhance, "empty.wav", f"out.{kind}")
        assert not (tmp_path / f"out.{kind}").exists()
    else:
        run(*enhance, "empty.wav", f"out.{kind}")
        assert soundfile.info(f"out.{kind}").frames == 0


@pytest.mark.parametrize("stop", [signal.SIGHUP, signal.SIGTERM])
def test_a_signal_leaves_nothing_behind(enhance, expected, tmp_path, stop):
    before = sorted(tmp_path.iterdir())
    command = program(*enhance, "-", "out.wav", *RAW)
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL)
    ) as process:
        while not list(tmp_path.glob(".edgekit-*/new")):
            process.stdin.write(PCM.tobytes())
        process.stdin.flush()
        time.sleep(0.5)
        process.send_signal(stop)
        assert process.wait(60) == 128 + stop
    assert sorted(tmp_path.iterdir()) == before
