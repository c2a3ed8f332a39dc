import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import ShortTimeFFT, get_window

from edgekit.audio.blocks import aligned, fan_out
from edgekit.audio.stft import Framing, Stft

NOISE = np.random.default_rng(0).normal(size=6000).astype(np.float32)


def framing(n_fft, hop):
    return Framing.with_one_window(16000, hop, get_window("hann", n_fft))


@pytest.mark.parametrize("hop", [256, 160, 100])
def test_frames_have_scipys_magnitudes(hop):
    ours = framing(512, hop).analyze(NOISE)
    theirs = ShortTimeFFT(get_window("hann", 512), hop, 16000).stft(NOISE, p0=0, p1=20, k_offset=hop - 256)
    np.testing.assert_allclose(np.abs(ours[:20]), np.abs(theirs.T), atol=1e-4)


@given(st.sampled_from([64, 512, 960]), st.floats(0.1, 0.7), st.lists(st.integers(0, 5), min_size=1, max_size=4))
def test_any_hop_in_any_pieces_reconstructs_after_the_delay(n_fft, share, hops):
    hop = int(n_fft * share)
    stft, samples = Stft(framing(n_fft, hop)), np.resize(NOISE, sum(hops) * hop)
    pieces = np.split(samples, np.cumsum(hops)[:-1] * hop)
    output = np.concatenate([stft.synthesize(stft.analyze(piece)) for piece in pieces])
    np.testing.assert_allclose(output, np.pad(samples, (n_fft - hop, 0))[: len(samples)], atol=1e-5)


@given(st.integers(1, 300), st.integers(0, 1500), st.lists(st.integers(0, 700), max_size=6))
def test_aligned_gives_each_piece_back_from_a_pure_delay(hop, delay, sizes):
    line = [np.zeros(delay, np.float32)]

    def process(samples):
        assert len(samples) % hop == 0
        output, line[0] = np.split(np.concatenate([line[0], samples]), [len(samples)])
        return output

    pieces = [NOISE[index : index + size] for index, size in enumerate(sizes)]
    for piece, output in zip(pieces, aligned(process, pieces, hop, delay), strict=True):
        np.testing.assert_array_equal(output, piece)


@given(st.lists(st.integers()), st.integers(1, 4))
def test_fan_out_gives_every_item_to_every_copy(items, count):
    assert [list(copy) for copy in fan_out(items, count)] == [items] * count
