"""The gate for a user's model, on outputs that fool a single figure. Each network is a .tflite made by hand."""

import numpy as np
import pytest

from edgekit.errors import CheckError
from edgekit.export import export_model
from edgekit.graph.reader import read_graph
from edgekit.runners import HostRunner, LiteRTStreamRunner
from edgekit.verify import verify
from edgekit.verify.tensor_gate import tensor_agreement
from tests.compiler.net import Net


def dense_layers(*layers, last=None):
    net = Net("float32")
    y = net.input((1, len(layers[0][0][0])), name="x")
    for matrix, bias, activation in layers:
        inputs = [y, net.tensor(np.shape(matrix), data=matrix), net.tensor(np.shape(bias), data=bias)]
        y = net.op(
            "FULLY_CONNECTED", inputs, net.tensor((1, len(bias))), "FullyConnected", fusedActivationFunction=activation
        )
    net.output(
        net.op(last, [y], net.like(y, net.shape(y)), *["Softmax"] * (last == "SOFTMAX"), beta=1.0) if last else y, "y"
    )
    return net.tflite()


def exported(tmp_path, tflite, frames, **options):
    (tmp_path / "net.tflite").write_bytes(tflite)
    return export_model(tmp_path / "net.tflite", {"x": frames}, output=tmp_path / "net", **options)


def detector(last="SOFTMAX"):
    logits = ([[-1, 0], [1, 0]], [4, -4], 0) if last == "SOFTMAX" else ([[2, 0]], [-8], 0)
    return dense_layers(([[1, 1, 1, 1], [1, -1, 0, 0]], [0, 0], 1), logits, last=last)


def with_events(seed):
    rng = np.random.default_rng(seed)
    frames = rng.normal(0, 0.1, (20_000, 4))
    events = rng.choice(17_000, 10, replace=False)
    frames[events] += 3
    return frames, events


def test_ten_events_in_twenty_thousand_frames_are_all_found(tmp_path):
    frames, events = with_events(0)
    bundle = exported(tmp_path, detector(), frames)
    decisions = HostRunner(bundle.c_sources).run({"x": frames})["y"][:, 0].argmax(axis=1)
    assert np.flatnonzero(decisions).tolist() == sorted(events)


@pytest.mark.parametrize("last", ["SOFTMAX", "LOGISTIC"])
def test_a_detector_that_never_fires_fails(last):
    frames, _ = with_events(1)
    tflite = detector(last)

    class Deaf(LiteRTStreamRunner):
        def run(self, inputs):
            return super().run({"x": inputs["x"].clip(-0.4, 0.4)})

    agreement = tensor_agreement([{"x": frames}], read_graph(tflite), Deaf(tflite), LiteRTStreamRunner(tflite))
    assert not agreement.passed
    assert "of float's 10 clear decisions" in str(agreement) and "10 are lost" in str(agreement)


def test_verify_fails_a_bundle_that_was_calibrated_without_the_events(tmp_path):
    frames, events = with_events(2)
    bundle = exported(tmp_path, detector(), np.delete(frames, events, axis=0))
    failed = [check for check in verify(bundle, frames={"x": frames}).checks if check.status == "fail"]
    assert [(check.name, "10 are lost" in check.detail) for check in failed] == [("C against float", True)]


@pytest.mark.parametrize(
    ("matrix", "bias", "column"),
    [([[40, 0], [0, 0.1]], [0, 0.5], 1), ([[0.05, 0.05]], [36.8], 0)],
    ids=["small", "offset"],
)
def test_a_column_is_judged_on_its_variation(tmp_path, matrix, bias, column):
    tflite, frames = dense_layers((matrix, bias, 0)), np.random.default_rng(0).normal(size=(500, 2))
    with pytest.raises(CheckError, match=f"column {column} has .* on its variation.*--int16x8"):
        exported(tmp_path, tflite, frames)
    assert not (tmp_path / "net").exists()
