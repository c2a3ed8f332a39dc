import json
import re
import shutil
import sys

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st

from edgekit.errors import InputError
from edgekit.material.mixing import mixtures
from edgekit.material.speech import builtin_speech
from edgekit.verify import metrics, verify, write_report
from edgekit.verify.conditions import own_conditions, pair_files
from tests.firmware.building import renderer_of, write
from tests.needs import require_emulator, require_module
from tests.tools import copy_of, refused, run, snapshot

CLIPS = mixtures(builtin_speech("verify", 16000), 16000, 2, 3, 5, (5, 10), (-24, -22))


@pytest.fixture
def pairs(tmp_path):
    for kind in ("noisy", "clean"):
        (tmp_path / kind).mkdir()
        for index, clip in enumerate(CLIPS):
            soundfile.write(tmp_path / kind / f"clip {index}.wav", getattr(clip, kind), 16000)
    return tmp_path / "noisy", tmp_path / "clean"


def test_the_main_job_passes_every_check_on_the_emulated_board(bundle, tmp_path):
    require_emulator()
    require_module("tflite_micro")
    copy = copy_of(bundle, tmp_path)
    before = snapshot(copy.path)
    result = run("verify", copy.path, "--emulate", "--json")
    found = json.loads(result.stdout)
    assert result.exit_code == 0
    assert {check["status"] for check in found["checks"] if check["name"] != "PESQ"} == {"pass"}
    assert "the same audio" in {check["name"]: check["detail"] for check in found["checks"]}["Emulator"]
    assert [row["condition"] for row in found["quality"]] == list(bundle.manifest.gate.conditions)
    assert [row["state"] for row in found["saturation"]] == ["state_in_0", "state_in_1"]
    assert found["layers"][0]["loss_db"] > found["layers"][-1]["loss_db"] > 0
    assert snapshot(copy.path) == before

    page = (tmp_path / "bundle.verify/report.html").read_text()
    assert (page.count("data:audio/wav"), page.count("data:image/png"), page.count("<polyline")) == (3, 3, 1)
    assert not re.findall(r'(?:src|href)="(?!data:)', page)


def test_poor_sound_is_a_note_on_built_in_audio_and_a_failure_on_the_users_own_pairs(released, data):
    verdict = verify(released)
    assert verdict.passed, verdict.checks
    assert "these weights sound poor" in verdict.summary
    wild = data / "audio/wild"
    noisy, clean = (sorted((wild / kind).iterdir())[::3] for kind in ("noisy", "clean"))
    failed = [check for check in verify(released, audio=noisy, clean=clean).checks if check.status == "fail"]
    assert any(check.name == "Gain over noisy, stream" and "STOI falls" in check.detail for check in failed)


@given(st.integers(0, 50), st.sampled_from([0.0, 0.3, 0.33]))
def test_speech_cut_counts_the_speech_frames_that_lose_ten_decibels(frames, gain):
    clean = np.concatenate([np.ones(50 * 320), np.full(50 * 320, 0.05)])
    heard = np.concatenate([np.full(frames * 320, gain), np.ones((50 - frames) * 320), np.zeros(50 * 320)])
    assert metrics.speech_cut(clean, heard, 16000) == (frames / 50 if gain < 10**-0.5 else 0)


def test_a_missing_tool_is_skipped_with_what_to_install_and_never_passed(bundle, pairs, monkeypatch):
    monkeypatch.setitem(sys.modules, "tflite_micro", None)
    monkeypatch.setitem(sys.modules, "pesq", None)
    monkeypatch.setenv("PATH", "")
    verdict = verify(bundle, audio=[pairs[0]], emulate=True)
    skipped = {check.name: check.detail for check in verdict.checks if check.status == "skipped"}
    assert verdict.passed
    assert "pip install tflite-micro" in skipped["TFLite Micro against C"]
    assert "apt install gcc-arm-none-eabi" in skipped["Emulator"]
    assert "pip install pesq" in skipped["PESQ"]
    assert "--clean" in skipped["Gain over noisy, clips"]
    assert f"{len(skipped)} skipped" in verdict.summary


def test_an_engine_that_verify_cannot_build_is_not_shown_as_passed(bundle, pairs, tmp_path):
    other = write(renderer_of(bundle, engine="tflm"), tmp_path / "tflm")
    statuses = {check.name: check.status for check in verify(other, audio=pairs[0]).checks}
    assert (statuses["TFLite Micro engine"], statuses["Self-test, host"]) == ("skipped", "pass")


def test_pairs_as_people_keep_them_score_as_tidy_ones(bundle, pairs):
    noisy, clean = pairs
    tidy = verify(bundle, audio=[noisy], clean=[clean]).quality[0].scores
    (clean / "clip 0.wav").unlink()
    longer = soxr.resample(np.pad(CLIPS[0].clean, (0, 900)), 16000, 44100)
    soundfile.write(clean / "CLIP 0.FLAC", np.stack([longer, longer], axis=1), 44100, "PCM_24", format="FLAC")
    for stray in ("notes.txt", "._clip 0.wav", ".DS_Store"):
        (noisy / stray).write_text("no audio")
    untidy = verify(bundle, audio=[noisy], clean=[clean]).quality[0].scores
    assert untidy["STOI"] == pytest.approx(tidy["STOI"], abs=0.005)
    assert untidy["SI-SDR"]["noisy"] == pytest.approx(7.5, abs=0.5)


def test_pairs_that_are_not_pairs_are_refused(pairs):
    noisy, clean = pairs
    soundfile.write(clean / "clip 1.wav", CLIPS[1].clean[:16000], 16000)
    with pytest.raises(InputError, match="Give a true pair"):
        own_conditions([noisy], [clean], 16000)
    shutil.copy(clean / "clip 0.wav", clean / "clip 0.aiff")
    with pytest.raises(InputError, match="2 references named like"):
        pair_files([noisy], [clean])


def test_the_report_overwrites_no_other_kind_of_file(bundle, pairs):
    assert "ends in .html" in refused("verify", bundle.path, "--report", pairs[0] / "clip 0.wav")
    assert "outside the bundle" in refused("verify", bundle.path, "--report", bundle.path / "report.html")


def test_a_users_text_stays_text_in_the_report(bundle, pairs, tmp_path):
    copy = copy_of(bundle, tmp_path)
    manifest = json.loads(copy.read("manifest.json"))
    manifest["target"]["name"] = manifest["weights"]["name"] = "<script>alert(1)</script>"
    (copy.path / "manifest.json").write_text(json.dumps(manifest))
    page = write_report(verify(copy.path, audio=[pairs[0]])).read_text()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page


@given(st.floats(0.01, 100), st.floats(-10, 40))
def test_si_sdr_is_the_snr_of_orthogonal_noise_at_any_gain(gain, db):
    time = np.arange(4000) * 2 * np.pi / 4000
    clean, noise = np.sin(7 * time), np.sin(19 * time) * 10 ** (-db / 20)
    assert metrics.si_sdr(clean, gain * (clean + noise)) == pytest.approx(db, abs=1e-6)
    assert metrics.snr(clean, clean + noise) == pytest.approx(db, abs=1e-6)
