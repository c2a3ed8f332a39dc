"""Helium's loads and stores keep their place among scalar ones, although gcc 12 misjudges the bytes that they touch."""

from pathlib import Path

import numpy as np
import pytest

from edgekit.common.resources import TEMPLATES
from tests.firmware.building import M55, build, run

PROGRAM = Path(__file__).with_name("vector_order.c")
AFTER_A_STORE = [5, 5, 5, 1]
AFTER_A_LOAD = [0, 0, 0, 1]


@pytest.mark.parametrize("clang", [False, True], ids=["gcc", "clang"])
@pytest.mark.parametrize("level", ["-O1", "-Os", "-O3"])
def test_no_scalar_store_is_lost_beside_a_vector_access(tmp_path, level, clang):
    program = build([], [PROGRAM], tmp_path, M55, [level, f"-I{TEMPLATES}"], clang)
    lanes = np.frombuffer(run(program, M55), "<f4").reshape(-1, 4)
    assert lanes.tolist() == [AFTER_A_STORE] * 3 + [AFTER_A_LOAD] * 7
