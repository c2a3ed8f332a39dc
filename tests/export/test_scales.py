import keras
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edgekit.export.pipeline import convert
from edgekit.graph.scales import portable_difference, portable_range
from edgekit.quantize.policy import FOR_PRESETS
from edgekit.quantize.refit import _round_matrix
from edgekit.quantize.run import quantize
from edgekit.runners import LiteRTStreamRunner

SPANS = st.tuples(st.floats(-50, -0.01), st.floats(0.01, 50))


def scale(span):
    return np.float32((span[1] - span[0]) / 255)


@given(SPANS, SPANS)
def test_the_product_of_two_portable_scales_is_exact_in_float32(first, second):
    a, b = (scale(portable_range(span, 8)) for span in (first, second))
    assert float(a * b) == float(a) * float(b)
    np.testing.assert_allclose(portable_range(first, 8), first, atol=0.6 * scale(first))


@given(SPANS, SPANS)
def test_a_difference_has_the_same_multiplier_in_both_precisions(span, operand):
    operand = portable_range(operand, 8)
    a, b = scale(operand), scale(portable_difference(span, [operand], 8))
    assert abs(float(a / b) / (float(a) / float(b)) - 1) < 2**-33
    assert abs(b / scale(span) - 1) < 2e-3


@given(st.integers(0, 1000))
def test_rounding_with_error_feedback_beats_rounding_to_nearest_on_correlated_inputs(seed):
    rng = np.random.default_rng(seed)
    inputs = rng.normal(size=(4000, 3)) @ rng.normal(size=(3, 24)) + 0.05 * rng.normal(size=(4000, 24))
    matrix = rng.normal(size=(8, 24))
    scales = np.abs(matrix).max(axis=1, keepdims=True) / 127
    fitted, nearest = _round_matrix(matrix, scales, inputs, inputs), np.rint(matrix / scales)
    assert np.abs(fitted).max() <= 127
    errors = [np.linalg.norm(inputs @ (stored * scales - matrix).T) for stored in (fitted, nearest)]
    assert errors[0] < 0.6 * errors[1]


def test_a_difference_whose_scales_are_all_powers_of_two_runs_at_16_bits():
    a, b = (keras.Input((8,), 1, name=name) for name in "ab")
    reference = convert(keras.Model({"a": a, "b": b}, {"y": keras.ops.tanh(a) - keras.ops.tanh(b)}))
    frames = dict(zip("ab", np.random.default_rng(0).normal(0, 8, (2, 200, 1, 8)).astype(np.float32), strict=True))
    found = LiteRTStreamRunner(next(quantize(reference, [frames], 16, FOR_PRESETS))).run_real(frames)["y"]
    np.testing.assert_allclose(found, np.tanh(frames["a"]) - np.tanh(frames["b"]), atol=0.01)
