"""PESQ through the generated C on real speech. tools/measure_quality.py has the long forms."""

import numpy as np
import pytest
import soundfile

from edgekit.enhance import Enhancer
from tests.needs import require_module
from tools.scoring import Scorer


@pytest.fixture(scope="module")
def scorer(released, data):
    require_module("pesq")
    return Scorer(released, data / "audio/pairs")


def test_as_published_int8_scores_like_upstream(exported, data):
    require_module("pesq")
    bundle = exported("published", weights=data / "weights/fastenhancer_t.spec.onnx", as_published=True)
    assert Scorer(bundle, data / "audio/pairs").clips() >= 2.98


def test_the_vd_weights_beat_upstream_on_a_stream_at_any_level(scorer):
    assert scorer.clips() >= 3.00
    assert scorer.stream() >= 2.95
    assert min(scorer.stream(-20), scorer.stream(-30, pcm=False)) >= 2.88
    assert scorer.stream(-30) >= 2.84  # at this level, rounding the output to 16 bits is itself audible
    assert scorer.stream(8) >= 2.39  # upstream's float


@pytest.mark.parametrize("db", [0, -20])
def test_the_stream_recovers_from_disturbances(scorer, db):
    undisturbed = scorer.stream(db)
    for samples in scorer.disturbances().values():
        assert scorer.stream(db, [samples]) == pytest.approx(undisturbed, abs=0.06)


def test_the_default_beats_its_peers_on_everyday_recordings_and_leaves_clean_speech_alone(bundle, data):
    require_module("pesq")
    scorer = Scorer(bundle, data / "audio/wild")
    scores = scorer.stream_scores()
    assert scores["PESQ"] >= 1.92  # UL-UNAS's, in float
    assert scores["STOI"] >= 0.86
    assert scores["Speech cut"] <= 0.06
    assert scorer.clean_input() >= 4.0


def test_the_20_ms_preset_is_close_to_the_default_on_everyday_recordings(exported, data):
    require_module("pesq")
    bundle = exported("20ms", "fastenhancer_t_20ms")
    audio = bundle.manifest.audio
    assert (bundle.manifest.precision, audio.hop, audio.latency / audio.sample_rate) == ("int8", 160, 0.02)
    scores = Scorer(bundle, data / "audio/wild").stream_scores()
    assert scores["PESQ"] >= 1.99  # 0.10 below the default's
    assert scores["STOI"] >= 0.861  # 0.01 below the default's
    assert scores["Speech cut"] <= 0.07


def test_the_default_holds_at_any_level_and_keeps_quiet_speech_in_every_scene(bundle, data):
    require_module("pesq")
    scorer = Scorer(bundle, data / "audio/pairs")
    assert min(scorer.clips(), scorer.stream(), scorer.stream(-30, pcm=False)) >= 2.70
    for name, scene in scorer.scenes().items():
        assert scene.speech_kept >= 0.95, name
        assert scene.gain >= 0.7 * scene.gain_alone, name


@pytest.mark.parametrize("which", ["released", "deepfilternet3"])
def test_the_level_tracker_keeps_a_quiet_talker_and_the_speech_after_a_bang(request, which, data):
    """Each file is speech at one quiet level after something loud, so its last seconds must come out whole."""
    enhancer = Enhancer(request.getfixturevalue(which))
    for name in ("two_talkers.flac", "door_slam.flac"):
        samples, rate = soundfile.read(data / "faults" / name, dtype="float32")
        last = slice(-4 * rate, None)
        alone, after = enhancer.enhance(samples[last], rate), enhancer.enhance(samples, rate)[last]
        assert abs(20 * np.log10(after.std() / alone.std())) < 2, name
