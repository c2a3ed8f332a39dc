"""Runners of a streaming network behind one interface: LiteRT, TFLite Micro, and its C on host, emulator or board."""

from edgekit.common.lazy import lazy_exports

__getattr__, __all__ = lazy_exports(
    __name__,
    {
        "board": ["BoardRunner"],
        "emulator": ["EmulatorRunner"],
        "host": ["HostRunner"],
        "litert": ["LiteRTStreamRunner"],
        "micro": ["MicroRunner"],
        "base": ["StreamRunner"],
    },
)
