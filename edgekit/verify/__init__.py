"""Checks of a bundle, from its files to how it sounds, and the report. Imports no TensorFlow."""

from edgekit.common.lazy import lazy_exports

__getattr__, __all__ = lazy_exports(__name__, {"report": ["write_report"], "result": ["Verdict"], "run": ["verify"]})
