"""`edgekit profile --board`. QEMU has no DWT, and its SysTick follows the instructions."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from edgekit import board_profile
from edgekit.errors import MissingToolError
from edgekit.profile import Profile, Stage
from tests.board.bench import build_firmware, running
from tests.firmware.building import M4
from tests.tools import refused, run


@pytest.fixture(autouse=True)
def _few_calls(monkeypatch):
    monkeypatch.setattr(board_profile, "_MOST_CALLS", 3)


@pytest.fixture
def without_emulator(monkeypatch):
    def missing(*arguments, **options):
        raise MissingToolError("Install QEMU.")

    monkeypatch.setattr(board_profile, "profile", missing)


def test_each_layer_has_its_cycles_beside_the_modelled_ones(model, board):
    result = run("profile", model.path, "--board", board.port, "--core", M4, "-O1", "--json")
    found = json.loads(result.stdout)
    assert (found["counter"], found["calls"], found["notes"]) == ("SysTick", 3, [])
    assert [stage["name"] for stage in found["stages"]] == [layer.name for layer in model.manifest.layers]
    counted, modelled = ([stage[key] for stage in found["stages"]] for key in ("cycles", "modelled_cycles"))
    assert np.corrcoef(counted, modelled)[0, 1] > 0.95
    assert sum(counted) == pytest.approx(found["cycles"], rel=0.05)


def test_firmware_without_laps_gives_the_network_as_one_row(bundle, enhancer_board, monkeypatch):
    stages = [Stage("", "", 0, 0, cycles, 0) for cycles in (11, *[100] * len(bundle.manifest.layers), 22)]
    blank = Profile(**dict.fromkeys(Profile.__dataclass_fields__))
    monkeypatch.setattr(board_profile, "profile", lambda *_, **__: replace(blank, cycles=1234, stages=stages))
    lines = run("profile", bundle.path, "--board", enhancer_board.port).stdout.splitlines()
    front, network, back = (line.split() for line in lines[2:5])
    assert (front[0], network[0], back[0]) == ("front", "network", "back")
    assert (front[-2], network[-2], back[-2]) == ("11", f"{100 * len(bundle.manifest.layers):,}", "22")
    assert "EK_PROFILE" in lines[-1] and "at 250 MHz" in lines[-2]


@pytest.mark.parametrize(
    ("counter", "status", "text"),
    [(None, 1, "does not count"), ("7u", 1, "does not count"), ("(*(volatile uint32_t *)BOARD_COUNTER)", 0, "ticks")],
    ids=["no DWT", "a counter that stands still", "a counter that runs"],
)
def test_only_a_counter_that_counts_gives_figures(model, tmp_path, without_emulator, counter, status, text):
    flags = ["-O0", "-DUSES_SYSTICK", *[f"-DEK_CYCLES={counter}"] * bool(counter)]
    with running(build_firmware(model, tmp_path, M4, *flags, clang=not status), M4) as board:
        result = run("profile", model.path, "--board", board.port)
    assert result.exit_code == status and text in result.output
    assert ("Cycles:" in result.stdout) == ("Install QEMU" in result.stdout) == (status == 0)


def test_a_bundle_without_an_agent_is_refused(tmp_path):
    assert "has no agent" in refused("profile", Path(__file__).parents[1] / "bundle/format-1", "--board", tmp_path)
