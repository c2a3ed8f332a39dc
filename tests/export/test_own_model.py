import re
import subprocess

import keras
import numpy as np
import pytest
from keras import layers, ops

from edgekit.bundle.folder import Bundle
from edgekit.errors import InputError
from edgekit.export import export_model
from edgekit.frontends import import_keras
from edgekit.frontends.source import ImportOptions
from edgekit.graph.reader import read_graph
from edgekit.quantize.evaluate import evaluate
from edgekit.runners import HostRunner, LiteRTStreamRunner
from edgekit.runners.toolchain import build_host
from edgekit.verify import verify
from tests.needs import require_emulator, require_module
from tests.tools import decibels, refused, run
from tools.keyword_spotter import build_spotter


def state(k, *shape):
    return keras.Input(shape, batch_size=1, name=f"state_in_{k}")


def signal(name, *shape):
    return keras.Input(shape, batch_size=1, name=name)


def cells():
    """Both cells, with a state that is also a signal output."""
    x, states = signal("x", 10), [state(k, 12) for k in range(3)]
    y, (h, c) = layers.LSTMCell(12)(layers.Dense(9, activation="relu6")(x), states[:2])
    z, (g,) = layers.GRUCell(12)(y, states[2:])
    return keras.Model([x, *states], {"y": z, "state_out_0": h, "state_out_1": c, "state_out_2": g})


def convolutions():
    """History as state, dilation, strides and each kind of pooling, with outputs named by their layers."""
    x, history = signal("Frame", 2, 6), state(0, 8, 6)
    window = layers.Concatenate(axis=1)([history, x])
    y = layers.LeakyReLU(0.2)(layers.BatchNormalization()(layers.Conv1D(8, 3, dilation_rate=2)(window)))
    y = layers.MaxPooling1D(2)(layers.SeparableConv1D(7, 3, padding="same", activation="tanh", depth_multiplier=2)(y))
    pooled = layers.Concatenate()([layers.GlobalAveragePooling1D()(y), layers.Flatten()(layers.AveragePooling1D(3)(y))])
    outputs = [layers.Dense(5, name="scores")(pooled), layers.Cropping1D((2, 0), name="state_out_0")(window)]
    return keras.Model([x, history], outputs)


def delay_line():
    """Twelve states of one shape, each only passed on, and two inputs of one shape whose ranges lie 100 times apart."""
    small, large, states = signal("small", 6), signal("large", 6), [state(k, 6) for k in range(12)]
    taps = [small * 3 + large * 0.03, *states[:-1]]
    y = layers.Dense(4)(states[11] + states[9] * -0.5 + states[1] * 2)
    return keras.Model([large, *states, small], {"y": y} | {f"state_out_{k}": tap for k, tap in enumerate(taps)})


def accumulator():
    """A state with no natural bound."""
    x, total = signal("x", 4), state(0, 4)
    new = total * 0.99 + layers.ReLU()(x)
    return keras.Model([x, total], {"y": layers.Dense(3)(new), "state_out_0": new})


def global_maximum():
    x = signal("x", 5, 4, 3)
    return keras.Model(
        x, {"y": layers.GlobalMaxPooling2D()(layers.Conv2D(6, 2, strides=2, activation="hard_swish")(x))}
    )


def pruned():
    """Channels whose weights are zero or tiny while their bias is not."""
    x, dense, conv = signal("x", 2, 4), layers.Dense(6), layers.Conv1D(4, 1)
    outputs = {"y": dense(layers.Flatten()(x)), "z": conv(x)}
    for layer in (dense, conv):
        kernel, bias = layer.get_weights()
        kernel[..., :2] *= [0, 1e-7]
        layer.set_weights([kernel, bias + 1.5])
    return keras.Model(x, outputs)


def rescaled_state():
    """A state on tanh's fixed scale that a concatenation needs on another."""
    x, h = signal("x", 8), state(0, 10)
    y, (new,) = layers.SimpleRNNCell(10)(x, [h])
    return keras.Model([x, h], {"y": layers.Dense(2)(layers.Concatenate()([y, x])), "state_out_0": new})


def sequential():
    return keras.Sequential([signal("x", 8), layers.Dense(6, "relu"), layers.Dense(3, "sigmoid", name="y")])


def made(make, frames=60):
    keras.utils.set_random_seed(1)
    model, rng = make(), np.random.default_rng(0)
    inputs = [tensor for tensor in model.inputs if not tensor.name.startswith("state")]
    return model, {t.name: rng.normal(0, 100 if t.name == "large" else 1, (4, frames, *t.shape[1:])) for t in inputs}


def streamed(model, frames):
    """The oracle: Keras itself, on the first stream."""
    values = {t.name: np.zeros(t.shape, np.float32) for t in model.inputs}
    results, names = [], getattr(model, "output_names", ["y"])
    for t in range(30):
        values |= {name: array[0, t][None].astype(np.float32) for name, array in frames.items()}
        outputs = model([values[tensor.name] for tensor in model.inputs] if len(values) > 1 else values["x"])
        outputs = outputs if isinstance(outputs, dict) else dict(zip(names, keras.tree.flatten(outputs), strict=True))
        values |= {name.replace("out", "in"): np.asarray(v) for name, v in outputs.items() if "state" in name}
        results.append(outputs)
    return {name: np.array([result[name] for result in results]) for name in results[0]}


@pytest.mark.parametrize(
    ("make", "precision"),
    [
        *((make, precision) for make in (cells, convolutions) for precision in ("int8", "int16x8", "float32")),
        (delay_line, "int8"),
        (accumulator, "int16x8"),
        (global_maximum, "int8"),
        (pruned, "int8"),
        (pruned, "int16x8"),
        (rescaled_state, "int8"),
        (sequential, "int8"),
    ],
)
def test_the_c_follows_keras_and_passes_verify(tmp_path, make, precision):
    require_module("tflite_micro")
    model, frames = made(make)
    bundle = export_model(model, frames, precision=precision, name="net", output=tmp_path / "net")
    found = HostRunner(bundle.c_sources).run_real({name: array[0, :30] for name, array in frames.items()})
    for name, expected in streamed(model, frames).items():
        assert decibels(expected, found[name]) > {"int8": 22, "int16x8": 35, "float32": 100}[precision], name
    graph = read_graph(bundle.network)
    dense = [graph.tensors[op.inputs[1]] for op in graph.operators if op.name == "FULLY_CONNECTED"]
    assert precision != "int16x8" or {len(weights.scales) for weights in dense} == {1}
    verdict = verify(bundle)
    assert verdict.passed, verdict.checks
    assert [check.name for check in verdict.checks if check.status != "pass"] == ["Emulator"]


@pytest.mark.parametrize("make", [cells, convolutions, delay_line, global_maximum, build_spotter])
def test_the_quantizers_own_evaluation_of_a_graph_is_litert_s(make):
    reference = import_keras(made(make)[0], ImportOptions()).tflite
    graph, runner, rng = read_graph(reference), LiteRTStreamRunner(reference), np.random.default_rng(0)
    inputs = {name: rng.normal(size=(3, *spec.shape)).astype(np.float32) for name, spec in runner.inputs.items()}
    values = evaluate(graph, inputs)
    for t in range(3):
        runner.states = {name: inputs[name][t] for name in runner.states}
        for name, expected in runner.step({name: inputs[name][t] for name in runner.signal_inputs}).items():
            np.testing.assert_allclose(values[graph.outputs[name]][t], expected, atol=1e-5)


def test_the_header_has_each_tensors_own_index_and_scale(tmp_path):
    from ai_edge_litert.interpreter import Interpreter

    bundle = export_model(*made(delay_line), name="net", output=tmp_path / "net")
    macros = dict(re.findall(r"#define NET_MODEL_(\w+) \(?([-\d.e]+)", bundle.read("include/net_model.h").decode()))
    interpreter = Interpreter(model_content=bundle.network)
    signature = interpreter.get_signature_runner()
    sides = [
        (signature.get_input_details(), interpreter.get_input_details()),
        (signature.get_output_details(), interpreter.get_output_details()),
    ]
    for by_name, in_order in sides:
        for name, details in by_name.items():
            assert in_order[int(macros[f"{name.upper()}_INDEX"])]["index"] == details["index"]
            assert np.float32(macros[f"{name.upper()}_SCALE"]) == details["quantization"][0]
    assert 50 < float(macros["LARGE_SCALE"]) / float(macros["SMALL_SCALE"]) < 200


def test_verify_reports_a_state_that_outgrows_its_range(tmp_path):
    model, short = made(accumulator, frames=20)
    bundle = export_model(model, short, name="net", output=tmp_path / "net")
    verdict = verify(bundle, frames=made(accumulator, frames=400)[1])
    assert {check.name for check in verdict.checks if check.status == "fail"} == {
        "C against float",
        "State saturation",
    }
    assert verdict.saturation[0].beyond_range > 0.5


def test_the_worked_example_runs_from_the_command_line_and_steps_in_c(tmp_path, monkeypatch):
    import runpy

    require_emulator()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["", "."])
    runpy.run_path(build_spotter.__code__.co_filename, run_name="__main__")
    assert run("export", "--model", "spotter.keras", "--calibration", "frames.npz").exit_code == 0
    result = run("verify", "--emulate")
    assert result.exit_code == 0, result.output
    assert "Instructions:" in run("profile").stdout

    bundle = Bundle.newest()
    assert not list(bundle.path.rglob("*.npz"))
    runner = HostRunner(bundle.c_sources)
    frames = runner.quantize("mel", np.load("frames.npz")["mel"][0])
    sources = [*bundle.c_sources.files, bundle.path / "examples/main.c"]
    program = build_host(sources, tmp_path / "example", ["-O2", f"-I{bundle.path / 'include'}"])
    printed = subprocess.run([program], input=frames.tobytes(), capture_output=True, check=True).stdout
    assert printed == runner.run({"mel": frames})["words"].tobytes()


def test_what_cannot_be_exported_is_refused_by_name_and_leaves_nothing(tmp_path):
    x = signal("x", 4)
    frames = {"x": np.ones((5, 4))}
    cases = [
        (keras.Model(x, {"y": ops.sin(x)}), frames, "SIN .* cannot be quantized"),
        (keras.Model(x, {"y": x * 2, "state_out_0": x * 3}), frames, "lacks input state_in_0"),
        (accumulator(), {"z": np.ones((5, 4))}, r"named \['z'\]"),
        (accumulator(), {"x": np.ones((5, 3))}, "a frame has shape"),
        (accumulator(), {"x": np.full((5, 4), np.nan)}, "not finite"),
        (accumulator(), None, "needs frames"),
    ]
    for model, calibration, message in cases:
        with pytest.raises(InputError, match=message):
            export_model(model, calibration, output=tmp_path / "net")
    assert not list(tmp_path.iterdir())


def test_a_keras_file_never_runs_its_code(tmp_path):
    x, marker = signal("x", 4), str(tmp_path / "ran")
    layer = layers.Lambda(lambda v, marker=marker: (__import__("os").makedirs(marker), v)[1], output_shape=(4,))
    keras.Model(x, layer(x)).save(tmp_path / "m.keras")
    assert "No code is run" in refused("export", "--model", tmp_path / "m.keras", "--float32", "-o", tmp_path / "b")
    assert not (tmp_path / "ran").exists()
