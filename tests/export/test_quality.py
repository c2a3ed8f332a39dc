"""PESQ through the generated C on real speech. tools/measure_quality.py has the long forms."""

import pytest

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


def test_the_default_beats_upstream_on_a_stream_at_any_level(scorer):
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


def test_the_starter_weights_are_useful(bundle, data):
    require_module("pesq")
    scorer = Scorer(bundle, data / "audio/pairs")
    assert scorer.clips() >= 2.60
    assert scorer.stream() >= 2.55
