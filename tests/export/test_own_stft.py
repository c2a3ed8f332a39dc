"""A user's own spectrum-to-spectrum model. This one turns down all above 4 kHz, which is easy to check."""

import numpy as np
import pytest

from edgekit.enhance import Enhancer
from edgekit.export import export_model
from tests.compiler.net import Net
from tests.tools import decibels, refused


@pytest.fixture
def low_pass(tmp_path):
    net = Net("float32")
    gains = net.tensor((161, 1, 1), data=np.where(np.arange(161) < 80, 1, 0.1))
    net.output(net.binary("MUL", net.input((1, 161, 1, 2), name="noisy"), gains), "clean")
    (tmp_path / "net.tflite").write_bytes(net.tflite())
    return tmp_path / "net.tflite"


@pytest.mark.parametrize(("window", "precision", "least"), [("hann", "float32", 60), ("SQRT-Hann", "int16x8", 35)])
def test_it_gets_the_audio_interface(low_pass, tmp_path, window, precision, least):
    bundle = export_model(low_pass, precision=precision, stft=f"16000,320,80,{window}", output=tmp_path / "net")
    low, high = (0.2 * np.sin(2 * np.pi * hz * np.arange(8000) / 16000) for hz in (500, 6000))
    assert decibels((low + 0.1 * high)[400:-400], Enhancer(bundle).enhance(low + high, 16000)[400:-400]) > least
    assert decibels(low + high, Enhancer(bundle, attenuation_limit_db=0).enhance(low + high, 16000)) > 60

    # At 48 kHz, the band that the model lacks is turned down as the top of its own band is.
    low, high, upper = (0.2 * np.sin(2 * np.pi * hz * np.arange(24000) / 48000) for hz in (500, 6500, 15000))
    found = Enhancer(bundle).enhance(low + high + upper, 48000)
    assert decibels((low + 0.1 * (high + upper))[1200:-1200], found[1200:-1200]) > min(least, 50)


@pytest.mark.parametrize(
    ("stft", "message"),
    [
        ("16000,512,256,hann", "needs one input of 257 bins"),
        ("16000,320,310,hann", "overlap too little"),
        ("16000,322,80,hann", "FFT cannot have 322 points"),
        ("16000,320,80,hamming", "Use hann or sqrt-hann"),
        ("16000,320", "RATE,N_FFT,HOP,WINDOW"),
    ],
)
def test_a_framing_that_cannot_work_is_refused(low_pass, tmp_path, stft, message):
    assert message in refused("export", "--model", low_pass, "--float32", "--stft", stft, "-o", tmp_path / "net")
