"""Every kernel gives TFLite Micro's bytes under the settings of real firmware. The harness traps unaligned accesses."""

import pytest

from edgekit.common.resources import TEMPLATES
from tests.compiler.corners import cases_of_every_kernel
from tests.compiler.harness import run_on_core
from tests.compiler.settings import SETTINGS, writes_to_r9
from tests.needs import require_emulator, require_module, require_programs


@pytest.fixture
def cases():
    require_module("tflite_micro")
    return cases_of_every_kernel()


def test_the_cases_call_every_kernel(cases):
    kernels = {path.relative_to(TEMPLATES).as_posix() for path in TEMPLATES.glob("runtime/kernels/*.h")}
    assert {header for case in cases for header in case.program.headers} == kernels | {
        "runtime/kernels/parts/arithmetic.h"
    }


@pytest.mark.parametrize("setting", SETTINGS, ids=str)
def test_every_kernel_gives_the_same_bytes(cases, tmp_path, setting):
    require_emulator()
    require_programs(setting.compiler)
    others = [setting.firmware(tmp_path)]
    assert run_on_core(cases, tmp_path, setting.core, setting.compiler, setting.flags, others) == {}
    if setting.reserves_r9:
        assert writes_to_r9(tmp_path / "main.o") == []
