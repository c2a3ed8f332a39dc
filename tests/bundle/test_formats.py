"""A stored bundle stays usable, whatever today's code does. format-1/ is as that release wrote it: never change it."""

import json
from pathlib import Path

import numpy as np
import pytest

from edgekit.audio.files import from_pcm16, to_pcm16
from edgekit.audio.level import Tuning
from edgekit.audio.samples import sample_audio
from edgekit.bundle.folder import Bundle
from edgekit.bundle.migration import from_format_1
from edgekit.enhance import Enhancer
from edgekit.models.deepfilternet3.params import DeepFilterNet3Params
from edgekit.models.fastenhancer import pipeline as todays
from edgekit.profile import profile
from edgekit.runners.host import HostContext, HostRunner
from edgekit.verify import verify
from tests.needs import require_emulator
from tests.tools import copy_of, decibels, snapshot

FORMAT_1 = Path(__file__).parent / "format-1"
SPEECH = sample_audio(16000, 256)


def test_a_manifest_of_format_1_opens_whole():
    stored = json.loads((FORMAT_1 / "manifest.json").read_text())
    opened = json.loads(Bundle.open(FORMAT_1).manifest.model_dump_json(exclude_unset=True))
    assert {key: opened[key] for key in stored} == stored


def test_a_bundle_of_format_1_is_verified_enhanced_and_profiled_and_left_as_it_is():
    require_emulator()
    before = snapshot(FORMAT_1)
    verdict = verify(FORMAT_1)
    assert verdict.passed, verdict.checks
    assert min(row.spectral_margin_db for row in verdict.quality) > 33.5
    assert 3 < decibels(SPEECH, Enhancer(FORMAT_1).enhance(SPEECH, 16000)) < 30
    result = profile(FORMAT_1, samples=SPEECH[:2560])
    assert sum(stage.instructions for stage in result.stages) == pytest.approx(result.instructions, rel=0.02)
    assert snapshot(FORMAT_1) == before


def test_the_migrated_front_end_is_the_one_in_the_stored_c():
    bundle = Bundle.open(FORMAT_1)
    host, pcm = HostRunner(bundle.c_sources), to_pcm16(np.concatenate([SPEECH / 20, SPEECH * 2, SPEECH / 5]))
    expected = host.quantize("features_in", bundle.manifest.pipeline.features(from_pcm16(pcm))["features_in"])
    assert np.mean(HostContext(host).trace(pcm)[1]["features_in"] != expected) < 0.002


def test_format_1_of_deepfilternet3_gets_upstreams_bands_and_its_own_tracker(data):
    values = {"params": DeepFilterNet3Params().model_dump(), "settings": {"level_tracker": True}}
    pipeline = from_format_1(values)["pipeline"]
    assert list(pipeline.ends.band_widths) == np.load(data / "audio/dfn3_reference.npz")["erb_widths"].tolist()
    assert (pipeline.delay, pipeline.offset, pipeline.hum, pipeline.tracker.target) == (1440, None, None, -30)


def test_changing_todays_code_changes_no_verdict(released, data, tmp_path, monkeypatch):
    recording = min((data / "audio/pairs/noisy").iterdir())
    before = verify(released.path, audio=recording)
    stft = released.manifest.pipeline.stft
    monkeypatch.setattr(todays, "LEVEL_TUNING", Tuning(target=Tuning.target - 4))
    monkeypatch.setattr(todays, "stft_of", lambda params: stft.model_copy(update={"hop": 128}))
    assert released.family.pipeline(released.manifest.settings).stft.hop == 128
    assert before.passed
    assert verify(released.path, audio=recording).checks == before.checks


def test_verify_fails_a_bundle_that_cannot_keep_up(bundle, data, tmp_path):
    file = copy_of(bundle, tmp_path).path / "manifest.json"
    manifest = json.loads(file.read_text())
    manifest["target"]["clocks_mhz"] = [6, 12]
    file.write_text(json.dumps(manifest))
    checks = verify(file, audio=min((data / "audio/pairs/noisy").iterdir())).checks
    assert [check.name for check in checks if check.status == "fail"] == ["Real time"]
