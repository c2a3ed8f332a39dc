"""Modelled cycles as profile, verify, the fit check and the benchmark report them."""

from pathlib import Path

import numpy as np
import pytest

from edgekit.bundle.fit import check_fit, estimated_cycles, weight_bytes
from edgekit.bundle.folder import Bundle
from edgekit.bundle.manifest import Estimate
from edgekit.cli.console import print_profile
from edgekit.cycles import llvm
from edgekit.profile import WorstCall, profile
from edgekit.runners.emulator import Measurement
from edgekit.verify.structure import real_time
from tests.needs import require_emulator
from tools.bench import table

FORMAT_1 = Bundle.open(Path(__file__).parents[1] / "bundle/format-1")


def test_without_llvm_profile_counts_instructions_and_says_what_to_install(monkeypatch, capsys):
    require_emulator()
    monkeypatch.setattr(llvm, "_SUFFIXES", ())
    result = profile(FORMAT_1, samples=np.zeros(256, np.float32), optimization="1")
    assert result.cycles is None and {stage.cycles for stage in result.stages} == {None}
    assert result.load[250] == pytest.approx(result.instructions * 1.5 / 4e6)
    print_profile(result)
    printed = capsys.readouterr().out
    assert "apt install llvm-19" in printed and "These are instructions, not cycles" in printed


def test_a_manifest_without_cycles_keeps_the_assumptions_that_it_was_written_under():
    assert estimated_cycles(FORMAT_1.manifest.estimate) == 261_000 * 1.5
    assert weight_bytes(FORMAT_1.manifest) == pytest.approx(47_000, rel=0.02)


@pytest.mark.parametrize(("cycles", "status"), [(3_900_000, "pass"), (4_100_000, "fail"), (None, "fail")])
def test_real_time_goes_by_cycles_where_they_are_modelled(cycles, status):
    """A hop of 16 ms has 4 million cycles at 250 MHz."""
    worst = WorstCall(Measurement(np.array([3_000_000]), 0, np.empty(0)), 0, cycles)
    found, detail = real_time(FORMAT_1, worst)
    assert found == status and "modelled cycles" in detail and "KB of weights" in detail


def test_the_fit_check_goes_by_cycles():
    needs = Estimate(flash_bytes=60_000, ram_bytes=1000, instructions=1000, cycles=3_800_000, weight_bytes=48_000)
    fit = check_fit(needs, FORMAT_1.manifest.audio, FORMAT_1.manifest.target)
    assert "3,800 K modelled cycles" in fit.summary and "95% at 250 MHz" in fit.summary and "48 KB of" in fit.summary
    assert fit.warnings[0].startswith("Unlikely to keep up")


def test_the_benchmark_puts_the_least_lead_first():
    def builds(gcc, clang, m4):
        sizes = {"macs": 1, "ram_bytes": 1, "flash_bytes": 1}
        counts = {"m55-gcc": gcc, "m55-clang": clang, "m4-gcc": m4}
        return {build: sizes | {"cycles": count, "instructions": count} for build, count in counts.items()}

    results = {"own": builds(1, 1, 1), "mlperf_kws": builds(1, 620_000, 1), "mlperf_ad": builds(1, 1, 291_000)}
    rows = [line.split(" | ")[:2] for line in table(results).splitlines()[2:]]
    assert rows == [["| mlperf_ad", "2.00 (M4)"], ["| mlperf_kws", "3.00 (M55)"], ["| own", ""]]
