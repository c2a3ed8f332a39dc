"""Finds the two LLVM programs that the cycle model needs."""

import shutil
from functools import cache

from edgekit.errors import MissingToolError
from edgekit.runners.toolchain import run_program

SKIP_UNSUPPORTED = "-skip-unsupported-instructions"
# The published figures come from LLVM 19, so it is preferred. It is also the first with the option above.
_SUFFIXES = ("-19", "", "-20", "-21", "-22")


@cache
def _is_recent(mca: str) -> bool:
    return SKIP_UNSUPPORTED in run_program([mca, "--help-hidden"], mca)


def find_llvm() -> tuple[str, str]:
    """The paths of llvm-objdump and llvm-mca. Raises MissingToolError, with what to install, if there are none."""
    for suffix in _SUFFIXES:
        objdump, mca = shutil.which(f"llvm-objdump{suffix}"), shutil.which(f"llvm-mca{suffix}")
        if objdump and mca and _is_recent(mca):
            return objdump, mca
    raise MissingToolError(
        "Modelled cycles need llvm-mca and llvm-objdump of LLVM 19 or later on PATH (Debian: apt install llvm-19)."
    )
