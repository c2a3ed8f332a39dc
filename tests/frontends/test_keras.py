"""Keras models as people train them. The oracle is the original model on whole sequences."""

import contextlib

import keras
import numpy as np
import pytest
from keras import layers, ops

from edgekit.errors import InputError
from edgekit.export import export_model
from edgekit.frontends import import_keras
from edgekit.frontends.keras.load import load_keras_file
from edgekit.frontends.source import ImportOptions
from edgekit.frontends.states import StateChoice
from edgekit.frontends.tflite import normalize
from edgekit.runners import HostRunner, LiteRTStreamRunner
from edgekit.verify import verify
from tests.needs import require_module
from tests.tools import refused, run

FRAMES = 20


def randomized(model):
    """New layers have zero biases and unit gains, which would hide a mistake."""
    rng = np.random.default_rng(0)
    for weight in model.weights:
        if len(weight.shape) == 1:
            weight.assign(np.asarray(weight) + rng.uniform(-0.3, 0.3, weight.shape))
    return model


def chain(shape, *stack, batch=None):
    keras.utils.set_random_seed(0)
    x = y = keras.Input(shape, batch_size=batch, name="x")
    for layer in stack:
        y = layer(y)
    return randomized(keras.Model(x, {"y": y}))


def noise(*shape):
    return np.random.default_rng(1).normal(size=shape).astype(np.float32)


def streamed(model, sequence, **options):
    tflite = normalize(import_keras(model, ImportOptions(**options)).tflite, StateChoice()).tflite
    return LiteRTStreamRunner(tflite).run({"x": sequence})["y"]


def everything():
    return chain(
        (None, 8),
        layers.Conv1D(16, 3, padding="causal"),
        layers.BatchNormalization(),
        layers.ReLU(),
        layers.Conv1D(16, 3, padding="causal", dilation_rate=4, activation="tanh"),
        layers.LayerNormalization(),
        layers.Dropout(0.3),
        layers.GRU(12, return_sequences=True),
        layers.LSTM(12, return_sequences=True),
        layers.TimeDistributed(layers.Dense(4)),
    )


def test_a_model_trained_on_sequences_streams_at_float32_and_holds_at_int8(tmp_path):
    require_module("tflite_micro")
    model, sequences = everything(), noise(6, 60, 8)
    model.save(tmp_path / "model.keras")
    np.savez(tmp_path / "frames.npz", x=sequences)
    bundle = export_model(tmp_path / "model.keras", precision="float32", output=tmp_path / "float")
    found = HostRunner(bundle.c_sources).run({"x": sequences[0]})["y"].reshape(60, 4)
    assert np.abs(found - np.asarray(model(sequences[:1])["y"])[0]).max() < 1e-4
    arguments = "--model", tmp_path / "model.keras", "--calibration", tmp_path / "frames.npz", "-o", tmp_path / "int8"
    result = run("export", *arguments)
    assert result.exit_code == 0, result.output
    verdict = verify(tmp_path / "int8")
    assert [check.name for check in verdict.checks if check.status != "pass"] == ["Emulator"], verdict.checks


def padded_by_hand():
    """Explicit padding before depthwise, two-dimensional and pooling layers, inside a model of its own."""
    block = keras.Sequential(
        [keras.Input((None, 6)), layers.ZeroPadding1D((4, 0)), layers.DepthwiseConv1D(3, dilation_rate=2)]
    )
    return chain(
        (None, 6),
        block,
        layers.Reshape((-1, 6, 1)),
        layers.ZeroPadding2D(((2, 0), (1, 1))),
        layers.Conv2D(3, (2, 3), strides=(1, 2)),
        layers.MaxPooling2D((2, 1), strides=1),
        layers.TimeDistributed(layers.Flatten()),
        layers.PReLU(shared_axes=[1]),
    )


def along_frequency():
    """A bidirectional GRU along a fixed axis of each frame, as in GTCRN."""
    return chain((None, 5, 3), layers.TimeDistributed(layers.Bidirectional(layers.GRU(4, return_sequences=True))))


def mixed_precision():
    keras.mixed_precision.set_global_policy("mixed_float16")
    try:
        return chain(
            (None, 6),
            layers.Masking(),
            layers.Conv1D(5, 2, padding="causal"),
            layers.LSTM(4, return_sequences=True),
            layers.Dense(3, dtype="float32"),
        )
    finally:
        keras.mixed_precision.set_global_policy("float32")


@pytest.mark.parametrize(
    ("make", "tolerance"), [(padded_by_hand, 1e-4), (along_frequency, 1e-4), (mixed_precision, 1e-2)]
)
def test_each_frame_is_what_the_whole_sequence_gives(make, tolerance):
    model = make()
    policies = [layer.dtype_policy.name for layer in model.layers]
    sequence = noise(FRAMES, *model.inputs[0].shape[2:])
    expected = np.asarray(model(sequence[None])["y"])[0]
    np.testing.assert_allclose(streamed(model, sequence).reshape(expected.shape), expected, atol=tolerance)
    assert [layer.dtype_policy.name for layer in model.layers] == policies


def test_a_fixed_length_streams_when_asked_and_the_last_output_runs_along():
    model = chain((FRAMES, 6), layers.Reshape((FRAMES, 6)), layers.SimpleRNN(5), layers.Dense(2), batch=32)
    sequence = noise(FRAMES, 6)
    expected = np.asarray(model(np.repeat(sequence[None], 32, axis=0))["y"])[0]
    np.testing.assert_allclose(streamed(model, sequence, stream=True)[-1, 0], expected, atol=1e-5)


def test_a_stateful_layer_carries_its_state_from_block_to_block(tmp_path):
    model = chain((2, 6), layers.GRU(5, stateful=True, return_sequences=True), batch=4)
    blocks = noise(5, 2, 6)
    bundle = export_model(model, precision="float32", output=tmp_path / "net")
    expected = [np.asarray(model(np.repeat(block[None], 4, axis=0))["y"])[0] for block in blocks]
    np.testing.assert_allclose(HostRunner(bundle.c_sources).run({"x": blocks})["y"][:, 0], expected, atol=1e-5)


def test_a_recurrent_layer_over_a_whole_window_quantizes(tmp_path):
    model = chain((4, 6), layers.Bidirectional(layers.GRU(5, return_sequences=True)), layers.LSTM(4), layers.Dense(2))
    bundle = export_model(model, {"x": noise(200, 4, 6)}, output=tmp_path / "net")
    assert bundle.manifest.tensors.state_pairs == []


@pytest.mark.parametrize(
    ("layer", "cause"),
    [
        (lambda: layers.Conv1D(4, 3, padding="same", name="culprit"), "looks ahead"),
        (lambda: layers.Conv1D(4, 3, name="culprit"), "looks ahead"),
        (lambda: layers.Bidirectional(layers.GRU(2), name="culprit"), "backwards"),
        (lambda: layers.GlobalAveragePooling1D(name="culprit"), "looks ahead"),
        (lambda: layers.Softmax(axis=1, name="culprit"), "looks ahead"),
        (lambda: layers.ZeroPadding1D((0, 2), name="culprit"), "looks ahead"),
        (lambda: layers.MaxPooling1D(2, name="culprit"), "stride in time"),
    ],
)
def test_a_layer_that_cannot_stream_is_refused_by_name(layer, cause):
    with pytest.raises(InputError, match=f"'culprit' .*{cause}"):
        streamed(chain((None, 4), layers.Dense(4), layer()), None)


def test_a_causal_convolution_with_no_history_is_refused_until_it_gets_one():
    model = chain((1, 4), layers.Conv1D(4, 3, padding="causal", name="blind"))
    with pytest.raises(InputError, match=r"'blind' .*only ever sees zero padding.*--stream"):
        streamed(model, None)
    sequence, (kernel, bias) = noise(5, 4), model.get_weights()
    np.testing.assert_allclose(
        streamed(model, sequence, stream=True)[4, 0, 0], np.tensordot(sequence[2:], kernel, 2) + bias, atol=1e-5
    )


def test_a_free_axis_is_fixed_by_the_user_and_an_unknown_operation_is_named():
    model = chain((None, None, 1), layers.Conv2D(2, 2), layers.GlobalAveragePooling2D())
    with pytest.raises(InputError, match="--shape x=1,N,N,1"):
        streamed(model, None)
    images = noise(2, 3, 4, 1)
    np.testing.assert_allclose(streamed(model, images, shapes={"x": (1, 3, 4, 1)})[:, 0], model(images)["y"], atol=1e-5)
    with pytest.raises(InputError, match=r"odd_one.*Replace that layer"):
        streamed(chain((4,), layers.Lambda(ops.arctan, name="odd_one"), layers.Dense(2)), None)


def test_a_file_is_told_by_its_content_and_a_damaged_one_is_refused(tmp_path):
    model = chain((3, 4), layers.SeparableConv1D(3, 2), layers.Flatten(), layers.Dense(2, name="y"))
    model = keras.Model(model.inputs[0], model.outputs[0])
    model.save(tmp_path / "model.h5")
    model.save(tmp_path / "model.keras")
    (tmp_path / "MODEL.BIN").write_bytes((tmp_path / "model.h5").read_bytes())
    bundle = export_model(tmp_path / "MODEL.BIN", precision="float32", output=tmp_path / "net")
    frames = noise(3, 3, 4)
    np.testing.assert_allclose(HostRunner(bundle.c_sources).run({"x": frames})["y"][:, 0], model(frames), atol=1e-5)
    for name in ("model.h5", "model.keras"):
        content = (tmp_path / name).read_bytes()
        for damaged in (content[: len(content) // 2], content[:40] + bytes(400) + content[440:]):
            (tmp_path / "damaged").write_bytes(damaged)
            assert "not a whole" in refused(
                "export", "--model", tmp_path / "damaged", "--float32", "-o", tmp_path / "b"
            )


def test_an_h5_file_runs_no_code_and_reads_no_other_file(tmp_path):
    import h5py

    x, marker = keras.Input((4,)), str(tmp_path / "ran")
    layer = layers.Lambda(
        lambda v, marker=marker: (__import__("os").makedirs(marker), v)[1], output_shape=(4,), name="code"
    )
    keras.Model(x, layer(x)).save(tmp_path / "m.h5")
    arguments = "export", "--model", tmp_path / "m.h5", "--float32", "-o", tmp_path / "b"
    assert "'code'" in refused(*arguments)
    assert not (tmp_path / "ran").exists()
    with h5py.File(tmp_path / "m.h5", "a") as file:
        file["model_weights/elsewhere"] = h5py.ExternalLink("other.h5", "/")
    assert "links to data elsewhere" in refused(*arguments)


def mutated_loads(tmp_path, name, count):
    """How many copies of a file with a few changed bytes load. Any other must raise InputError."""
    rng, loaded = np.random.default_rng(0), 0
    keras.Sequential([keras.Input((3, 4)), layers.GRU(2), layers.Dense(2)]).save(tmp_path / name)
    content = (tmp_path / name).read_bytes()
    for _ in range(count):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[rng.integers(8, len(content), 3)] = rng.integers(256, size=3)
        with contextlib.suppress(InputError):
            loaded += bool(load_keras_file(tmp_path / name, damaged.tobytes(), is_legacy=name.endswith(".h5")).layers)
    return loaded


def test_changed_bytes_give_a_model_or_an_input_error(tmp_path):
    assert mutated_loads(tmp_path, "model.keras", 40) == 0
    assert 0 < mutated_loads(tmp_path, "model.h5", 6) < 6
