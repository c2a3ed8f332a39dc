"""The named windows of a stored STFT, in NumPy. tests/runtime/test_stft.py has the C."""

import numpy as np
import pytest
from pydantic import ValidationError
from scipy.signal import get_window

from edgekit.audio.stft import Stft, StftRecord

LOW_DELAY = {"hop": 160, "window": "asymmetric", "synthesis_size": 320}


def record(**fields):
    return StftRecord(**{"sample_rate": 16000, "n_fft": 512, "window_size": 512, "span": 512} | fields)


@pytest.mark.parametrize(
    ("fields", "delay"),
    [
        (LOW_DELAY, 160),
        (LOW_DELAY | {"hop": 100}, 220),
        (LOW_DELAY | {"window_size": 401, "span": 401}, 160),
        ({"hop": 256, "window": "sqrt-hann"}, 256),
        ({"hop": 160, "window": "sqrt-hann"}, 352),
    ],
    ids=str,
)
def test_a_stream_in_pieces_is_reconstructed_after_the_delay(fields, delay):
    framing = record(**fields).framing()
    samples, stft = np.random.default_rng(0).normal(size=20 * framing.hop), Stft(framing)
    pieces = np.split(samples, np.array([1, 1, 4]) * framing.hop)
    output = np.concatenate([stft.synthesize(stft.analyze(piece)) for piece in pieces])
    assert framing.delay == delay
    np.testing.assert_allclose(output, np.pad(samples, (delay, 0))[: len(samples)], atol=1e-5)


def test_the_asymmetric_windows_multiply_to_a_hann_window_on_the_newest_samples():
    framing = record(**LOW_DELAY).framing()
    assert (len(framing.analysis_window), np.argmax(framing.analysis_window)) == (512, 352)
    product = framing.analysis_window[-320:] * framing.synthesis_window
    np.testing.assert_allclose(product, get_window("hann", 320), atol=1e-12)


def test_sqrt_hann_is_periodic_and_used_both_ways():
    framing = record(hop=256, window="sqrt-hann").framing()
    for window in (framing.analysis_window, framing.synthesis_window):
        np.testing.assert_allclose(window**2, get_window("hann", 512), atol=1e-12)


def test_the_synthesis_size_is_stored_only_where_it_is_used():
    assert "synthesis_size" not in record(hop=256, window="hann").model_dump_json()
    assert StftRecord.model_validate_json(record(**LOW_DELAY).model_dump_json()) == record(**LOW_DELAY)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"synthesis_size": None}, "needs a synthesis_size"),
        ({"window": "hann"}, "no other window takes one"),
        ({"synthesis_size": 160}, "above the hop"),
        ({"synthesis_size": 321}, "must be even"),
        ({"synthesis_size": 512}, "below window_size"),
        ({"window_size": 400}, "span must equal"),
        ({"window": "sqrt-hann", "synthesis_size": None, "hop": 512}, "shorter than the window"),
    ],
)
def test_windows_that_cannot_reconstruct_are_refused(change, message):
    with pytest.raises(ValidationError, match=message):
        record(**LOW_DELAY | change)
