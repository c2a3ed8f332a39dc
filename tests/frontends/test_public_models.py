"""Public models, from the command line."""

import numpy as np
import onnxruntime
import pytest

from edgekit.audio.samples import sample_audio
from edgekit.bundle.folder import Bundle
from edgekit.runners.host import HostContext, HostRunner
from edgekit.verify import verify
from tests.needs import require_module
from tests.tools import decibels, refused, run

RNNOISE_STATES = {"vad": "Identity_3_int8", "noise": "Identity_2_int8", "denoise": "Identity_int8"}
FLAGS = {
    "ambiq_arrhythmia.tflite": "",
    "keyword_svdf.tflite": "",
    "micro_speech.tflite": "",
    "mlperf_kws.tflite": "",
    "mww_v2_okay_nabu.tflite": "",
    "tflm_dtln.tflite": "",
    "rnnoise_int8.tflite": " ".join(f"--state {a}_gru_prev_state_int8={b}" for a, b in RNNOISE_STATES.items()),
    "dtln_1.tflite": "--float32 --state input_3=Identity_1",
    "silero.onnx": "--float32 --state state=stateN --shape input=1,576 --pin sr=16000",
}


@pytest.mark.parametrize("name", FLAGS)
def test_it_exports_and_passes_verify(data, tmp_path, name):
    require_module("tflite_micro")
    result = run("export", "--model", data / "models" / name, *FLAGS[name].split(), "-o", tmp_path / "net")
    assert result.exit_code == 0, result.output
    verdict = verify(tmp_path / "net")
    assert verdict.passed, verdict.checks
    assert all(check.status == "pass" for check in verdict.checks if check.name.startswith("TFLite Micro"))


def test_the_file_with_wrong_scales_is_refused_with_the_reason(data, tmp_path):
    arguments = (
        "--model",
        data / "models/ambiq_nnse_16x8.tflite",
        "--state",
        "input_2=lstm",
        "--state",
        "input_3=lstm_1",
    )
    assert "input scale of 18.6" in refused("export", *arguments, "-o", tmp_path / "net")


def test_gtcrn_through_the_c_is_onnxruntime_between_two_transforms(data, tmp_path):
    file = data / "models/gtcrn.onnx"
    result = run("export", "--model", file, "--float32", "--stft", "16000,512,256,sqrt-hann", "-o", tmp_path / "net")
    assert result.exit_code == 0, result.output
    samples = sample_audio(16000, 256)[: 120 * 256]
    found = HostContext(HostRunner(Bundle.open(tmp_path / "net").c_sources)).process(samples)

    session, window = onnxruntime.InferenceSession(file), np.sqrt(np.hanning(513)[:-1])
    states = {each.name: np.zeros(each.shape, np.float32) for each in session.get_inputs()[1:]}
    padded, expected = np.pad(samples, (256, 0)), np.zeros(len(samples) + 256)
    for start in range(0, len(samples), 256):
        spectrum = np.fft.rfft(window * padded[start : start + 512]).astype(np.complex64)
        enhanced, *new = session.run(None, {"mix": spectrum.view(np.float32).reshape(1, 257, 1, 2)} | states)
        states = dict(zip(states, new, strict=True))
        expected[start : start + 512] += window * np.fft.irfft(enhanced.view(np.complex64).ravel())
    assert decibels(expected[: len(found)], found) > 45
