"""The static memory plan: an offset in the arena for every buffer, such that none is overwritten while it is needed."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np

from edgekit.compiler.ir.layers import Layer
from edgekit.compiler.ir.network import MemoryPlan, Network
from edgekit.compiler.ir.views import Buffer, round_up
from edgekit.compiler.passes.placement import Block, place


def lifetimes(layers: Sequence[Layer], inputs: Collection[Buffer] = ()) -> dict[Buffer, Block]:
    """When each buffer of the arena is needed. An input is there before layer 0, and an output stays to the end."""
    return {buffer: Block(round_up(buffer.nbytes), *span) for buffer, span in _spans(layers, inputs).items()}


def _spans(layers: Sequence[Layer], inputs: Collection[Buffer]) -> dict[Buffer, list[int]]:
    spans = {buffer: [-1, -1] for buffer in inputs}
    for position, layer in enumerate(layers):
        for view in layer.inputs:
            span = spans.setdefault(view.buffer, [-1, position])
            span[1] = max(span[1], position)
        output = layer.output.buffer
        spans.setdefault(output, [position, position])[1] = position if output.port is None else len(layers)
    return {buffer: span for buffer, span in spans.items() if buffer.space == "arena"}


def peak_bytes(layers: Sequence[Layer]) -> int:
    """The most bytes that are in use at any layer, if nothing overlapped."""
    changes = [0] * (len(layers) + 3)
    for buffer, (first, last) in _spans(layers, ()).items():
        size = round_up(buffer.nbytes)
        changes[first + 1] += size
        changes[last + 2] -= size
    return max(accumulate(changes))


def plan_memory(network: Network) -> Network:
    """Gives every buffer and every layer's scratch its offset. The states lie one after another in their own block."""
    layers = network.layers or ()
    needed = lifetimes(layers, network.inputs.values())
    numbers = {buffer: k for k, buffer in enumerate(needed)}
    blocks, overlaps = list(needed.values()), {}
    for position, layer in enumerate(layers):
        assert layer.call
        blocks.append(Block(round_up(layer.call.scratch), position, position))
        output = layer.output.buffer
        if layer.call.in_order and output in needed and needed[output].first == position:
            for source in dict.fromkeys(view.buffer for view in layer.inputs):
                if source in needed and needed[source].last == position:
                    overlaps[numbers[source], numbers[output]] = _latest_start(layer, source)
    offsets = place(blocks, overlaps)
    states = list(network.states.values())
    *state_offsets, state_bytes = accumulate((round_up(buffer.nbytes) for buffer in states), initial=0)
    plan = MemoryPlan(
        offsets=dict(zip(needed, offsets, strict=False)) | dict(zip(states, state_offsets, strict=True)),
        scratch_offsets=offsets[len(needed) :],
        arena_bytes=max((offset + block.size for offset, block in zip(offsets, blocks, strict=True)), default=0),
        state_bytes=state_bytes,
    )
    return replace(network, plan=plan)


def _latest_start(layer: Layer, source: Buffer) -> int:
    """How many bytes after this input the output may start, so that no write hits what is still to be read.

    A negative number means that the output must start at least so far before the input.
    """
    assert layer.call
    output = layer.output
    count = output.index.size // (output.shape[-1] if layer.call.in_order == "rows" else 1)
    reads = np.min([v.index.reshape(count, -1).min(axis=1) for v in layer.inputs if v.buffer is source], axis=0)
    unread = np.minimum.accumulate(reads[::-1])[::-1] * source.dtype.itemsize
    written = (output.index.reshape(count, -1).max(axis=1) + 1) * output.itemsize
    return int((unread[1:] - written[:-1]).min(initial=source.nbytes))
