import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgekit.errors import InputError
from edgekit.graph.states import signals, state_pairs
from edgekit.graph.tensor import Tensor
from edgekit.models.stream import features_of
from edgekit.runners import EmulatorRunner, HostRunner, LiteRTStreamRunner, MicroRunner
from tests.needs import require_emulator, require_module
from tests.tools import edited_model, real_speech

FEATURES = np.random.default_rng(0).normal(0, 0.5, (12, 256, 2))


@pytest.fixture
def runner(bundle):
    return LiteRTStreamRunner(bundle.path / "model.tflite")


def test_steps_a_sequence_and_a_reset_agree(runner):
    whole = runner.run({"features_in": FEATURES})
    runner.reset()
    for t, frame in enumerate(FEATURES):
        outputs = runner.step({"features_in": runner.quantize("features_in", frame)})
        assert all(np.array_equal(outputs[name], whole[name][t]) for name in whole)
    assert not np.array_equal(runner.step({"features_in": FEATURES[0]})["mask_out"], whole["mask_out"][0])


def test_states_start_at_their_zero_point(bundle):
    def shift(model, inputs, outputs):
        for end in (inputs["state_in_0"], outputs["state_out_0"]):
            model.subgraphs[0].tensors[end.tensorIndex].quantization.zeroPoint = [-37]

    assert (LiteRTStreamRunner(edited_model(shift)(bundle.network)).states["state_in_0"] == -37).all()


def test_an_untied_pair_is_refused(bundle):
    def untie(model, inputs, outputs):
        model.subgraphs[0].tensors[inputs["state_in_1"].tensorIndex].quantization.zeroPoint = [5]

    with pytest.raises(InputError, match="state_in_1 and the matching output differ"):
        LiteRTStreamRunner(edited_model(untie)(bundle.network))


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"spec_in": FEATURES}, "signal inputs are"),
        ({"features_in": FEATURES[:, :5]}, "has shape"),
        ({"features_in": FEATURES.astype(np.int32)}, "takes int8 or real values"),
        ({"features_in": FEATURES * np.nan}, "NaN"),
    ],
)
def test_wrong_inputs_are_refused(runner, inputs, message):
    with pytest.raises(InputError, match=message):
        runner.run(inputs)


def test_a_file_that_is_no_model_is_refused():
    with pytest.raises(InputError, match="Cannot load"):
        LiteRTStreamRunner(b"no model at all")


@given(st.sampled_from(["int8", "int16"]), st.floats(1e-4, 10), st.integers(-128, 127), st.floats(-1e6, 1e6))
def test_quantizing_gives_the_nearest_stored_value(dtype, scale, zero_point, real):
    spec = Tensor("x", (), np.dtype(dtype), (scale,), (zero_point,))
    every = np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1)
    best = np.abs((every - zero_point) * scale - real).min()
    assert abs(float(spec.dequantize(spec.quantize(real))) - real) <= best + 1e-6 * (abs(real) + scale)


@given(st.permutations(range(13)))
def test_states_pair_by_name_in_numeric_order(order):
    inputs, outputs = ["x", *(f"state_in_{k}" for k in order)], [f"state_out_{k}" for k in reversed(order)]
    assert state_pairs(inputs, outputs) == [(f"state_in_{k}", f"state_out_{k}") for k in range(13)]
    assert signals(inputs) == ["x"]
    with pytest.raises(InputError, match=f"output state_out_{order[0]}"):
        state_pairs(inputs, outputs[:-1])


def test_every_runtime_gives_the_same_bytes_over_1000_frames_of_speech(released, data):
    require_module("tflite_micro")
    require_emulator()
    frames = features_of(released.family, released.manifest.settings, real_speech(data, 16))
    assert len(frames["features_in"]) == 1000
    expected = MicroRunner(released.network).run(frames)
    sources = released.c_sources
    for runner in (LiteRTStreamRunner(released.network), HostRunner(sources), EmulatorRunner(sources, "cortex-m55")):
        halves = [runner.run({"features_in": half}) for half in np.split(frames["features_in"], 2)]
        for name, values in expected.items():
            np.testing.assert_array_equal(np.concatenate([half[name] for half in halves]), values)
