import numpy as np
import pytest
import soundfile

from edgekit.audio.samples import sample_audio
from edgekit.bundle.folder import Bundle
from edgekit.bundle.manifest import Gate
from edgekit.errors import CheckError, InputError
from edgekit.export import export_preset
from edgekit.graph.reader import read_graph
from edgekit.importers import import_weights
from edgekit.material.calibration import own_spectra
from edgekit.models import FASTENHANCER_T_ONNX, ModelSpec, build, resolve_fastenhancer
from edgekit.models.stream import features_of
from edgekit.runners import LiteRTStreamRunner
from edgekit.verify import closed_loop, verify
from tests.tools import decibels, real_speech, snapshot

SPEECH = sample_audio(16000)


def test_the_integer_file_is_one_graph_of_plain_integer_operators_with_tied_states(bundle):
    graph = read_graph(bundle.network)
    assert not {op.name for op in graph.operators} & {"WHILE", "CUSTOM", "POW", "SQRT", "DEQUANTIZE", "VAR_HANDLE"}
    assert {tensor.dtype.name for tensor in graph.tensors} == {"int8", "int32"}
    assert graph.tensors[graph.inputs["features_in"]].shape == (1, 256, 2)
    assert graph.tensors[graph.outputs["mask_out"]].shape == (1, 256, 1)
    for k in range(2):
        a, b = graph.tensors[graph.inputs[f"state_in_{k}"]], graph.tensors[graph.outputs[f"state_out_{k}"]]
        assert (a.scales, a.zero_points) == (b.scales, b.zero_points)


def test_16x8_has_per_channel_convolutions_and_no_dense_layer_and_passes_verify(exported):
    bundle = exported("starter-16x8", weights="starter", precision="int16x8")
    graph = read_graph(bundle.network)
    assert "FULLY_CONNECTED" not in {op.name for op in graph.operators}
    weights = [graph.tensors[op.inputs[1]] for op in graph.operators if op.name == "CONV_2D"]
    assert all(len(tensor.scales) == tensor.shape[0] for tensor in weights)
    verdict = verify(bundle)
    assert verdict.passed, verdict.checks
    assert min(row.spectral_margin_db for row in verdict.quality) > bundle.manifest.gate.conditions["stream"] + 8


def test_the_whole_graph_as_published_is_the_keras_model(exported, data):
    file = data / "weights/fastenhancer_t.spec.onnx"
    bundle = exported("whole", weights=file, precision="float32", whole_graph=True, as_published=True)
    assert bundle.manifest.settings.model_dump() == {
        "remove_offset": False,
        "level_tracker": False,
        "state_decay_s": None,
    }
    model = build(ModelSpec(params=resolve_fastenhancer("fastenhancer_t").params), batch_size=1)
    import_weights(model, FASTENHANCER_T_ONNX, file)
    spectra = (
        bundle.manifest.pipeline.framing.analyze(real_speech(data, 1))[-20:].view(np.float32).reshape(-1, 1, 257, 1, 2)
    )
    found = LiteRTStreamRunner(bundle.path / "model.tflite").run({"spec_in": spectra})["spec_out"]
    states = [np.zeros((1, 16, 20), np.float32)] * 2
    for frame, output in zip(spectra, found, strict=True):
        expected, *states = model([frame, *states])
        np.testing.assert_allclose(output, expected, atol=1e-4)
    verdict = verify(bundle)
    assert verdict.passed, verdict.checks
    statuses = {check.name: check.status for check in verdict.checks}
    assert (statuses["Whole graph"], statuses["Gain over noisy, quiet"]) == ("pass", "note")


def test_the_whole_graph_of_the_starter_weights_gives_the_audio_of_their_c(exported, tmp_path):
    soundfile.write(tmp_path / "a.wav", SPEECH[:32000], 16000)
    verdict = verify(exported("whole-starter", precision="float32", whole_graph=True), audio=tmp_path / "a.wav")
    assert verdict.passed, verdict.checks
    assert {check.name: check.status for check in verdict.checks}["Whole graph"] == "pass"


def test_a_size_that_the_weights_do_not_fit_is_blamed_on_the_option(tmp_path):
    with pytest.raises(InputError, match="without the --set"):
        export_preset("fastenhancer_t", overrides={"n_fft": 320, "hop_size": 160}, output=tmp_path / "b")


def test_the_state_decay_in_the_file_is_a_product_between_frames(exported, released, data):
    assert released.manifest.settings.model_dump() == {
        "remove_offset": True,
        "level_tracker": True,
        "state_decay_s": 0.8,
    }
    assert "on, time constant 0.8 s" in released.read("README.md").decode()
    file = data / "weights/fastenhancer_t.spec.onnx"
    plain = exported("whole", weights=file, precision="float32", whole_graph=True, as_published=True)
    frames = features_of(released.family, released.manifest.settings, real_speech(data, 2))["features_in"]
    upstream, expected = LiteRTStreamRunner(plain.network), []
    for frame in frames:
        expected.append(upstream.step({"features_in": frame})["mask_out"])
        upstream.states = {name: state * np.float32(np.exp(-0.016 / 0.8)) for name, state in upstream.states.items()}
    found = LiteRTStreamRunner(released.read("reference.tflite")).run({"features_in": frames})["mask_out"]
    assert decibels(np.array(expected), found) > 100


def test_the_waveform_file_gives_the_same_network_and_settings(released, data, tmp_path):
    other = export_preset("fastenhancer_t", weights=data / "weights/fastenhancer_t.onnx", output=tmp_path / "b")
    assert other.manifest.settings == released.manifest.settings
    assert other.network == released.network


def test_a_failed_check_leaves_the_previous_bundle_and_names_the_next_precision(bundle, tmp_path, monkeypatch):
    from tests.tools import copy_of

    previous = copy_of(bundle, tmp_path)
    before = snapshot(tmp_path)
    monkeypatch.setattr(Gate, "of", lambda pipeline: Gate(short_check=100, conditions={}))
    with pytest.raises(CheckError, match=r"No bundle was written\. Export it with --int16x8"):
        export_preset("fastenhancer_t", weights="starter", output=previous.path)
    assert snapshot(tmp_path) == before


def test_weights_that_lose_audibly_at_int8_are_refused(data, tmp_path):
    with pytest.raises(CheckError, match="--int16x8"):
        export_preset(
            "fastenhancer_t", weights=data / "weights/fastenhancer_t_other.safetensors", output=tmp_path / "b"
        )


def test_odd_recordings_do_not_spoil_calibration(bundle, tmp_path):
    own = tmp_path / "own"
    own.mkdir()
    tone = 0.9 * np.sin(np.arange(80000) * 0.4)
    recordings = {"silent": SPEECH * 0, "clipped": (SPEECH * 300).clip(-1, 1), "short": SPEECH[:200], "tone": tone}
    for name, samples in recordings.items():
        soundfile.write(own / f"{name}.wav", samples, 16000)
    said = []
    odd = export_preset("fastenhancer_t", weights="starter", calibration=own, output=tmp_path / "b", say=said.append)
    assert [line.rsplit(" is ")[-1] for line in said if "Left out" in line] == [
        "heavily clipped",
        "too short",
        "silent",
    ]
    assert odd.manifest.calibration["own_frames"] > 300

    def agreement(candidate):
        runners = (LiteRTStreamRunner(candidate.read(name)) for name in ("model.tflite", "reference.tflite"))
        return closed_loop.audio_agreement(candidate.manifest.pipeline, candidate.manifest.gate, *runners).overall

    assert agreement(Bundle.open(odd.path)) > agreement(bundle) - 1


def test_spectral_frames_calibrate_as_their_audio_does(bundle, tmp_path):
    framing = bundle.manifest.pipeline.framing
    spectra = framing.analyze(SPEECH)
    soundfile.write(tmp_path / "a.wav", SPEECH, 16000, "FLOAT")
    np.save(tmp_path / "complex.npy", spectra)
    np.save(tmp_path / "pairs.npy", spectra.view(np.float32).reshape(-1, 257, 1, 2))
    audio, *others = (own_spectra(framing, [tmp_path / name])[0] for name in ("a.wav", "complex.npy", "pairs.npy"))
    for other in others:
        np.testing.assert_allclose(np.concatenate(other), np.concatenate(audio), atol=1e-4)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((9, 100, 2)), "does not hold spectral frames"),
        (np.full((9, 257, 2), np.nan), "NaN"),
        (np.full((9, 257, 2), 3e5), "louder than any audio"),
        (np.array([{"a": 1}]), "plain arrays"),
    ],
)
def test_bad_spectral_frames_are_refused(bundle, tmp_path, array, message):
    np.save(tmp_path / "frames.npy", array)
    with pytest.raises(InputError, match=message):
        own_spectra(bundle.manifest.pipeline.framing, [tmp_path / "frames.npy"])


@pytest.mark.parametrize(
    "overrides",
    [
        {"resnet": True, "mask": "sigmoid", "rnnformer": {"post_act": True, "attn_bias": True}},
        {"activation": "relu", "mask": "tanh", "channels": 10, "kernel_size": [6, 5], "stride": 2, "n_fft": 320}
        | {"hop_size": 100, "rnnformer": {"positional_embedding": False, "channels": 9, "num_heads": 3, "freq": 7}},
    ],
    ids=["residuals", "relu and odd sizes"],
)
def test_every_option_exports_to_c(tmp_path, overrides):
    from safetensors.numpy import save_file

    from edgekit.models import fastenhancer_weight_shapes
    from tests.needs import require_module

    require_module("tflite_micro")
    rng, shapes = (
        np.random.default_rng(0),
        fastenhancer_weight_shapes(resolve_fastenhancer("fastenhancer_t", overrides).params),
    )
    tensors = {name: rng.normal(0, 0.12, shape).astype(np.float32) for name, shape in shapes.items()}
    save_file(tensors, tmp_path / "w.safetensors")
    bundle = export_preset(
        "fastenhancer_t",
        precision="int16x8",
        weights=tmp_path / "w.safetensors",
        overrides=overrides,
        output=tmp_path / "b",
    )
    soundfile.write(tmp_path / "a.wav", SPEECH[:32000], 16000)
    verdict = verify(bundle, audio=[tmp_path / "a.wav"])
    assert verdict.passed, verdict.checks
