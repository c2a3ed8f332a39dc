"""Removes the channels that no later layer uses. Training with weight decay can leave most of a layer dead."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgekit.compiler.ir.network import Network
from edgekit.compiler.ir.refusals import refusing_misfits
from edgekit.compiler.ir.views import round_up
from edgekit.compiler.operators import rule_of
from edgekit.compiler.operators.builder import Builder
from edgekit.compiler.operators.weighted import weights_of
from edgekit.graph.model import ABSENT, Graph, Operator
from edgekit.graph.tensor import Tensor

_PRODUCTS = ("CONV_2D", "FULLY_CONNECTED")
_KEEP_ORDER = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "QUANTIZE", "RELU", "RELU6", "LEAKY_RELU", "HARD_SWISH")
"""These leave each element where it is."""
_KEEP_CHANNELS = ("DEPTHWISE_CONV_2D", "AVERAGE_POOL_2D", "MAX_POOL_2D")
"""These compute each channel from the same channel of their input."""
_MULTIPLE = 8
"""The kernels are fastest on multiples of so many channels."""


def drop_dead_channels(network: Network) -> Network:
    return replace(network, graph=without_dead_channels(network.graph))


def without_dead_channels(graph: Graph) -> Graph:
    """A channel between two integer products is dead if the second has only zero weights for it.

    Going backwards lets the channels that one product loses free those of the product before it.
    """
    editor = _Editor(graph)
    for position in reversed(range(len(graph.operators))):
        if chain := editor.chain_to(position):
            with refusing_misfits(graph.operators[position]):
                editor.prune(chain)
    return replace(graph, tensors=tuple(editor.tensors), operators=tuple(editor.operators))


class _Editor:
    def __init__(self, graph: Graph) -> None:
        self.tensors, self.operators = list(graph.tensors), list(graph.operators)
        self._graph = graph
        self._uses = Counter([*(index for op in graph.operators for index in op.inputs), *graph.outputs.values()])
        self._makers = {op.outputs[0]: position for position, op in enumerate(graph.operators)}

    def chain_to(self, last: int) -> list[int]:
        """The positions of a product, of the operators that alone pass its channels on, and of the product `last`."""
        chain = [last]
        if not self._is_product(self.operators[last]):
            return []
        while self._uses[source := self.operators[chain[0]].inputs[0]] == 1 and source in self._makers:
            chain.insert(0, self._makers[source])
            op = self.operators[chain[0]]
            if self._is_product(op):
                return chain if self._has_whole_channels(chain) else []
            if op.name not in _KEEP_ORDER + _KEEP_CHANNELS:
                break
        return []

    def prune(self, chain: Sequence[int]) -> None:
        *earlier, last = chain
        channels, op = self._width(self.operators[chain[0]].outputs[0]), self.operators[last]
        weights, layout = self.tensors[op.inputs[1]], rule_of(op).weights
        assert weights.data is not None and layout
        # This gives zero weights to any output that no input can change.
        builder = Builder(replace(self._graph, tensors=tuple(self.tensors)))
        matrix = weights_of(builder, op, layout, weights.data.reshape(1, weights.shape[0], -1)).matrix
        is_used = matrix.reshape(-1, channels).any(axis=0)
        count = round_up(max(1, int(is_used.sum())), _MULTIPLE)
        if count >= channels:
            return
        kept = np.sort(np.argsort(~is_used, kind="stable")[:count])
        data = weights.data.reshape(*weights.shape[:-1], -1, channels)[..., kept].reshape(*weights.shape[:-1], -1)
        self._set_input(last, 1, replace(weights, shape=data.shape, data=data))
        for position in earlier:
            op = self.operators[position]
            output = self.tensors[op.outputs[0]]
            shape = (*output.shape[:-1], output.shape[-1] // channels * count)
            self.tensors[op.outputs[0]] = replace(output, shape=shape)
            if layout := rule_of(op).weights:
                for number, axis in ((1, layout.channel_axis), (2, 0)):
                    if op.inputs[number:] not in ((), (ABSENT,)):
                        self._set_input(position, number, _taken(self.tensors[op.inputs[number]], kept, axis))

    def _width(self, index: int) -> int:
        return (self.tensors[index].shape or (1,))[-1]

    def _is_product(self, op: Operator) -> bool:
        """Whether it is on integers, and each of its outputs reads every channel."""
        if op.name not in _PRODUCTS or self.tensors[op.inputs[0]].is_float:
            return False
        return self._width(op.inputs[1]) == self._width(op.inputs[0])

    def _has_whole_channels(self, chain: Sequence[int]) -> bool:
        """Whether the last axis is the channels all along the chain. Flattening may put several positions on it."""
        operators = [self.operators[position] for position in chain[:-1]]
        channels = self._width(operators[0].outputs[0])
        for op in operators:
            widths = {self._width(op.inputs[0]), self._width(op.outputs[0])}
            if self._width(op.outputs[0]) % channels or (op.name in _KEEP_CHANNELS and widths != {channels}):
                return False
            if layout := rule_of(op).weights:
                constants = [self.tensors[index] for index in op.inputs[1:] if index != ABSENT]
                shapes = [constants[0].shape[layout.channel_axis :][:1], *(bias.shape for bias in constants[1:])]
                if any(shape != (channels,) for shape in shapes) or len(constants[0].scales) not in (1, channels):
                    return False
        return True

    def _set_input(self, position: int, number: int, tensor: Tensor) -> None:
        """The tensor is a new one, since other operators may share the old."""
        inputs = list(self.operators[position].inputs)
        inputs[number] = len(self.tensors)
        self.tensors.append(tensor)
        self.operators[position] = replace(self.operators[position], inputs=tuple(inputs))


def _taken(constant: Tensor, kept: np.ndarray, axis: int) -> Tensor:
    """Some channels of weights or of a bias."""
    assert constant.data is not None
    data = constant.data.take(kept, axis)
    scales = tuple(constant.scales[k] for k in kept) if len(constant.scales) > 1 else constant.scales
    return replace(constant, shape=data.shape, data=data, scales=scales)
