"""Turns a model over sequences into one that takes a frame a call.

Recurrent layers and padding at the start of time get explicit states.
Any other layer is tried on random numbers, to see whether it gives the same when it gets one frame at a time.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from edgekit.errors import InputError
from edgekit.frontends.keras.rebuild import Rebuilder, Value, refuse_layer

_TRIAL_FRAMES = 6
_REPLACE = "Use a causal layer in its place"
_WHOLE_WINDOWS = "Or export it on whole windows: leave out --stream, and fix the time axis with --shape"


@dataclass(frozen=True)
class Timed:
    """A tensor whose axis 1 is time. It holds the current frame, after `history` earlier ones.

    Any other tensor stands for what the model gives at the end of the sequence so far.
    """

    tensor: Value
    history: int = 0


class Streamer(Rebuilder):
    def __init__(self, model_inputs: int, length: int | None) -> None:
        super().__init__(model_inputs)
        self._length = length or _TRIAL_FRAMES
        self._rng = np.random.default_rng(0)

    def call(self, layer: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        values = keras.tree.flatten([args, kwargs])
        timed = [value for value in values if isinstance(value, Timed)]
        if not timed:
            return super().call(layer, args, kwargs)
        x = timed[0]
        if isinstance(layer, layers.Bidirectional) or getattr(layer, "go_backwards", False):
            raise _looks_ahead(layer, "runs backwards in time, so it looks ahead")
        if isinstance(layer, layers.RNN):
            return self._recurrent(layer, x, args, kwargs)
        if any(isinstance(value, keras.KerasTensor) for value in values):
            raise _looks_ahead(layer, "joins each frame with a result for the whole sequence, so it looks ahead")
        if _time_stride(layer) > 1:
            cause = "has a stride in time, so it does not give one frame for each that it gets"
            raise refuse_layer(layer, cause, f"Use a stride of 1. {_WHOLE_WINDOWS}")
        if isinstance(layer, layers.Conv1D) and layer.padding == "causal":
            return self._causal_convolution(layer, x)
        if isinstance(layer, layers.Masking | layers.TimeDistributed):
            return Timed(self.apply(layer, [x.tensor], {}), x.history)
        if isinstance(layer, layers.Reshape) and self._keeps_time(layer, x):
            return Timed(ops.reshape(x.tensor, (1, 1 + x.history, *layer.target_shape[1:])), x.history)
        return self._by_trial(layer, args, kwargs, x)

    def with_history(self, frame: Value, frames: int) -> Value:
        """The frame after so many earlier ones, which a state keeps. They start as zeros."""
        old = self.new_state((1, frames, *frame.shape[2:]))
        window = ops.concatenate([old, frame], axis=1)
        self.states.append((old, window[:, 1:]))
        return window

    def _recurrent(self, layer: layers.RNN, x: Timed, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if x.history:
            raise refuse_layer(layer, "comes straight after padding in time", "Pad only before convolutions")
        output, *states = keras.tree.flatten(self.recurrent(layer, *_tensors((args, kwargs))))
        return [Timed(output) if layer.return_sequences else output, *states]

    def _causal_convolution(self, layer: layers.Conv1D, x: Timed) -> Timed:
        if x.history or layer.data_format != "channels_last":
            raise refuse_layer(layer, "is padded twice, or has its channels first", "Use only padding='causal'")
        taps, dilation = layer.kernel_size[0], layer.dilation_rate[0]
        if taps == 1:
            return Timed(layer(x.tensor))
        window = self.with_history(x.tensor, (taps - 1) * dilation)
        config = layer.get_config() | {"padding": "valid", "dilation_rate": 1, "activation": layer.activation}
        unpadded = self._renamed(type(layer).from_config(config | {"dtype": "float32"}))
        y = unpadded(window[:, ::dilation] if dilation > 1 else window)
        unpadded.set_weights(layer.get_weights())
        return Timed(y)

    def _keeps_time(self, layer: layers.Reshape, x: Timed) -> bool:
        steps, *rest = layer.target_shape
        return steps == self._length + x.history or (steps == -1 and np.prod(rest) == np.prod(x.tensor.shape[2:]))

    def _by_trial(self, layer: Any, args: Sequence[Any], kwargs: dict[str, Any], x: Timed) -> Any:
        trial = _Trial(layer, (args, kwargs), self._length, self._rng)
        histories = [result.shape[1] - self._length if result.ndim > 1 else -1 for result in trial.whole]
        if all(history >= 0 for history in histories) and trial.slides(histories):
            results = keras.tree.flatten(self.apply(layer, *_tensors((args, kwargs))))
            return [Timed(result, history) for result, history in zip(results, histories, strict=True)]
        if len(histories) == 1 and histories[0] > 0 and not x.history and trial.pads_the_start(histories[0]):
            is_all_it_does = isinstance(layer, layers.ZeroPadding1D)
            frame = x.tensor if is_all_it_does else self.apply(layer, *_tensors((args, kwargs)))[:, -1:]
            return Timed(self.with_history(frame, histories[0]), histories[0])
        if trial.uses_only_the_last_frame():
            return self.apply(layer, *_tensors((args, kwargs)))
        if hasattr(layer, "padding"):
            remedy = f"Use padding='causal', or pad only the start of time with a ZeroPadding layer. {_WHOLE_WINDOWS}"
            raise refuse_layer(layer, "looks ahead in time", remedy)
        raise _looks_ahead(layer, "looks ahead, or depends on other frames than the current one")


class _Trial:
    """One layer on a random sequence, whole and in parts."""

    def __init__(self, layer: Any, arguments: Any, length: int, rng: np.random.Generator) -> None:
        self._layer, self._arguments, self._length = layer, arguments, length
        timed = [value for value in keras.tree.flatten(arguments) if isinstance(value, Timed)]
        # Positive numbers pass through a ReLU, a root and a logarithm.
        self._sequences = {
            id(x): rng.uniform(0.1, 1.1, (1, length + x.history, *x.tensor.shape[2:])).astype(x.tensor.dtype)
            for x in timed
        }
        self.whole = self._run(0, length) or [np.zeros(())]

    def slides(self, histories: Sequence[int]) -> bool:
        """Whether each frame alone gives its part of the whole result."""
        for t in {0, self._length // 2, self._length - 1}:
            parts = [result[:, t : t + 1 + history] for result, history in zip(self.whole, histories, strict=True)]
            if not _same(self._run(t, 1), parts):
                return False
        return True

    def pads_the_start(self, frames: int) -> bool:
        (whole,), last = self.whole, self._run(self._length - 1, 1)
        return not whole[:, :frames].any() and len(last) == 1 and _same([last[0][:, frames:]], [whole[:, -1:]])

    def uses_only_the_last_frame(self) -> bool:
        return _same(self._run(self._length - 1, 1), self.whole)

    def _run(self, start: int, frames: int) -> list[np.ndarray]:
        """Gives nothing if the layer cannot take so many frames."""

        def part(value: Any) -> Any:
            if not isinstance(value, Timed):
                return value
            return ops.convert_to_tensor(self._sequences[id(value)][:, start : start + frames + value.history])

        args, kwargs = keras.tree.map_structure(part, self._arguments)
        try:
            return [np.asarray(result) for result in keras.tree.flatten(self._layer(*args, **kwargs))]
        except Exception:  # Keras and TensorFlow raise many unrelated types.
            return []


def _same(found: Sequence[np.ndarray], expected: Sequence[np.ndarray]) -> bool:
    return len(found) == len(expected) and all(
        a.shape == b.shape
        and np.allclose(a, b, rtol=1e-4, atol=1e-5 * max(1, np.abs(np.nan_to_num(b)).max()), equal_nan=True)
        for a, b in zip(found, expected, strict=True)
    )


def _tensors(structure: Any) -> Any:
    return keras.tree.map_structure(lambda value: value.tensor if isinstance(value, Timed) else value, structure)


def _time_stride(layer: Any) -> int:
    strides = getattr(layer, "strides", None)
    return keras.tree.flatten(strides)[0] if strides else 1


def _looks_ahead(layer: Any, cause: str) -> InputError:
    return refuse_layer(layer, cause, f"{_REPLACE}. {_WHOLE_WINDOWS}")
