"""Keras layers that need each operator, quantized and compiled. The C must stay close to Keras."""

import keras
import numpy as np
import pytest

from edgekit.export import export_model
from edgekit.graph.reader import read_graph
from edgekit.runners import HostRunner
from edgekit.verify.metrics import snr


@pytest.mark.parametrize("precision", ["int8", "int16x8"])
def test_minimum_and_maximum(tmp_path, precision):
    keras.utils.set_random_seed(0)
    x = keras.Input((8,), batch_size=1, name="x")
    a, b = keras.layers.Dense(8)(x), keras.layers.Dense(8)(x)
    model = keras.Model(x, {"y": keras.ops.minimum(keras.layers.Maximum()([a, b]), 1.5)})
    frames = np.random.default_rng(0).normal(size=(200, 8)).astype(np.float32)
    bundle = export_model(model, {"x": frames}, precision=precision, output=tmp_path / "bundle")
    assert {"MINIMUM", "MAXIMUM"} <= {op.name for op in read_graph(bundle.network).operators}
    found = HostRunner(bundle.c_sources).run_real({"x": frames})["y"][:, 0]
    assert snr(np.asarray(model(frames)["y"]), found) > 30
