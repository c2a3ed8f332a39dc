"""FastEnhancer's network in JAX, laid out for speed on a CPU.

It computes what models/fastenhancer/network.py does, from the same weights, and a test holds the two together.
Tensors are (channels, positions, streams) and time is scanned one frame after another.
A frame's tensors then stay in the processor's cache, and every convolution is one large matrix product.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from edgekit.audio.stft import Framing
from edgekit.models.family import Settings
from edgekit.models.fastenhancer.family import FastEnhancer
from edgekit.models.fastenhancer.params import FastEnhancerParams
from edgekit.models.fastenhancer.tensors import layer_weights
from edgekit.train.attention import attend

Array = Any
Tree = dict[str, Array]
Rounding = Callable[[Array], Array]

_STEPS_OF_RANGE = 150
"""Fewer than int8's 255, since one frame spans less than a tensor's range, and not every tensor is rounded here."""
_STATE_STEP = 1 / 128


def _round_to(x: Array, step: Array) -> Array:
    """Rounding that the gradient passes straight through."""
    return x + jax.lax.stop_gradient(jnp.round(x * (1 / step)) * step - x)


def _round_activations(x: Array) -> Array:
    return _round_to(x, (x.max() - x.min() + 1e-6) / _STEPS_OF_RANGE)


def _round_rows(matrix: Array) -> Array:
    return _round_to(matrix, (jnp.abs(matrix).max(axis=1, keepdims=True) + 1e-9) / 127)


def _sigmoid(x: Array) -> Array:
    return 0.5 + 0.5 * jnp.tanh(0.5 * x)


def zero_states(params: FastEnhancerParams, streams: int) -> Array:
    blocks = params.rnnformer
    return jnp.zeros((blocks.num_blocks, blocks.channels, blocks.freq, streams))


def masked(params: FastEnhancerParams, spectra: Array, mask: Array) -> Array:
    """FastEnhancer's back end, in a form that JAX can differentiate. Spectra are (streams, frames, bins)."""
    mask = mask.swapaxes(0, 1)
    if params.features == "levels":
        gain = mask[..., 0] ** 2
    else:
        expansion = (jnp.sum(mask**2, axis=-1) + 1e-8) ** ((1 / params.input_compression - 1) / 2)
        gain = jax.lax.complex(mask[..., 0] * expansion, mask[..., 1] * expansion)
    return spectra * jnp.pad(gain, [(0, 0), (0, 0), (0, 1)])


def synthesized(framing: Framing, spectra: Array) -> Array:
    """(streams, frames, bins) to (streams, samples). The first `framing.delay` samples lack the frames before them."""
    hop, frames = framing.hop, spectra.shape[1]
    window = framing.synthesis_window.astype(np.float32)
    windowed = jnp.fft.irfft(spectra, framing.n_fft)[..., framing.synthesis_part] * window
    hops = jnp.pad(windowed, [(0, 0), (0, 0), (0, -framing.delay % hop)]).reshape(len(spectra), frames, -1, hop)
    added = sum(jnp.pad(hops[:, : frames - k, k], [(0, 0), (k, 0), (0, 0)]) for k in range(hops.shape[2]))
    return (added * framing.gains.astype(np.float32)).reshape(len(spectra), -1)


class Network:
    """The network with one set of weights. With `int8`, weights, activations and states are rounded as int8 does."""

    def __init__(self, family: FastEnhancer, settings: Settings, tensors: Tree, int8: bool = False) -> None:
        self._params = params = family.params
        self._int8 = int8
        step_seconds = params.hop_size / params.sample_rate
        self._state_decay = math.exp(-step_seconds / settings.state_decay_s) if settings.state_decay_s else 1.0
        self._round: Rounding = _round_activations if int8 else lambda x: x
        self._weights = weights = layer_weights(params, tensors)
        # A Keras kernel is (1, taps, inputs, outputs). Here it is (outputs, taps * inputs).
        self._matrices = {
            path.removesuffix("/kernel"): kernel.reshape(-1, kernel.shape[-1]).T
            for path, kernel in weights.items()
            if path.endswith("/kernel")
        }
        if int8:
            self._matrices = {name: _round_rows(matrix) for name, matrix in self._matrices.items()}
        self._biases = {path.removesuffix("/bias"): bias for path, bias in weights.items() if path.endswith("/bias")}
        for k in range(params.rnnformer.num_blocks):
            self._join(f"block{k}_gates_x", [f"block{k}_{gate}_x" for gate in ("update", "reset", "new")])
            self._join(f"block{k}_gates_h", [f"block{k}_{gate}_h" for gate in ("update", "reset", "new")])
            self._join(f"block{k}_qkv", [f"block{k}_{part}" for part in ("query", "key", "value")])

    def _join(self, name: str, layers: list[str]) -> None:
        """Layers that read the same tensor become one product."""
        zeros = jnp.zeros(self._params.rnnformer.channels)
        self._matrices[name] = jnp.concatenate([self._matrices[layer] for layer in layers])
        if any(layer in self._biases for layer in layers):
            self._biases[name] = jnp.concatenate([self._biases.get(layer, zeros) for layer in layers])

    def run(self, features: Array, states: Array | None = None) -> tuple[Array, Array]:
        """Features (time, streams, bins, 2) to masks of that layout, and the states after the last frame."""
        params = self._params
        frames, streams = features.shape[:2]
        states = zero_states(params, streams) if states is None else states
        by_position = features.reshape(frames, streams, params.positions, -1).transpose(0, 3, 2, 1)
        last, masks = jax.lax.scan(jax.checkpoint(self._step, prevent_cse=False), list(states), by_position)
        return masks.transpose(0, 3, 2, 1).reshape(frames, streams, params.bins, -1), jnp.stack(last)

    def _step(self, states: list[Array], features: Array) -> tuple[list[Array], Array]:
        bands, skips = self._encode(self._round(features))
        new_states = []
        for k, state in enumerate(states):
            new_states.append(self._gru(k, bands, state * self._state_decay))
            bands = self._mix(k, bands, new_states[-1])
        return new_states, self._decode(bands, skips)

    def _product(self, layer: str, x: Array) -> Array:
        y = (self._matrices[layer] @ x.reshape(len(x), -1)).reshape(-1, *x.shape[1:])
        return self._round(y + self._biases[layer][:, None, None] if layer in self._biases else y)

    def _conv(self, layer: str, x: Array) -> Array:
        """A convolution along positions, zero-padded equally at both ends."""
        margin = self._matrices[layer].shape[1] // len(x) // 2
        padded = jnp.pad(x, [(0, 0), (margin, margin), (0, 0)])
        return self._product(layer, jnp.concatenate([padded[:, i : i + x.shape[1]] for i in range(2 * margin + 1)]))

    def _along_positions(self, layer: str, x: Array) -> Array:
        return self._product(layer, x.transpose(1, 0, 2)).transpose(1, 0, 2)

    def _activate(self, x: Array) -> Array:
        return x * _sigmoid(x) if self._params.activation == "silu" else jax.nn.relu(x)

    def _encode(self, features: Array) -> tuple[Array, list[Array]]:
        params = self._params
        # The first layer's stride is folded into the channels, so its window is put together from phases of it.
        phases = features.reshape(params.stride, -1, *features.shape[1:])
        margin = (params.kernel_size[0] - params.stride) // 2
        spare = -(-margin // params.stride)
        padded = jnp.pad(phases, [(0, 0), (0, 0), (spare, spare), (0, 0)])
        taps = [divmod(tap - margin + spare * params.stride, params.stride) for tap in range(params.kernel_size[0])]
        window = jnp.concatenate([padded[phase, :, shift : shift + params.positions] for shift, phase in taps])
        x = self._activate(self._product("encoder0", window))
        skips = [x]
        for i in range(1, len(params.kernel_size)):
            y = self._activate(self._conv(f"encoder{i}", x))
            x = x + y if params.resnet else y
            skips.append(x)
        return self._product("narrow", self._along_positions("bands_down", x)), skips

    def _gru(self, k: int, x: Array, state: Array) -> Array:
        update_x, reset_x, new_x = jnp.split(self._product(f"block{k}_gates_x", x), 3)
        update_h, reset_h, new_h = jnp.split(self._product(f"block{k}_gates_h", state), 3)
        new = jnp.tanh(new_x + _sigmoid(reset_x + reset_h) * new_h)
        state = state + _sigmoid(update_x + update_h) * (new - state)
        return _round_to(state, _STATE_STEP) if self._int8 else state

    def _mix(self, k: int, x: Array, state: Array) -> Array:
        blocks = self._params.rnnformer
        after = self._activate if blocks.post_act else lambda y: y
        x = x + after(self._product(f"block{k}_gru_out", state))
        if blocks.positional_embedding and k == 0:
            x = x + self._weights["position/offset"].T[:, :, None]
        query, key, value = self._product(f"block{k}_qkv", x).reshape(3, blocks.num_heads, -1, *x.shape[1:])
        attended = attend(query, key, value).reshape(x.shape)
        return self._round(x + after(self._product(f"block{k}_attention_out", attended)))

    def _decode(self, bands: Array, skips: list[Array]) -> Array:
        params = self._params
        x = self._along_positions("bands_up", self._product("widen", bands))
        if params.resnet:
            x = x + self._weights["widen_bias/offset"][:, None, None] + skips[-1]
        for i, skip in enumerate(reversed(skips)):
            merged = self._activate(self._product(f"merge{i}", jnp.concatenate([x, skip])))
            if i < len(skips) - 1:
                y = self._activate(self._conv(f"decoder{i}", merged))
                x = x + y if params.resnet else y
        mask = self._conv("mask", merged)
        return {"sigmoid": _sigmoid, "tanh": jnp.tanh, None: lambda y: y}[params.mask](mask)
