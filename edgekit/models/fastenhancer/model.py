"""The spectrum-to-spectrum Keras model: features, the network, and the mask."""

import math

import keras
from keras import ops

from edgekit.audio.ends.levels import RelativeLevels
from edgekit.graph.states import state_in, state_out
from edgekit.models.fastenhancer.network import build_network, state_inputs
from edgekit.models.fastenhancer.params import MAGNITUDE_FLOOR, FastEnhancerParams
from edgekit.models.fastenhancer.pipeline import stft_of
from edgekit.models.layers import StreamingModel, Tensor, named

Step = tuple[Tensor, list[Tensor], list[Tensor]]
"""The enhanced bins, the state inputs, and the new states."""


def _power(x: Tensor) -> Tensor:
    return ops.sum(x * x, axis=-1, keepdims=True)


def compress(params: FastEnhancerParams, spectrum: Tensor) -> Tensor:
    """(..., bins, 2) with each magnitude raised to `input_compression`."""
    return spectrum * ops.power(ops.maximum(_power(spectrum), MAGNITUDE_FLOOR**2), (params.input_compression - 1) / 2)


def apply_mask(features: Tensor, mask: Tensor) -> Tensor:
    """The complex product of two (..., 2) tensors."""
    (a, b), (c, d) = ops.split(features, 2, axis=-1), ops.split(mask, 2, axis=-1)
    # Summed with the last axis whole: Keras would add two (..., 1) tensors as a bias, which LiteRT cannot convert.
    return features * c + ops.concatenate([-b, a], axis=-1) * d


def _with_spectrum(params: FastEnhancerParams, network: keras.Model, seen: Tensor, states: dict[str, Tensor]) -> Step:
    features = compress(params, seen)
    results = network({"features_in": features, **states})
    masked = apply_mask(features, results["mask_out"])
    enhanced = masked * ops.power(_power(masked), (1 / params.input_compression - 1) / 2)
    return enhanced, list(states.values()), [results[state_out(k)] for k in range(len(states))]


def _with_levels(params: FastEnhancerParams, network: keras.Model, seen: Tensor, states: dict[str, Tensor]) -> Step:
    """The background and the count of frames heard are two more states."""
    constants, count = RelativeLevels.of(stft_of(params).framing()), len(states)
    background = keras.Input((params.bins,), seen.shape[0], name=state_in(count))
    frames_heard = keras.Input((1,), seen.shape[0], name=state_in(count + 1))
    power = ops.sum(seen * seen, axis=-1)
    levels = ops.log(power + constants.power_floor) * (10 / math.log(10))
    # A steep ramp stands for a comparison, which keeps every tensor in float.
    is_heard = ops.clip((ops.sum(power, axis=1, keepdims=True) - constants.silent_power) * 1e20, 0, 1)
    counted = frames_heard + is_heard
    followed = constants.followed(ops, background, levels, ops.maximum(counted, 1))
    followed = background + is_heard * (followed - background)
    results = network({"features_in": constants.features(ops, levels, background, followed), **states})
    new_states = [results[state_out(k)] for k in range(count)]
    enhanced = seen * (results["mask_out"] * results["mask_out"])
    return enhanced, [*states.values(), background, frames_heard], [*new_states, followed, counted]


def build_model(params: FastEnhancerParams, batch_size: int | None, state_decay_s: float | None) -> keras.Model:
    """`[spec_in, *states]` to `[spec_out, *states]`, one STFT frame a call."""
    spectrum = keras.Input((params.bins + 1, 1, 2), batch_size, name="spec_in")
    seen = ops.reshape(spectrum[:, :-1], (-1, params.bins, 2))
    step = _with_levels if params.features == "levels" else _with_spectrum
    network = build_network(params, batch_size, state_decay_s)
    enhanced, states, new_states = step(params, network, seen, state_inputs(params, batch_size))
    outputs = {
        "spec_out": ops.pad(ops.expand_dims(enhanced, 2), [(0, 0), (0, 1), (0, 0), (0, 0)]),
        **{state_out(k): state for k, state in enumerate(new_states)},
    }
    return StreamingModel([spectrum, *states], list(named(outputs).values()), name="fastenhancer")
