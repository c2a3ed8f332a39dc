"""What a reader is shown: the dump after each pass, and the names in the generated C."""

import re

import pytest
from click.testing import CliRunner

from edgekit.cli import cli
from edgekit.compiler import compile_network
from edgekit.compiler.dump import dump
from edgekit.compiler.passes import PASSES
from edgekit.graph.reader import read_graph
from tests.compiler.net import Net


def gated_convolution():
    net = Net("int8")
    x = net.conv(net.input((1, 1, 8, 4), name="mel"), 4, (1, 3))
    y = net.binary("MUL", x, net.unary("LOGISTIC", x))
    net.tensors[x].name = "net/front/BiasAdd;net/front/convolution"
    net.tensors[y - 1].name, net.tensors[y].name = "net/Sigmoid_6", "net/Mul_3"
    net.output(y, "gated")
    return net.tflite()


def test_each_pass_shows_its_work():
    dumps = {name: dump(read_graph(gated_convolution()), name) for name in PASSES}
    assert re.findall(r"= (\w+)\(", dumps["check"]) == ["CONV_2D", "LOGISTIC", "MUL"]
    assert dumps["check"].splitlines()[1].startswith("front/logistic: ")
    assert re.findall(r"= (\w+)\(", dumps["schedule"]) == ["CONV_2D", "TABLE"]
    assert re.findall(r"\((\S+), ", dumps["lower"]) == ["copy", "pad", "conv", "table", "copy"]
    assert re.findall(r"\((\S+), ", dumps["absorb-tables"]) == ["copy", "pad", "conv+table"]
    assert re.search(r"gated: 32 bytes at \d+, from layer 2 to the caller", dumps["plan-memory"])


def test_the_c_names_each_tensor_and_gives_each_layers_shapes():
    text = compile_network(gated_convolution()).render("n")["n_network.c"]
    assert re.search(r"mel_at = \d+, +/\* int8\[1x1x8x4\], 32 bytes, from the caller to layer 0 \*/", text)
    assert "/* Layer 2, front: conv+table, 1x1x8x4 -> 1x1x8x4, weights 4x1x3x4 */" in text
    assert "arena + gated_at" in text
    assert not re.search(r"arena \+ \d", text)


def test_no_layer_of_the_main_preset_has_a_made_up_name(bundle):
    assert [layer.name for layer in bundle.manifest.layers if not re.match(r"[a-z]", layer.name)] == []


@pytest.mark.parametrize(("after", "status", "text"), [("lower", 0, "ek_conv_tiles_s8"), ("lowr", 2, "mean lower?")])
def test_the_command_dumps_a_bundle(bundle, after, status, text):
    result = CliRunner().invoke(cli, ["dump", str(bundle.path), "--after", after])
    assert (result.exit_code, text in result.output) == (status, True)
