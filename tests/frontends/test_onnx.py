"""ONNX models, written in ONNX's own text form. The oracle is onnxruntime."""

import contextlib

import numpy as np
import onnx
import onnxruntime
import pytest

from edgekit.errors import InputError
from edgekit.export import export_model
from edgekit.frontends.onnx.prepare import fix_inputs, folded, read_onnx
from edgekit.frontends.source import ImportOptions
from edgekit.runners import HostRunner
from edgekit.verify import verify
from tests.needs import require_module
from tests.tools import refused, run


def model_of(signature, nodes, **constants):
    """A constant is a shape, for random weights, or else an array or a list of integers."""
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 18]> net {signature} {{ {nodes} }}')
    rng = np.random.default_rng(0)
    for name, value in constants.items():
        array = rng.normal(0, 0.4, value).astype(np.float32) if isinstance(value, tuple) else np.asarray(value)
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    for node in model.graph.node:
        node.name = f"make_{node.output[0]}"
    return model


def images():
    return model_of(
        "(float[batch,4,5,6] x) => (float[1,3] y, float[1,4,?,?] z)",
        """a = Conv<group=2, pads=[1,0,0,1], strides=[1,2]>(x, w1, b1)
           b = BatchNormalization(a, b1, b1, b1, variance)
           c = PRelu(b, slopes)
           d = ConvTranspose<group=2, strides=[2,2], pads=[1,0,0,1], output_padding=[1,0]>(c, w2, b1)
           e = ConvTranspose<group=4, dilations=[2,1], pads=[1,1,1,1]>(d, w3)
           f = Conv<group=4, dilations=[2,2], auto_pad="VALID">(e, w3)
           g = MaxPool<kernel_shape=[2,2], pads=[1,0,0,1]>(f)
           h = AveragePool<kernel_shape=[3,1], pads=[1,0,1,0]>(g)
           i = Pad<mode="reflect">(h, widths)
           j = Resize<mode="nearest">(i, , factors)
           n = InstanceNormalization(a, b1, b1)
           s = GlobalMaxPool(n)
           z = Add(j, s)
           k = GlobalAveragePool(h)
           l = Flatten(k)
           m = Gemm<transB=1, alpha=0.5>(l, w4, b4)
           y = Softmax(m)""",
        w1=(4, 2, 2, 3), b1=(4,), variance=np.full(4, 0.7, np.float32), slopes=(4, 1, 1), w2=(4, 2, 3, 3),
        w3=(4, 1, 2, 2), widths=[0, 0, 2, 0, 0, 0, 0, 1], factors=np.float32([1, 1, 1, 2]), w4=(3, 4), b4=(3,),
    )  # fmt: skip


def recurrent():
    """Named states, a bidirectional GRU along a fixed axis, and a cache that is updated as PyTorch does it."""
    return model_of(
        """(float[1,5,3] x, float[1,5,4] h, float[1,5,4] c_in, float[2,1,3,4] cache)
           => (float[5,4] y, float[1,5,4] h_out, float[1,5,4] c_out, float[2,1,3,4] cache_out)""",
        """a = Transpose<perm=[1,0,2]>(x)
           b = GRU<hidden_size=2, direction="bidirectional", linear_before_reset=1>(a, gw, gr, gb)
           c = Transpose<perm=[2,0,1,3]>(b)
           d = Reshape(c, flat)
           e, h_out, c_out = LSTM<hidden_size=4>(d, lw, lr, lb, , h, c_in)
           f = Squeeze(e, first_two)
           g = LayerNormalization(f, gain, gain)
           new, rest = Split(g, sizes)
           old = Gather(cache, one)
           kept = Slice(old, ones, threes, ones)
           row = Unsqueeze(new, zeros)
           joined = Concat<axis=1>(kept, row)
           update = Unsqueeze(joined, zeros)
           cache_out = ScatterND(cache, place, update)
           total = ReduceSum<keepdims=0>(old, first_two)
           u = Add(g, total)
           v = Clip(u, low, high)
           y = Pow(v, two)""",
        gw=(2, 6, 3), gr=(2, 6, 2), gb=(2, 12), flat=[1, 5, 4], lw=(1, 16, 4), lr=(1, 16, 4), lb=(1, 32),
        first_two=[0, 1], gain=(4,), sizes=[1, 4], one=1, ones=[1], threes=[3], zeros=[0], place=[[1]],
        low=np.float32(-1), high=np.float32(2), two=np.float32(2),
    )  # fmt: skip


def branching():
    return model_of(
        "(float[batch,samples] x, int64 rate) => (float[1,?] y)",
        """same = Equal(rate, wanted)
           y = If(same) <then_branch = a () => (float[?,?] p) { p = Tanh(x) },
                         else_branch = b () => (float[?,?] q) { q = Erf(x) }>""",
        wanted=16000,
    )


def saved(model, tmp_path):
    onnx.save(model, tmp_path / "net.onnx")
    return tmp_path / "net.onnx"


def streamed(model, frames, pairs=()):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    shapes = {each.name: each.shape for each in session.get_inputs()}
    states, results = {source: np.zeros(shapes[source], np.float32) for source, _ in pairs}, []
    for frame in frames:
        names = [each.name for each in session.get_outputs()]
        results.append(dict(zip(names, session.run(None, {"x": frame} | states), strict=True)))
        states = {source: results[-1][target] for source, target in pairs}
    return {name: np.array([result[name] for result in results]) for name in results[0]}


@pytest.mark.parametrize(
    ("make", "shape", "pairs"),
    [(images, (1, 4, 5, 6), []), (recurrent, (1, 5, 3), [("h", "h_out"), ("c_in", "c_out"), ("cache", "cache_out")])],
)
def test_the_c_follows_onnxruntime(tmp_path, make, shape, pairs):
    frames = np.random.default_rng(1).normal(size=(8, *shape)).astype(np.float32)
    bundle = export_model(saved(make(), tmp_path), precision="float32", output=tmp_path / "net")
    assert bundle.manifest.state_names == pairs
    found, expected = HostRunner(bundle.c_sources).run({"x": frames}), streamed(make(), frames, pairs)
    for name in found.keys() & {"y", "z"}:
        np.testing.assert_allclose(found[name], expected[name], atol=1e-4)
    assert "y" in found


@pytest.mark.parametrize(("make", "shape", "precision"), [(images, (4, 5, 6), "int8"), (recurrent, (5, 3), "int16x8")])
def test_it_quantizes_and_passes_verify(tmp_path, make, shape, precision):
    require_module("tflite_micro")
    frames = {"x": np.random.default_rng(1).normal(size=(300, *shape))}
    verdict = verify(export_model(saved(make(), tmp_path), frames, precision=precision, output=tmp_path / "net"))
    assert verdict.passed, verdict.checks


def test_free_axes_and_settings_are_asked_for_and_the_branch_is_folded(tmp_path):
    arguments = ["export", "--model", saved(branching(), tmp_path), "--float32", "-o", tmp_path / "net"]
    assert "--shape x=1,N" in refused(*arguments)
    assert "--pin rate=VALUE" in refused(*arguments, "--shape", "x=1,7")
    assert "(Erf) is an operator that edgekit lacks" in refused(*arguments, "--shape", "x=1,7", "--pin", "rate=8000")
    result = run(*arguments, "--shape", "x=1,7", "--pin", "rate=16000")
    assert (result.exit_code, "Against onnxruntime" in result.output) == (0, True), result.output


def test_weights_in_another_file_are_read_only_from_the_models_folder(tmp_path):
    (tmp_path / "inner").mkdir()
    path = tmp_path / "inner/net.onnx"
    onnx.save(images(), path, save_as_external_data=True, location="net.data", size_threshold=0)
    assert read_onnx(path, path.read_bytes()).graph.initializer[0].raw_data == images().graph.initializer[0].raw_data
    (tmp_path / "inner/net.data").rename(tmp_path / "x.dat")
    with pytest.raises(InputError, match="not a valid ONNX file"):
        read_onnx(path, path.read_bytes().replace(b"net.data", b"../x.dat"))


def test_a_changed_byte_gives_a_graph_or_an_input_error(tmp_path):
    rng, content, taken = np.random.default_rng(0), recurrent().SerializeToString(), 0
    for _ in range(200):
        damaged = bytearray(content)
        damaged[rng.integers(len(content))] = rng.choice([0, 1, 2, 127, 255, rng.integers(256)])
        with contextlib.suppress(InputError):
            model = read_onnx(tmp_path / "net.onnx", bytes(damaged))
            fix_inputs(model, ImportOptions())
            taken += bool(folded(tmp_path / "net.onnx", model).graph.node)
    assert 0 < taken < 200
