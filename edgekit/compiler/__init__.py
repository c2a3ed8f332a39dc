"""Compiles a .tflite to C. docs/compiler.md is the guide, and passes/__init__.py lists the steps."""

from edgekit.compiler.program import Program, compile_network

__all__ = ["Program", "compile_network"]
