"""The generated C against TFLite Micro: the same bytes for integers, on the host and on both emulated cores."""

import itertools

import pytest

from edgekit.runners.toolchain import GCC
from tests.compiler.corners import corner_cases, edge_cases
from tests.compiler.graphs import random_cases
from tests.compiler.harness import SANITIZE, run_on_core, run_on_host
from tests.compiler.more_graphs import normalization
from tests.needs import require_emulator, require_module, require_programs

BUILDS = list(
    itertools.product(("cortex-m55", "cortex-m4"), (GCC, "clang-19"), ("-O0", "-Os", "-O2", "-O3 -ffast-math"))
)


@pytest.fixture(autouse=True)
def oracle():
    require_module("tflite_micro")


def test_random_graphs_under_the_sanitizers(tmp_path):
    require_programs("gcc")
    cases = random_cases(range(12))
    assert len(cases) > 380
    assert run_on_host(cases + corner_cases(), tmp_path, ["gcc"], ["-O1", *SANITIZE]) == {}


def test_random_graphs_vectorized_by_the_host_compiler(tmp_path):
    assert run_on_host(random_cases(range(12, 14)), tmp_path, [], ["-O3", "-ffast-math"]) == {}


def test_scales_whose_quotient_rounds_differently_in_float32(tmp_path):
    """These seeds give RSQRT and DIV such scales."""
    cases = random_cases([36, 38, 56, 61, 76], ["int8", "int16"], [normalization])
    assert run_on_host(cases, tmp_path, [], ["-O0"]) == {}


@pytest.mark.parametrize(("core", "compiler", "flags"), BUILDS)
def test_random_graphs_on_a_core(tmp_path, core, compiler, flags):
    require_emulator()
    require_programs(compiler)
    first = 16 + 2 * BUILDS.index((core, compiler, flags))
    cases = random_cases(range(first, first + 2)) + {"-O2": corner_cases, "-Os": edge_cases}.get(flags, list)()
    assert run_on_core(cases, tmp_path, core, compiler, flags.split()) == {}


def test_portable_kernels_on_a_core(tmp_path):
    require_emulator()
    assert run_on_core(random_cases(range(2)), tmp_path, "cortex-m55", GCC, ["-O3", "-DEK_PORTABLE"]) == {}
