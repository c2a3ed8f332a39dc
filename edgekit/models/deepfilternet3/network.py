"""The DeepFilterNet3 network for one frame, with everything that it remembers as state pairs."""

import keras
from keras import ops

from edgekit.graph.states import state_in, state_out
from edgekit.models.deepfilternet3.params import DeepFilterNet3Params
from edgekit.models.deepfilternet3.tensors import CHANNELS, GROUPS, PATHWAY_FRAMES, UNITS
from edgekit.models.layers import GruStep, StreamingModel, Tensor, conv, decayed, named


def _depthwise(name: str, x: Tensor, taps: int, padding: str = "same", stride: int = 1, bias: bool = False) -> Tensor:
    return keras.layers.DepthwiseConv2D((1, taps), stride, padding, use_bias=bias, name=name)(x)


def _separable(name: str, x: Tensor, stride: int = 1) -> Tensor:
    if stride == 1:
        x = _depthwise(f"{name}_depthwise", x, 3)
    else:
        # Upstream pads in front, where "same" would pad behind.
        x = _depthwise(f"{name}_depthwise", ops.pad(x, [(0, 0), (0, 0), (1, 0), (0, 0)]), 3, "valid", stride)
    return ops.relu(conv(name, CHANNELS)(x))


def _doubled(name: str, x: Tensor) -> Tensor:
    phases = ops.concatenate([_depthwise(f"{name}_even", x, 1), _depthwise(f"{name}_odd", x, 2)], axis=-1)
    return ops.relu(conv(name, CHANNELS)(ops.reshape(phases, (-1, 1, 2 * x.shape[2], CHANNELS))))


def _grouped_linear(name: str, x: Tensor, outputs: int) -> Tensor:
    """As a depthwise convolution over each group's inputs: CMSIS-NN's 16-bit convolution has no groups."""
    groups = GROUPS[name]
    inputs = x.shape[2] * x.shape[3] // groups
    by_group = ops.transpose(ops.reshape(x, (-1, 1, groups, inputs)), (0, 1, 3, 2))
    layer = keras.layers.DepthwiseConv2D((1, inputs), depth_multiplier=outputs // groups, use_bias=False, name=name)
    return layer(by_group)


class _Graph:
    """The network under construction. It numbers the states in the order in which the layers ask for them."""

    def __init__(self, params: DeepFilterNet3Params, batch_size: int | None, state_decay_s: float | None) -> None:
        self.params, self.batch_size, self.state_decay_s = params, batch_size, state_decay_s
        self.inputs: dict[str, Tensor] = {}
        self.states: dict[str, Tensor] = {}

    def input(self, name: str, positions: int, channels: int) -> Tensor:
        self.inputs[name] = keras.Input((positions, channels), self.batch_size, name=name)
        return ops.reshape(self.inputs[name], (-1, 1, positions, channels))

    def recall(self, positions: int, channels: int) -> Tensor:
        return self.input(state_in(len(self.states)), positions, channels)

    def keep(self, state: Tensor) -> None:
        self.states[state_out(len(self.states))] = ops.reshape(state, (-1, *state.shape[2:]))

    def with_two_past_frames(self, x: Tensor) -> Tensor:
        positions, channels = x.shape[2:]
        frames = ops.concatenate([self.recall(positions, 2 * channels), x], axis=-1)
        self.keep(frames[..., channels:])
        return frames

    def gru(self, name: str, x: Tensor) -> Tensor:
        state = decayed(self.recall(1, UNITS), self.params.hop_size / self.params.sr, self.state_decay_s)
        state = GruStep(name, UNITS)(x, state)
        self.keep(state)
        return state

    def encoder(self) -> tuple[Tensor, list[Tensor], Tensor]:
        """The embedding, the ERB path's skips, and the spectrum path's first layer."""
        erb, spec = (
            self.input("erb_features_in", self.params.nb_erb, 1),
            self.input("features_in", self.params.nb_df, 2),
        )
        skips = [ops.relu(conv("erb0", CHANNELS, 3)(self.with_two_past_frames(erb)))]
        for i, stride in enumerate((2, 2, 1), 1):
            skips.append(_separable(f"erb{i}", skips[-1], stride))
        c0 = ops.relu(conv("spec0", CHANNELS, 3)(self.with_two_past_frames(spec)))
        size = CHANNELS * skips[-1].shape[2]
        x = ops.relu(_grouped_linear("spec_embed", _separable("spec1", c0, 2), size))
        x = x + ops.reshape(skips[-1], (-1, 1, 1, size))
        x = self.gru("encoder_gru", ops.relu(_grouped_linear("encoder_in", x, UNITS)))
        return ops.relu(_grouped_linear("encoder_out", x, size)), skips, c0

    def gains(self, embedding: Tensor, skips: list[Tensor]) -> Tensor:
        def with_skip(i: int, x: Tensor) -> Tensor:
            return x + ops.relu(_depthwise(f"skip{i}", skips[i], 1, bias=True))

        x = self.gru("erb_gru1", self.gru("erb_gru0", ops.relu(_grouped_linear("erb_in", embedding, UNITS))))
        x = ops.reshape(ops.relu(_grouped_linear("erb_out", x, embedding.shape[-1])), (-1, *skips[3].shape[1:]))
        x = _separable("up3", with_skip(3, x))
        x = _doubled("up1", with_skip(1, _doubled("up2", with_skip(2, x))))
        return ops.reshape(ops.sigmoid(conv("gains", 1, 3)(with_skip(0, x))), (-1, self.params.nb_erb))

    def coefficients(self, embedding: Tensor, c0: Tensor) -> Tensor:
        bins, order = self.params.nb_df, self.params.df_order
        x = self.gru("df_gru1", self.gru("df_gru0", ops.relu(_grouped_linear("df_in", embedding, UNITS))))
        x = x + _grouped_linear("df_skip", embedding, UNITS)
        x = ops.reshape(ops.tanh(_grouped_linear("df_out", x, bins * order * 2)), (-1, 1, bins, 2 * order))
        groups = [self.pathway(group, half) for group, half in enumerate(ops.split(c0, 2, axis=-1))]
        pathway = ops.relu(conv("pathway", 2 * order)(ops.concatenate(groups, axis=-1)))
        return ops.reshape(x + pathway, (-1, bins, 2 * order))

    def pathway(self, group: int, x: Tensor) -> Tensor:
        """A convolution along time whose state is its partial sums, which are far fewer than its past inputs."""
        width = self.params.df_order
        carried = ops.pad(self.recall(x.shape[2], (PATHWAY_FRAMES - 1) * width), [(0, 0), (0, 0), (0, 0), (0, width)])
        sums = conv(f"pathway{group}", PATHWAY_FRAMES * width, bias=False)(x) + carried
        self.keep(sums[..., width:])
        return sums[..., :width]


def build_network(params: DeepFilterNet3Params, batch_size: int | None, state_decay_s: float | None) -> keras.Model:
    """`[erb_features_in, features_in, *states]` to `[gains_out, coefficients_out, *states]`."""
    graph = _Graph(params, batch_size, state_decay_s)
    embedding, skips, c0 = graph.encoder()
    signals = {"gains_out": graph.gains(embedding, skips), "coefficients_out": graph.coefficients(embedding, c0)}
    outputs = named(signals | graph.states)
    return StreamingModel(list(graph.inputs.values()), list(outputs.values()), name="deepfilternet3")
