"""Builds a Keras model again at batch 1, one layer at a time, with every state as an explicit input and output."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import keras
from keras import layers, ops

from edgekit.errors import InputError
from edgekit.frontends.keras.convert import placeholder
from edgekit.frontends.source import MAX_DEPTH
from edgekit.graph.reader import MAX_OPERATORS

Value = Any
_OPERATORS_A_STEP = 10


def refuse_layer(layer: Any, cause: str, remedy: str) -> InputError:
    return InputError(f"Layer {layer.name!r} ({type(layer).__name__}) {cause}. {remedy}.")


@contextmanager
def _naming_failures(layer: Any) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Keras and TensorFlow raise many unrelated types.
        cause = f"cannot be built for one call at batch 1 ({' '.join(str(error).split())[:200]})"
        raise refuse_layer(layer, cause, "Write it so that it works for any batch size") from error


def functional(model: keras.Model) -> keras.Model | None:
    """The model as a graph of layers, or None for one that is only a Python class."""
    if isinstance(model, keras.Sequential) and model.built:
        return keras.Model(model.inputs, model.outputs, name=model.name)
    return model if getattr(model, "inputs", None) else None


class CenteredNormalization(keras.Layer):
    """Layer normalization that subtracts the mean before it scales.

    Keras scales the input and the mean apart and then subtracts, which loses much more in integers.
    """

    def __init__(self, original: layers.LayerNormalization) -> None:
        super().__init__(name=original.name)
        self.original = original

    def call(self, x: Value) -> Value:
        original = self.original
        axes = [axis % len(x.shape) for axis in keras.tree.flatten(original.axis)]
        centered = x - ops.mean(x, axes, keepdims=True)
        y = centered * ops.rsqrt(ops.mean(centered * centered, axes, keepdims=True) + original.epsilon)
        shape = [size if axis in axes else 1 for axis, size in enumerate(x.shape)]
        if original.gamma is not None:
            y = y * ops.reshape(original.gamma, shape)
        return y if original.beta is None else y + ops.reshape(original.beta, shape)


class Scoped(keras.Layer):
    """Runs a function under the name of one of the user's layers, so that messages and profiles show that name."""

    def __init__(self, name: str, function: Any, owner: keras.Layer) -> None:
        super().__init__(name=name)
        self._function, self.owner = function, owner

    def call(self, *arguments: Value) -> Value:
        return self._function(*arguments)


class Rebuilder:
    """For a model that gets all of its input in each call. `Streamer` extends it to one that gets a frame."""

    def __init__(self, model_inputs: int) -> None:
        self.states: list[tuple[Value, Value]] = []
        """The old and the new value of each state that was made explicit."""
        self.notes: list[str] = []
        self._placeholders = model_inputs
        self._names: dict[str, int] = {}

    def run(self, model: keras.Model, inputs: Sequence[Value], depth: int = 0) -> list[Value]:
        """What takes the place of each of the model's outputs, given what takes that of each input."""
        if depth > MAX_DEPTH:
            raise refuse_layer(model, f"lies inside more than {MAX_DEPTH} other models", "Use a flatter model")
        stand_ins = [keras.Input(batch_shape=tensor.shape, dtype=tensor.dtype) for tensor in model.inputs]
        # Both tensors of a pair are kept, so that no id is used again.
        replacements = {id(old): (old, new) for old, new in zip(stand_ins, inputs, strict=True)}

        def replaced(value: Any) -> Any:
            return replacements[id(value)][1] if isinstance(value, keras.KerasTensor) else value

        def visit(layer: Any, *args: Any, **kwargs: Any) -> Any:
            kwargs = {key: value for key, value in kwargs.items() if key != "training"}
            result = layer(*args, **kwargs)
            known = [x for x in keras.tree.flatten([args, kwargs]) if isinstance(x, keras.KerasTensor)]
            # Masks are the tensors that only Keras's own calls make. They mark padding, which a device never sees.
            kwargs = {key: value for key, value in kwargs.items() if not key.endswith("mask")}
            if all(id(x) in replacements for x in known) or isinstance(layer, keras.Layer):
                new_args, new_kwargs = keras.tree.map_structure(replaced, (args, kwargs))
                inner = functional(layer) if isinstance(layer, keras.Model) else None
                if inner:
                    new = self.run(inner, keras.tree.flatten(new_args), depth + 1)
                else:
                    with _naming_failures(layer):
                        new = keras.tree.flatten(self.call(layer, new_args, new_kwargs))
                replacements.update({id(a): (a, b) for a, b in zip(keras.tree.flatten(result), new, strict=True)})
            return result

        # Cloning is Keras's public way to visit each call in a model. The clone itself is not used.
        as_list = keras.Model(model.inputs, model.outputs)
        clone = keras.models.clone_model(as_list, stand_ins, clone_function=lambda layer: layer, call_function=visit)
        return [replaced(output) for output in clone.outputs]

    def call(self, layer: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """What takes the place of one layer's result."""
        self._check_fixed_length(layer, args, kwargs)
        return self.apply(layer, args, kwargs)

    def apply(self, layer: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """The layer on new tensors, in a form that converts and quantizes well."""
        if isinstance(layer, layers.Masking):
            self.notes.append(f"Layer {layer.name!r} is left out: the bundle treats no frame as padding.")
            return args[0]
        if isinstance(layer, layers.RNN) and layer.stateful:
            return self.recurrent(layer, args, kwargs)
        if type(layer) is layers.LayerNormalization and not layer.rms_scaling:
            return self._renamed(CenteredNormalization(layer))(args[0])
        if isinstance(layer, layers.TimeDistributed):
            steps = args[0].shape[1]
            y = self._renamed(Scoped(layer.name, layer.layer, layer))(ops.reshape(args[0], (steps, *args[0].shape[2:])))
            return ops.reshape(y, (1, *y.shape))
        return layer(*args, **kwargs)

    def recurrent(self, layer: layers.RNN, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """The layer's cell on each time step. Without an initial state of the user's, it gets explicit states."""
        x, *given = keras.tree.flatten([args, kwargs.get("initial_state") or []])
        old = given or [self.new_state((1, *state.shape[1:])) for state in layer.get_initial_state(1)]

        def steps(sequence: Value, *states: Value) -> list[Value]:
            outputs = []
            for step in range(sequence.shape[1])[:: -1 if layer.go_backwards else 1]:
                output, states = layer.cell(sequence[:, step], list(states))
                states = keras.tree.flatten(states)
                outputs.append(output)
            return [ops.stack(outputs, 1) if layer.return_sequences else outputs[-1], *states]

        output, *new = self._renamed(Scoped(layer.name, steps, layer.cell))(x, *old)
        if not given:
            self.states += zip(old, new, strict=True)
        return [output, *new] if layer.return_state else output

    def new_state(self, shape: Sequence[int]) -> Value:
        self._placeholders += 1
        return placeholder(self._placeholders - 1, shape)

    def _renamed(self, layer: keras.Layer) -> keras.Layer:
        """A layer that the model calls twice is replaced twice, and Keras wants a name for each."""
        count = self._names[layer.name] = self._names.get(layer.name, 0) + 1
        if count > 1:
            layer.name = f"{layer.name}_call{count}"
        return layer

    def _check_fixed_length(self, layer: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        x = keras.tree.flatten(args)[0] if args else None
        steps = x.shape[1] if isinstance(x, keras.KerasTensor) and len(x.shape) > 2 else None
        if steps == 1 and getattr(layer, "padding", None) == "causal" and layer.kernel_size[0] > 1:
            cause = "is a causal convolution over one time step with no history, so it only ever sees zero padding"
            raise refuse_layer(layer, cause, "Add --stream, which gives it its history")
        if steps and isinstance(layer, layers.RNN | layers.Bidirectional):
            if steps * _OPERATORS_A_STEP > MAX_OPERATORS:
                raise refuse_layer(layer, f"has {steps:,} time steps, too many to unroll", "Add --stream")
            has_state = layer.stateful or len(keras.tree.flatten(args)) > 1 or kwargs.get("initial_state") is not None
            if steps == 1 and not has_state:
                self.notes.append(
                    f"Layer {layer.name!r} starts from zero in every call. To carry its state, add --stream."
                )
