"""Streaming speech enhancers on microcontrollers: verified integer LiteRT and tuned C."""

__version__ = "0.2.0"
