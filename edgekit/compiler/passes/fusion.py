"""The passes that remove layers, or move them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from edgekit.compiler.ir.layers import Layer
from edgekit.compiler.ir.network import Network
from edgekit.compiler.ir.views import Buffer
from edgekit.compiler.kernels.conv import Conv
from edgekit.compiler.kernels.copy import bind_copy
from edgekit.compiler.kernels.depthwise import Depthwise
from edgekit.compiler.kernels.elementwise import Lookup
from edgekit.compiler.kernels.weights import IntegerWeights
from edgekit.compiler.passes.memory import peak_bytes

_PEAK_ALLOWANCE = 1 / 16
"""Dropping a copy keeps its larger target alive for longer. That may raise the arena's peak by this share."""


def drop_copies(network: Network) -> Network:
    """A copy vanishes when its source can be computed where the copy would put it."""
    return _remove_layers(network, _drop_copy)


def absorb_tables(network: Network) -> Network:
    """A table that follows a convolution is applied by that convolution, as part of its requantization."""
    return _remove_layers(network, _absorb_table)


def hoist_state_copies(network: Network) -> Network:
    """A remaining copy into a state runs as soon as its source is complete and the old state has been read."""
    layers = list(network.layers or ())
    for copy in [layer for layer in layers if layer.bind is bind_copy and layer.output.buffer.space == "state"]:
        position = layers.index(copy)
        before = layers[:position]
        must_precede = _writers(before, copy.inputs[0].buffer) + _readers(before, copy.output.buffer)
        layers.insert(max(must_precede, default=-1) + 1, layers.pop(position))
    return replace(network, layers=tuple(layers))


def _remove_layers(network: Network, remove: Callable[[Sequence[Layer], int], list[Layer] | None]) -> Network:
    """`remove` gives the layers without the one at a position, or None if that one must stay."""
    layers, position = list(network.layers or ()), 0
    while position < len(layers):
        fewer = remove(layers, position)
        if fewer is None:
            position += 1
        else:
            layers = fewer
    return replace(network, layers=tuple(layers))


def _readers(layers: Sequence[Layer], buffer: Buffer) -> list[int]:
    return [k for k, layer in enumerate(layers) if any(view.buffer is buffer for view in layer.inputs)]


def _writers(layers: Sequence[Layer], buffer: Buffer) -> list[int]:
    return [k for k, layer in enumerate(layers) if layer.output.buffer is buffer]


def _without(layers: Sequence[Layer], position: int) -> list[Layer] | None:
    """The other layers, with this one's input made where its output was. None if a kernel cannot address that."""
    source, target = layers[position].inputs[0], layers[position].output
    if source.buffer.space != "arena" or source.buffer.port is not None or not source.is_whole():
        return None
    rest = [layer.moved(source, target) for k, layer in enumerate(layers) if k != position]
    return rest if all(layer.call for layer in rest) else None


def _drop_copy(layers: Sequence[Layer], position: int) -> list[Layer] | None:
    layer = layers[position]
    rest = _without(layers, position) if layer.bind is bind_copy else None
    if rest is None:
        return None
    source, target = layer.inputs[0].buffer, layer.output.buffer
    if target.space == "state":
        # The old state must have been read for the last time, or else be replaced element by element as it is read.
        first, readers = _writers(layers, source)[0], _readers(layers, target)
        last = max(readers, default=-1)
        return rest if last < first or (last == first and _replaces_in_place(rest[first])) else None
    if target.nbytes > source.nbytes and peak_bytes(rest) > peak_bytes(layers) * (1 + _PEAK_ALLOWANCE):
        return None
    return rest


def _replaces_in_place(layer: Layer) -> bool:
    assert layer.call
    own = [view for view in layer.inputs if view.buffer is layer.output.buffer]
    same = all(np.array_equal(view.index.ravel(), layer.output.index.ravel()) for view in own)
    return same and layer.call.in_order == "elements"


def _absorb_table(layers: Sequence[Layer], position: int) -> list[Layer] | None:
    table = layers[position]
    if not isinstance(table.bind, Lookup):
        return None
    source = table.inputs[0].buffer
    writers = _writers(layers, source)
    if _readers(layers, source) != [position] or table.output.buffer.space == "state":
        return None
    result = list(layers)
    for k in writers:
        bind = layers[k].bind
        if not (isinstance(bind, Conv | Depthwise) and isinstance(bind.weights, IntegerWeights)):
            return None
        fused = replace(bind, weights=bind.weights.followed_by(table.bind.table))
        result[k] = replace(layers[k], bind=fused, kind=f"{layers[k].kind.removesuffix('+table')}+table")
    return _without(result, position)
