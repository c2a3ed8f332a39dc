"""ONNX's GRU and LSTM, unrolled along their fixed axis.

The inputs' share of every step is one matrix product. The two directions of a bidirectional layer run side by side,
as one layer with twice the units whose second half sees the sequence backwards.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from scipy.linalg import block_diag

from edgekit.frontends.onnx.arithmetic import dense
from edgekit.frontends.onnx.movement import concatenated, picked
from edgekit.frontends.onnx.values import Builder, Computed, Node, Value, laid_out
from edgekit.graph.reader import MAX_OPERATORS

_OPERATORS_A_STEP = 10
_ACTIVATIONS = {"GRU": [b"sigmoid", b"tanh"], "LSTM": [b"sigmoid", b"tanh", b"tanh"]}
Step = Callable[[list[Any], list[Any]], list[Any]]
"""From the inputs' share of each group of gates and the states, the new states. The first is the output."""


class _Layer:
    """Within a gate, the units of the forward direction come before those of the backward one."""

    def __init__(self, node: Node, gates: int) -> None:
        self.node, self.gates = node, gates
        direction = node.attributes.get("direction", b"forward")
        self.backwards = {b"forward": [False], b"reverse": [True]}.get(direction, [False, True])
        self.x = laid_out(node.inputs[0])
        self.steps, self.batch = self.x.shape[:2]
        self.input_weights, self.state_weights = node.constant(1), node.constant(2)
        self.units = self.state_weights.shape[2]
        self.width = len(self.backwards) * self.units
        biases = node.constant(3, np.zeros((len(self.backwards), 2 * gates * self.units)))
        self.input_biases, self.state_biases = np.split(biases, 2, axis=1)
        self._check()

    def _check(self) -> None:
        node, usual = self.node, _ACTIVATIONS[self.node.op_type]
        activations = [name.lower() for name in node.attributes.get("activations", usual)]
        is_unusual = any(map(node.attributes.get, ("clip", "input_forget", "layout"))) or node.optional(7) is not None
        if (
            is_unusual
            or activations not in (usual, 2 * usual)
            or (node.constant(4, np.array(self.steps)) != self.steps).any()
        ):
            raise node.refuse("has clipping, peepholes, other activations or sequences of several lengths")
        if self.steps * _OPERATORS_A_STEP > MAX_OPERATORS:
            raise node.refuse(f"has {self.steps:,} steps, too many to unroll", "Export the model for one frame a call")

    def of_gate(self, array: np.ndarray, gate: int) -> np.ndarray:
        return array[:, gate * self.units : (gate + 1) * self.units]

    def matrix(self, array: np.ndarray, gates: Sequence[int]) -> np.ndarray:
        """These gates' weights for both directions, as [input][output]."""
        return np.concatenate([block_diag(*self.of_gate(array, gate)) for gate in gates]).T

    def bias(self, array: np.ndarray, gates: Sequence[int]) -> np.ndarray:
        return np.concatenate([self.of_gate(array, gate).ravel() for gate in gates])

    def from_inputs(self, gates: Sequence[int], biases: np.ndarray) -> Any:
        """These gates' share from the inputs, as [step][batch][unit]."""
        return dense(
            self._both_ways([self.x] * len(self.backwards)),
            self.matrix(self.input_weights, gates),
            self.bias(biases, gates),
        )

    def run(self, shares: Sequence[Any], step: Step, state_inputs: Sequence[int]) -> list[Value]:
        states, outputs = [self._initial(position) for position in state_inputs], []
        for t in range(self.steps):
            states = step([tf.reshape(picked(share, 0, [t]), (self.batch, -1)) for share in shares], states)
            outputs.append(states[0])
        sequence = tf.reshape(concatenated(outputs, 0), (self.steps, self.batch, self.width))
        halves = [picked(sequence, 2, range(start, start + self.units)) for start in range(0, self.width, self.units)]
        split = (self.batch, len(self.backwards), self.units)
        finals = [Computed(tf.reshape(state, split), (1, 0, 2)) for state in states]
        return [Computed(tf.reshape(self._both_ways(halves), (self.steps, *split)), (0, 2, 1, 3)), *finals]

    def part(self, x: Any, gate: int) -> Any:
        return picked(x, 1, range(gate * self.width, (gate + 1) * self.width))

    def _both_ways(self, sequences: Sequence[Any]) -> Any:
        orders = [range(self.steps)[:: -1 if backwards else 1] for backwards in self.backwards]
        return concatenated([picked(sequence, 0, order) for sequence, order in zip(sequences, orders, strict=True)], 2)

    def _initial(self, position: int) -> Any:
        given = self.node.optional(position)
        if given is None:
            return tf.zeros((self.batch, self.width))
        return tf.reshape(laid_out(given, (1, 0, 2)), (self.batch, self.width))


def _gru(node: Node) -> list[Value]:
    """ONNX orders the gates update, reset, new."""
    layer = _Layer(node, 3)
    resets_after = bool(node.attributes.get("linear_before_reset"))
    both_biases = layer.input_biases + layer.state_biases
    shares = layer.from_inputs([0, 1], both_biases), layer.from_inputs([2], layer.input_biases)
    gate_weights, new_weights = layer.matrix(layer.state_weights, [0, 1]), layer.matrix(layer.state_weights, [2])
    new_bias = layer.bias(layer.state_biases, [2])

    def step(inputs: list[Any], states: list[Any]) -> list[Any]:
        (state,) = states
        gates = tf.sigmoid(inputs[0] + dense(state, gate_weights))
        keep, reset = layer.part(gates, 0), layer.part(gates, 1)
        recalled = (
            reset * dense(state, new_weights, new_bias) if resets_after else dense(reset * state, new_weights, new_bias)
        )
        new = tf.tanh(inputs[1] + recalled)
        return [new + keep * (state - new)]

    return layer.run(shares, step, [5])


def _lstm(node: Node) -> list[Value]:
    """ONNX orders the gates input, output, forget, cell."""
    layer = _Layer(node, 4)
    both_biases = layer.input_biases + layer.state_biases
    shares = layer.from_inputs([0, 1, 2], both_biases), layer.from_inputs([3], both_biases)
    gate_weights, cell_weights = layer.matrix(layer.state_weights, [0, 1, 2]), layer.matrix(layer.state_weights, [3])

    def step(inputs: list[Any], states: list[Any]) -> list[Any]:
        hidden, cell = states
        gates = tf.sigmoid(inputs[0] + dense(hidden, gate_weights))
        cell = layer.part(gates, 2) * cell + layer.part(gates, 0) * tf.tanh(inputs[1] + dense(hidden, cell_weights))
        return [layer.part(gates, 1) * tf.tanh(cell), cell]

    return layer.run(shares, step, [5, 6])


BUILDERS: dict[str, Builder] = {"GRU": _gru, "LSTM": _lstm}
