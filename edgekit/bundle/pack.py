"""A bundle's description as a CMSIS-Pack, for Keil MDK, CMSIS-Toolbox and other tools that read packs."""

import zlib
from collections.abc import Mapping, Sequence
from typing import Any

from edgekit.common.rendering import render

_LONGEST_COMPONENT_NAME = 32


def pack_files(name: str, sources: Sequence[str], template_values: Mapping[str, Any]) -> dict[str, str]:
    """The description by its path, which the standard makes from the vendor and the name."""
    text = render("bundle/pack.pdsc.j2", **template_values, sources=sources, component_name=component_name(name))
    return {f"edgekit.{name}.pdsc": text}


def component_name(name: str) -> str:
    """The schema limits its length. A longer name is cut, and ends in a checksum so that two bundles stay apart."""
    if len(name) <= _LONGEST_COMPONENT_NAME:
        return name
    checksum = f"_{zlib.crc32(name.encode()):08x}"
    return name[: _LONGEST_COMPONENT_NAME - len(checksum)] + checksum
