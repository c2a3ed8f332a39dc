"""One step of training after another: gradients from every core, then one update of the weights."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from edgekit.importers import Tensors
from edgekit.models.family import Settings
from edgekit.models.fastenhancer.family import FastEnhancer
from edgekit.train.batches import Batch, Batches
from edgekit.train.loss import Loss
from edgekit.train.network import Array, Network, Tree, masked, synthesized, zero_states
from edgekit.train.start import is_matrix, matrix_shape

_WEIGHT_DECAY = 0.02
_VECTOR_RATE = 0.2
"""Biases, the position embedding and the band matrices learn at this share of the rate."""


class Learner:
    """The weights and the optimizer's state. Each of `shards` is mixed and differentiated on a thread of its own."""

    def __init__(self, family: FastEnhancer, settings: Settings, tensors: Tensors, shards: list[Batches]) -> None:
        self._family, self._settings, self._shards = family, settings, shards
        self._framing = family.pipeline(settings).framing
        self._loss = Loss(self._framing.sample_rate)
        self._shapes = {name: tensor.shape for name, tensor in tensors.items()}
        # Muon takes the matrices, and leaves whatever has one axis to Adam.
        self._optimizer = optax.chain(
            optax.clip_by_global_norm(1.0),
            optax.contrib.muon(1.0, weight_decay=_WEIGHT_DECAY, adam_learning_rate=_VECTOR_RATE, adam_b2=0.99),
        )
        weights = {
            name: jnp.reshape(tensor, matrix_shape(tensor.shape) if is_matrix(name) else -1)
            for name, tensor in tensors.items()
        }
        self.state: Any = (weights, self._optimizer.init(weights))
        self._carried = [zero_states(family.params, shard.streams) for shard in shards]
        self._threads = ThreadPoolExecutor(len(shards))
        self._gradients: dict[bool, Any] = {}
        self._update = jax.jit(self._updated)

    @property
    def tensors(self) -> dict[str, np.ndarray]:
        return {name: np.array(value).reshape(self._shapes[name]) for name, value in self.state[0].items()}

    def compile(self, int8: bool) -> None:
        """Make steps of this kind ready, which takes some seconds the first time."""
        if int8 not in self._gradients:
            gradients = jax.jit(jax.value_and_grad(partial(self._objective, int8), has_aux=True))
            self._gradients[int8] = gradients.lower(self.state[0], self._carried[0], self._shards[0].next()).compile()

    def step(self, rate: float, int8: bool) -> float:
        """Learn from the next segment of every stream, and give the loss."""
        losses, gradients = zip(*self._threads.map(partial(self._shard, int8), range(len(self._shards))), strict=True)
        self.state = self._update(self.state, gradients, rate)
        return float(np.mean(losses))

    def _shard(self, int8: bool, index: int) -> tuple[float, Tree]:
        batch = self._shards[index].next()
        (loss, self._carried[index]), gradients = self._gradients[int8](self.state[0], self._carried[index], batch)
        return float(loss), gradients

    def _objective(self, int8: bool, weights: Tree, states: Array, batch: Batch) -> tuple[Array, Array]:
        family, framing = self._family, self._framing
        tensors = {name: value.reshape(self._shapes[name]) for name, value in weights.items()}
        network = Network(family, self._settings, tensors, int8)
        mask, states = network.run(batch.features, jnp.where(batch.goes_on, states, 0))
        enhanced = synthesized(framing, masked(family.params, batch.spectra, mask))
        whole = slice(framing.delay, None)
        return self._loss(enhanced[:, whole], batch.clean[:, whole], batch.level[:, whole]), states

    def _updated(self, state: Any, gradients: tuple[Tree, ...], rate: float) -> Any:
        weights, moments = state
        # A gradient that overflowed would spoil the weights for good, so it counts as none.
        mean = jax.tree.map(lambda *parts: jnp.nan_to_num(sum(parts) / len(parts), posinf=0, neginf=0), *gradients)
        updates, moments = self._optimizer.update(mean, moments, weights)
        return jax.tree.map(lambda weight, update: weight + rate * update, weights, updates), moments
