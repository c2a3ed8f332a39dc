"""What a test does when a tool or a data file is absent: skip by name, except in CI, which has them all."""

import importlib.util
import os
import shutil

import pytest


def require(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def require_programs(*names):
    for name in names:
        require(shutil.which(name), f"the program {name}")


def require_module(name):
    require(importlib.util.find_spec(name), f"the Python package {name}")


def require_emulator():
    require_programs("arm-none-eabi-gcc", "qemu-system-arm")


def require_llvm():
    require_programs("llvm-mca-19", "llvm-objdump-19")
