"""The gate must tell a build quantized the obvious way from ours, without PESQ."""

import numpy as np
import pytest
from keras import ops

import edgekit.quantize.run as quantize
from edgekit.compiler.operators import rule_of
from edgekit.export import export_preset
from edgekit.graph.reader import read_graph
from edgekit.models.layers import GruStep
from edgekit.quantize.calibrate import calibrate
from edgekit.quantize.ranges import _groups, trace
from edgekit.verify import metrics, verify
from edgekit.verify.closed_loop import Agreement


def textbook_gru(self, x, state):
    """As upstream writes it: the three gates come out of one product, and so share one scale."""
    a = ops.split(ops.concatenate([self.update_x(x), self.reset_x(x), self.new_x(x)], -1), 3, -1)
    b = ops.split(ops.concatenate([self.update_h(state), self.reset_h(state), self.new_h(state)], -1), 3, -1)
    z = ops.sigmoid((a[0] + b[0]) * -1.0)
    return (1 - z) * ops.tanh(a[2] + ops.sigmoid(a[1] + b[1]) * b[2]) + z * state


def min_max(reference, sequences, bits, policies):
    """Each tensor's extremes over 15 seconds, and weights rounded to nearest."""
    graph = read_graph(reference)
    calibration = calibrate(reference, graph, sequences[10:15], False)
    values, ranges = trace(graph, calibration.frames).values, {}
    for group in _groups(graph, {i: rule_of(op).scales for op in graph.operators for i in op.outputs}):
        seen = np.concatenate([values[i].ravel() for i in group])
        ranges |= dict.fromkeys(
            group, (-1, 127 / 128) if calibration.extremes.keys() & group else (seen.min(), seen.max())
        )
    yield quantize.apply_ranges(reference, graph, ranges, bits)


@pytest.mark.parametrize("as_published", [False, True])
def test_a_naive_build_fails(data, tmp_path, monkeypatch, as_published):
    with monkeypatch.context() as naive:
        naive.setattr(GruStep, "__call__", textbook_gru)
        naive.setattr(quantize, "quantize", min_max)
        naive.setattr(Agreement, "passed", True)
        weights = data / "weights/fastenhancer_t.spec.onnx"
        bundle = export_preset("fastenhancer_t", weights=weights, as_published=as_published, output=tmp_path / "b")
    monkeypatch.setattr(metrics, "has_pesq", lambda: False)
    failed = {check.name for check in verify(bundle).checks if check.status == "fail"}
    assert "Loss against float, stream" in failed
    assert all("float" in name for name in failed)
