"""The FastEnhancer network, features in and mask out: the part that is quantized."""

import keras
from keras import ops

from edgekit.graph.states import state_in, state_out
from edgekit.models.fastenhancer.params import FastEnhancerParams
from edgekit.models.fastenhancer.tensors import mask_taps
from edgekit.models.layers import GruStep, Offset, Tensor, conv, decayed, named


def _activate(params: FastEnhancerParams, x: Tensor) -> Tensor:
    return x * ops.sigmoid(x) if params.activation == "silu" else ops.relu(x)


def _along_frequency(layer: keras.layers.Layer, x: Tensor) -> Tensor:
    return ops.transpose(layer(ops.transpose(x, (0, 1, 3, 2))), (0, 1, 3, 2))


class Encoder:
    """Features (batch, bins, 2) to bands (batch, 1, freq, channels), and the skips."""

    def __init__(self, params: FastEnhancerParams) -> None:
        self.params = params
        first, *others = params.kernel_size
        self.first = keras.layers.Conv2D(params.channels, (1, first), (1, params.stride), name="encoder0")
        self.convs = [conv(f"encoder{i}", params.channels, taps) for i, taps in enumerate(others, 1)]
        self.down = conv("bands_down", params.rnnformer.freq, bias=False)
        self.narrow = conv("narrow", params.rnnformer.channels)

    def __call__(self, features: Tensor) -> tuple[Tensor, list[Tensor]]:
        # Padded apart, since CMSIS-NN reads past its input when it pads a strided convolution itself.
        margin = (self.params.kernel_size[0] - self.params.stride) // 2
        x = ops.pad(ops.reshape(features, (-1, 1, self.params.bins, 2)), [(0, 0), (0, 0), (margin, margin), (0, 0)])
        x = _activate(self.params, self.first(x))
        skips = [x]
        for layer in self.convs:
            y = _activate(self.params, layer(x))
            x = x + y if self.params.resnet else y
            skips.append(x)
        return self.narrow(_along_frequency(self.down, x)), skips


class Block:
    """One RNNFormer block. `gru` is its only step along time; `mix` does the rest, given the new state."""

    def __init__(self, params: FastEnhancerParams, k: int) -> None:
        self.params = params
        rf = params.rnnformer
        self.gru = GruStep(f"block{k}", rf.channels)
        self.gru_out = conv(f"block{k}_gru_out", rf.channels)
        self.position = Offset(2, name="position") if rf.positional_embedding and k == 0 else None
        self.qkv = [conv(f"block{k}_{name}", rf.channels, bias=rf.attn_bias) for name in ("query", "key", "value")]
        self.attention_out = conv(f"block{k}_attention_out", rf.channels)

    def mix(self, x: Tensor, state: Tensor) -> Tensor:
        x = x + self._post(self.gru_out(state))
        if self.position:
            x = self.position(x)
        return x + self._post(self.attention_out(self._attend(x)))

    def _post(self, x: Tensor) -> Tensor:
        return _activate(self.params, x) if self.params.rnnformer.post_act else x

    def _attend(self, x: Tensor) -> Tensor:
        rf = self.params.rnnformer
        by_head = (-1, rf.freq, rf.num_heads, rf.channels // rf.num_heads)
        query, key, value = (ops.transpose(ops.reshape(layer(x), by_head), (0, 2, 1, 3)) for layer in self.qkv)
        attention = ops.softmax(ops.matmul(query, ops.transpose(key, (0, 1, 3, 2))))
        return ops.reshape(ops.transpose(ops.matmul(attention, value), (0, 2, 1, 3)), (-1, 1, rf.freq, rf.channels))


class Decoder:
    """Bands and the skips to the mask (batch, bins, mask channels)."""

    def __init__(self, params: FastEnhancerParams) -> None:
        self.params = params
        self.widen = conv("widen", params.channels, bias=False)
        self.up = conv("bands_up", params.positions, bias=False)
        self.widen_bias = Offset(1, name="widen_bias")
        self.merges = [conv(f"merge{i}", params.channels) for i in range(len(params.kernel_size))]
        self.convs = [conv(f"decoder{i}", params.channels, taps) for i, taps in enumerate(params.kernel_size[:0:-1])]
        self.mask = conv("mask", params.mask_channels * params.stride, mask_taps(params))

    def __call__(self, bands: Tensor, skips: list[Tensor]) -> Tensor:
        params = self.params
        x = _along_frequency(self.up, self.widen(bands))
        if params.resnet:
            x = self.widen_bias(x) + skips[-1]
        for i, layer in enumerate(self.convs):
            y = _activate(params, layer(self._merge(i, x, skips)))
            x = x + y if params.resnet else y
        mask = self.mask(self._merge(len(self.convs), x, skips))
        mask = getattr(ops, params.mask)(mask) if params.mask else mask
        return ops.reshape(mask, (-1, params.bins, params.mask_channels))

    def _merge(self, i: int, x: Tensor, skips: list[Tensor]) -> Tensor:
        return _activate(self.params, self.merges[i](ops.concatenate([x, skips[-1 - i]], axis=-1)))


def state_inputs(params: FastEnhancerParams, batch_size: int | None) -> dict[str, Tensor]:
    rf = params.rnnformer
    return {
        state_in(k): keras.Input((rf.freq, rf.channels), batch_size, name=state_in(k)) for k in range(rf.num_blocks)
    }


def build_network(
    params: FastEnhancerParams, batch_size: int | None = 1, state_decay_s: float | None = None
) -> keras.Model:
    """`features_in` and the states to `mask_out` and the new states, as dicts."""
    rf = params.rnnformer
    features = keras.Input((params.bins, 2), batch_size, name="features_in")
    states = state_inputs(params, batch_size)
    outputs = {}
    x, skips = Encoder(params)(features)
    for k, carried in enumerate(states.values()):
        state = ops.reshape(carried, (-1, 1, rf.freq, rf.channels))
        block = Block(params, k)
        state = block.gru(x, decayed(state, params.hop_size / params.sample_rate, state_decay_s))
        x = block.mix(x, state)
        outputs[state_out(k)] = ops.reshape(state, (-1, rf.freq, rf.channels))
    outputs["mask_out"] = Decoder(params)(x, skips)
    return keras.Model({"features_in": features, **states}, named(outputs), name="network")
