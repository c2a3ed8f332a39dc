"""`edgekit verify --board`."""

import json
from pathlib import Path

import numpy as np
import pytest

from edgekit.audio.samples import sample_audio
from edgekit.runners import BoardRunner, HostRunner
from edgekit.verify import board as verify_board
from edgekit.verify.conditions import Condition, Segment
from tests.board.bench import build_firmware, edited, running
from tests.compiler.net import Net
from tests.firmware.building import M4, graph_renderer, write
from tests.tools import forged, refused, run

PROCESS_ANSWER, NETWORK_ANSWER = 0x85, 0x84


@pytest.fixture(autouse=True)
def _few_frames(monkeypatch):
    monkeypatch.setattr(verify_board, "_NETWORK_BYTES", 3000)


@pytest.fixture(scope="module")
def speech():
    return sample_audio(16000)[8000:]


def board_rows(bundle, port, folder):
    """The board's checks by name. LiteRT cannot load the test's random graph, so the other checks are left aside."""
    result = run("verify", bundle.path, "--board", port, "--json", "--report", folder / "report.html")
    checks = json.loads(result.stdout)["checks"]
    return {check["name"]: check for check in checks if check["name"].startswith("Board")}


def test_a_bundle_with_only_step_passes(model, board, tmp_path):
    rows = board_rows(model, board.port, tmp_path)
    assert [rows[f"Board, {name}"]["status"] for name in ("firmware", "self-test", "network")] == ["pass"] * 3
    assert "the same bytes" in rows["Board, network"]["detail"]


def test_signals_of_mixed_types_pass_in_a_model_without_states(tmp_path):
    net = Net("int8")
    x = net.input((1, 7))
    net.output(net.op("QUANTIZE", [x], net.tensor((1, 7), (net.quantization(x)[0], 128), np.uint8)))
    net.output(net.op("DEQUANTIZE", [x], net.tensor((1, 7), dtype=np.float32)))
    net.output(net.op("ARG_MAX", [x, net.ints([1])], net.tensor((1,), dtype=np.int32), "ArgMax", outputType=2))
    mixed = write(graph_renderer(net), tmp_path / "bundle")
    with running(build_firmware(mixed, tmp_path, M4, "-Os"), M4) as board:
        rows = board_rows(mixed, board.port, tmp_path)
    assert rows["Board, network"]["status"] == "pass"


def test_another_model_in_the_firmware_fails(model, enhancer_board, tmp_path):
    rows = board_rows(model, enhancer_board.port, tmp_path)
    assert list(rows) == ["Board, firmware"] and rows["Board, firmware"]["status"] == "fail"
    assert "another model: fastenhancer_t" in rows["Board, firmware"]["detail"]


def test_the_same_model_from_another_release_fails(model, board, tmp_path):
    later = forged(model, tmp_path, "include/small.h", lambda text: text.replace(b'VERSION "', b'VERSION "1'))
    with BoardRunner(later.c_sources, board.port) as runner:
        (check,) = verify_board.board_checks(runner, later, None, None, None, lambda label, share: None)
    assert check.status == "fail" and "the bundle is from edgekit 1" in check.detail


def silenced(command):
    """The board computes zeros for this command."""
    return edited(lambda packet: packet[:8] + bytes(len(packet) - 8) if packet[1] == command else packet)


def one_step_off(packet):
    return packet[:8] + bytes([packet[8] ^ 1]) + packet[9:] if packet[1] == PROCESS_ANSWER else packet


@pytest.mark.parametrize(
    ("enhancer_board", "fault", "last", "status", "detail"),
    [
        ("-O2", silenced(None), "samples", "pass", "the same samples as the host C over 0.5 s"),
        ("-O2", edited(one_step_off), "samples", "fail", "up to 1 steps, first at 0.000 s of recording 1"),
        ("-O2", silenced(NETWORK_ANSWER), "network", "fail", "at frame 0"),
        ("-ffast-math", edited(one_step_off), "samples", "pass", "within rounding"),
        ("-ffast-math", silenced(PROCESS_ANSWER), "samples", "fail", "differs from the host C"),
    ],
    indirect=["enhancer_board"],
)
def test_an_enhancer_streams_each_recording_and_wrong_results_fail(
    bundle, enhancer_board, speech, fault, last, status, detail
):
    streams = [[Segment(speech[:2000], None), Segment(speech[2000:4100], None)], [], [Segment(speech[:3900], None)]]
    recordings, shares = Condition("clips", 0.5, lambda: streams), []
    enhancer_board.to_desktop = fault
    with BoardRunner(bundle.c_sources, enhancer_board.port) as runner:
        checks = verify_board.board_checks(
            runner,
            bundle,
            lambda: HostRunner(bundle.c_sources),
            lambda: bundle.manifest.pipeline.features(speech[:1024]),
            recordings,
            lambda label, share: shares.append(share),
        )
    *earlier, final = (check for check in checks if check.status != "note")
    assert {check.status for check in earlier} == {"pass"}
    assert (final.name, final.status) == (f"Board, {last}", status) and detail in final.detail
    assert status == "fail" or max(shares) == 1


def test_a_bundle_without_an_agent_and_a_wrong_port_are_refused(model, tmp_path):
    stored = Path(__file__).parents[1] / "bundle/format-1"
    assert "has no agent" in refused("verify", stored, "--board", tmp_path / "port")
    assert "No such file" in refused("verify", model.path, "--board", tmp_path / "port")
    (tmp_path / "file").write_text("kept")
    assert "as a serial port" in refused("verify", model.path, "--board", tmp_path / "file")
    assert (tmp_path / "file").read_text() == "kept"
