"""LiteRT files as users bring them. The oracle is TFLite Micro on the very file."""

import contextlib

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from hypothesis import given
from hypothesis import strategies as st

from edgekit.bundle.folder import Bundle
from edgekit.compiler import compile_network
from edgekit.errors import InputError
from edgekit.export import export_model
from edgekit.frontends.states import StateChoice
from edgekit.frontends.tflite import normalize
from edgekit.graph.names import port_names
from edgekit.graph.reader import read_graph
from edgekit.graph.states import signals
from edgekit.runners import HostRunner, LiteRTStreamRunner
from edgekit.runners.micro import load_interpreter
from edgekit.runners.toolchain import STRICT, build_host
from edgekit.verify import verify
from tests.compiler import graphs, more_graphs
from tests.compiler.harness import SANITIZE, Case, random_values, run_on_host
from tests.compiler.net import Net, schema
from tests.needs import require_module, require_programs
from tests.tools import refused, run


def with_ports(inputs, outputs, dtype="int8", size=4):
    """Every output is the sum of the inputs, each on a scale of its own."""
    net = Net(dtype)
    sources = [net.input((1, size), name=name) for name in inputs]
    for name in outputs:
        net.output(net.binary("ADD", sources[0], sources[-1]), name)
    return net


@pytest.mark.parametrize(
    ("inputs", "outputs", "flags", "pairs"),
    [
        ("x h", "y h_out", [], [("h", "h_out")]),
        ("x c_in", "y c_out", [], [("c_in", "c_out")]),
        ("x_in", "x_out", [], []),
        ("a b", "c d", ["b=c"], [("b", "c")]),
        ("a b", "c d", ["NONE"], []),
        ("x h", "y h_out", ["none"], []),
        ("x h g", "y h_out z", ["g = z"], [("g", "z"), ("h", "h_out")]),
        ("a_in b state_in_0", "a_out c state_out_0", [], []),
        ("x h", "h_out", [], [("h", "h_out")]),
    ],
)
def test_only_names_and_the_user_pair_states(inputs, outputs, flags, pairs):
    normalized = normalize(with_ports(inputs.split(), outputs.split()).tflite(), StateChoice.parse(flags))
    assert normalized.pairs == pairs
    assert signals(read_graph(normalized.tflite).outputs)
    assert len(read_graph(normalized.tflite).state_pairs) == len(pairs) + inputs.count("state_in")


@pytest.mark.parametrize(
    ("inputs", "outputs", "flags", "message"),
    [
        ("a b", "c d", [], r"--state a=d.*\n.*--state a=c(.|\n)*--state none"),
        ("a b", "c", [], "--state b=c"),
        ("audio_in h_in", "audio_out h_out", [], "--state h_in=h_out"),
        ("a b", "c d", ["b=e"], "Unknown output"),
        ("a b", "c d", ["b"], "INPUT=OUTPUT"),
        ("a b", "c d", ["b=c", "b=d"], "twice"),
        ("a b", "c d", ["a=c", "b=d"], "besides its states"),
    ],
)
def test_an_open_question_about_states_stops_with_the_flags_that_fit(inputs, outputs, flags, message):
    with pytest.raises(InputError, match=message):
        normalize(with_ports(inputs.split(), outputs.split()).tflite(), StateChoice.parse(flags))


@given(st.lists(st.text(max_size=6), min_size=1, max_size=6))
def test_any_names_become_different_identifiers(names):
    cleaned = port_names(names, "input")
    assert len({name.lower() for name in cleaned}) == len(names)
    assert all(name.isascii() and f"_{name}".isidentifier() and name for name in cleaned)


def with_variable(dtype, first=(9, -7, 100, 0)):
    """A running sum in a resource variable that CALL_ONCE starts off zero, with an unsigned output and no signature."""
    net, start = Net(dtype), Net(dtype)
    scale = (0.05, 3) if dtype == "int8" else None

    def handle(graph):
        index = graph.tensor(())
        graph.tensors[index].type = schema.TensorType.RESOURCE
        return graph.op("VAR_HANDLE", [], index, "VarHandle", sharedName="total")

    net.op("CALL_ONCE", [], [], "CallOnce", initSubgraphIndex=1)
    x, variable = net.input((1, 4), scale), handle(net)
    old = net.op("READ_VARIABLE", [variable], net.like(x, (1, 4)))
    total = net.binary(
        "ADD", net.binary("MUL", old, net.tensor((), (0.005, 0), data=100 if scale else 0.5), out=scale), x, out=scale
    )
    net.op("ASSIGN_VARIABLE", [variable, total], [])
    net.output(net.op("QUANTIZE", [total], net.tensor((1, 4), (0.05, 131), np.uint8)) if scale else total)
    start.buffers, start.codes = net.buffers, net.codes
    start.op("ASSIGN_VARIABLE", [handle(start), start.tensor((1, 4), scale, data=[first])], [])
    net.tensors[x].name, net.tensors[net.outputs["y0"]].name = "serving_default_audio:0", ""
    model = net.model()
    model.subgraphs.append(start.model().subgraphs[0])
    model.signatureDefs = None
    return net.tflite(model)


def on_micro(tflite, frames):
    interpreter, results = load_interpreter(tflite), []
    for frame in frames:
        interpreter.set_input(frame, 0)
        interpreter.invoke()
        results.append(interpreter.get_output(0).copy())
    return np.array(results)


def test_an_integer_file_keeps_its_bytes_its_types_and_its_first_values(tmp_path):
    import subprocess

    require_module("tflite_micro")
    (tmp_path / "sum.bin").write_bytes(tflite := with_variable("int8"))
    assert run("export", "--model", tmp_path / "sum.bin", "-o", tmp_path / "net", "--name", "net").exit_code == 0
    bundle = Bundle.open(tmp_path / "net")
    assert "const int8_t *audio_values, uint8_t *output_values" in bundle.read("include/net.h").decode()
    frames = np.random.default_rng(0).integers(-30, 30, (10, 1, 4), np.int8)
    sources = [*bundle.c_sources.files, bundle.path / "examples/main.c"]
    program = build_host(sources, tmp_path / "example", [*STRICT, f"-I{bundle.path / 'include'}"])
    printed = subprocess.run([program], input=frames.tobytes(), capture_output=True, check=True).stdout
    assert printed == on_micro(tflite, frames).tobytes()
    checks = {check.name: check for check in verify(bundle).checks}
    assert {check.status for check in checks.values()} == {"pass", "skipped"}
    assert "no float to compare with" in checks["C against float"].detail
    assert checks["TFLite Micro on your file against C"].status == "pass"
    assert "int8 already" in refused("export", "--model", tmp_path / "sum.bin", "--float32", "-o", tmp_path / "b")


def test_a_float_file_is_quantized_with_its_first_values(tmp_path):
    require_module("tflite_micro")
    (tmp_path / "sum.tflite").write_bytes(tflite := with_variable("float32", (4, -3, 2, 0)))
    frames = np.random.default_rng(0).normal(size=(200, 1, 4)).astype(np.float32)
    bundle = export_model(tmp_path / "sum.tflite", {"audio": frames}, output=tmp_path / "net")
    for runner in (HostRunner(bundle.c_sources), LiteRTStreamRunner(bundle.network)):
        np.testing.assert_allclose(runner.run_real({"audio": frames})["output"], on_micro(tflite, frames), atol=0.1)
    assert "--calibration" in refused("export", "--model", tmp_path / "sum.tflite", "-o", tmp_path / "b")


def test_a_state_on_another_scale_is_requantized(tmp_path):
    require_module("tflite_micro")
    net = Net("int8")
    x, h = net.input((1, 4), (0.1, 0), "x"), net.input((1, 4), (0.1, 5), "h")
    total = net.binary("ADD", x, h, out=(0.2, -9))
    net.output(net.unary("RELU", total, (0.2, -9)), "y")
    net.output(net.reshape(total, 1, 1, 4), "h_out")
    (tmp_path / "net.tflite").write_bytes(net.tflite())
    bundle = export_model(tmp_path / "net.tflite", output=tmp_path / "net")
    found = HostRunner(bundle.c_sources).run_real({"x": np.full((5, 4), 0.4)})["y"]
    np.testing.assert_allclose(found[:, 0, 0], [0.4, 0.8, 1.2, 1.6, 2.0], atol=1e-6)
    assert verify(bundle).passed


def test_arithmetic_on_shapes_and_half_precision_weights_are_folded():
    net = Net("float32")
    x, halves = net.input((1, 2, 3)), net.tensor((4, 6), dtype=np.float16, data=np.arange(24).reshape(4, 6) / 8)
    shape = net.op("SHAPE", [x], net.tensor([3], dtype=np.int32), "Shape", outType=2)
    limits = [net.ints([value]) for value in (0, 1, 1)]
    batch = net.op("STRIDED_SLICE", [shape, *limits], net.tensor((), dtype=np.int32), "StridedSlice", shrinkAxisMask=1)
    sizes = net.op("PACK", [batch, net.ints(6)], net.tensor([2], dtype=np.int32), "Pack", valuesCount=2)
    inputs = [net.op("RESHAPE", [x, sizes], net.tensor((1, 6))), net.op("DEQUANTIZE", [halves], net.tensor((4, 6))), -1]
    net.output(net.op("FULLY_CONNECTED", inputs, net.tensor((1, 4)), "FullyConnected"))
    tflite = normalize(net.tflite(), StateChoice()).tflite
    assert [op.name for op in read_graph(tflite).operators] == ["RESHAPE", "FULLY_CONNECTED"]
    frame = np.arange(6, dtype=np.float32).reshape(1, 2, 3)
    expected = Interpreter(model_content=net.tflite()).get_signature_runner()(x0=frame)["y0"]
    np.testing.assert_allclose(LiteRTStreamRunner(tflite).step({"x0": frame})["y0"], expected)


def hybrid(net, x):
    weights = net.tensor((2, 4), (0.1, 0), np.int8, np.ones((2, 4)))
    return net.op("FULLY_CONNECTED", [x, weights, -1], net.tensor((1, 2)), "FullyConnected")


def custom(net, x):
    y = net.op("CUSTOM", [x], net.like(x, (1, 4)))
    net.codes[-1].customCode = "FlexErf"
    return y


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (hybrid, "float32 inputs, int8 weights .* TFLite Micro does not combine. Give edgekit the float model"),
        (custom, "TFLite Micro has no kernel for custom 'FlexErf' either"),
        (lambda net, x: net.op("WHILE", [x], net.like(x, (1, 4))), "give edgekit the Keras or ONNX model"),
    ],
)
def test_a_refusal_names_the_layer_and_says_why(tmp_path, build, message):
    net = Net("float32")
    y = build(net, net.input((1, 4)))
    net.tensors[y].name = "model/my_layer/Op"
    net.output(y)
    (tmp_path / "net.tflite").write_bytes(net.tflite())
    with pytest.raises(InputError, match=f"'my_layer'.*{message}"):
        export_model(tmp_path / "net.tflite", precision="float32", output=tmp_path / "net")
    assert [path.name for path in tmp_path.iterdir()] == ["net.tflite"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"hello", "not a model file"),
        (b"version https://git-lfs.x", "git lfs pull"),
        (b"\x08\x99", "ONNX"),
    ],
)
def test_what_is_no_model_is_called_so(tmp_path, content, message):
    (tmp_path / "net.tflite").write_bytes(content)
    assert message in refused("export", "--model", tmp_path / "net.tflite", "-o", tmp_path / "net")


def mutations(seed, count):
    families = (*more_graphs.MORE_FAMILIES, graphs.conv, graphs.pooling, graphs.tangle)
    net = Net("float32" if seed % 3 == 2 else "int8", seed)
    families[seed % len(families)](net)
    tflite = net.tflite() if seed % 11 else with_variable("int8")
    for _ in range(count):
        damaged = bytearray(tflite)
        for _ in range(net.pick(1, 1, 3)):
            damaged[net.between(0, len(tflite) - 1)] = net.pick(0, 1, 2, 127, 255, net.between(0, 255))
        yield bytes(damaged)


def fuzzed_cases(seeds, count):
    rng, cases = np.random.default_rng(0), []
    for tflite in (damaged for seed in seeds for damaged in mutations(seed, count)):
        with contextlib.suppress(InputError):
            program = compile_network(normalize(tflite, StateChoice(no_others=True)).tflite)
            tensors = program.graph.input_tensors
            frame = {
                name: random_values(rng, tensors[name].shape, tensors[name].dtype) for name in program.input_offsets
            }
            cases.append(Case("damaged", program, [frame], [[]]))
    return cases


@pytest.mark.filterwarnings("error")
def test_a_damaged_file_is_refused_or_gives_c_that_stays_in_its_memory(tmp_path):
    require_programs("gcc")
    cases = fuzzed_cases(range(12), 20)
    assert 20 < len(cases) < 12 * 20
    assert run_on_host(cases, tmp_path, ["gcc"], ["-O0", *SANITIZE]) == {}
