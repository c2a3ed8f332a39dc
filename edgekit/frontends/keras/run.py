"""Imports a Keras model as it was trained: any batch size, mixed precision, and over whole sequences."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

import keras
import numpy as np

from edgekit.errors import InputError
from edgekit.frontends.keras.convert import all_layers, changed, placeholder, require_tensorflow_backend, with_any_names
from edgekit.frontends.keras.rebuild import Rebuilder, functional
from edgekit.frontends.keras.stream import Streamer, Timed
from edgekit.frontends.source import Imported, ImportOptions, free_axes_error
from edgekit.graph.names import port_names
from edgekit.graph.states import signals, state_in, state_out, state_pairs
from edgekit.graph.tensor import Values
from edgekit.runners.base import frame_count

Shapes = dict[str, tuple[int | None, ...]]


def import_keras_model(original: keras.Model, options: ImportOptions) -> Imported:
    require_tensorflow_backend()
    model = functional(original)
    if model is None:
        raise InputError("The model has no declared inputs. Build it with keras.Model(inputs, outputs).")
    if options.pins:
        raise InputError("--pin is for an ONNX model. In Keras, put the constant into the model.")
    input_names = [tensor.name for tensor in model.inputs]
    output_names = _output_names(model)
    options.check_names(input_names)
    state_pairs(input_names, output_names)
    shapes = {t.name: options.shape_of(t.name, (None, *t.shape[1:])) for t in model.inputs}
    timed = [name for name in signals(shapes) if _has_time_axis(shapes[name], options.stream)]
    if options.stream and not timed:
        raise InputError("--stream needs an input of (batch, time, features), and this model has none. Leave it out.")

    inputs = {name: placeholder(k, _one_call(name, shapes[name], name in timed)) for k, name in enumerate(shapes)}
    length = next((shapes[name][1] for name in timed if shapes[name][1]), None)
    rebuilder = Streamer(len(inputs), length) if timed else Rebuilder(len(inputs))
    with _in_float32(model):
        results = rebuilder.run(model, [Timed(value) if name in timed else value for name, value in inputs.items()])
        outputs = {name: _frame(name, result) for name, result in zip(output_names, results, strict=True)}
        numbers = (k for k in range(len(inputs) + len(rebuilder.states)) if state_in(k) not in shapes)
        for k, (old, new) in zip(numbers, rebuilder.states, strict=False):
            inputs[state_in(k)], outputs[state_out(k)] = old, new
        tflite = with_any_names(inputs, outputs)
    ports = port_names(input_names, "input")
    names = dict(zip(ports, shapes.values(), strict=True)), port_names(output_names, "output", ports)
    timed_ports = [port for port, name in zip(ports, input_names, strict=True) if name in timed]
    return Imported(
        tflite,
        partial(_run_original, model, *names, timed_ports),
        "Keras",
        list(dict.fromkeys(rebuilder.notes)),
        length,
    )


def _output_names(model: keras.Model) -> list[str]:
    """Outputs are named by a dict, or else by the layers that give them."""
    if isinstance(model.output, Mapping) and len(model.output) == len(model.outputs):
        return [path[0] for path, _ in keras.tree.flatten_with_path(model.output)]
    names = list(model.output_names)
    return [name if names.index(name) == k else f"{name}_{k}" for k, name in enumerate(names)]


def _has_time_axis(shape: Sequence[int | None], stream: bool) -> bool:
    return len(shape) > 1 and (shape[1] is None or (stream and len(shape) > 2))


def _one_call(name: str, shape: Sequence[int | None], is_timed: bool) -> list[int]:
    """The input's shape in one call of the bundle."""
    sizes = [1, *([1] if is_timed else shape[1:2]), *shape[2:]]
    if None in sizes:
        raise free_axes_error(name, [1, *shape[1:]])
    return [size for size in sizes if size is not None]


def _frame(name: str, result: object) -> object:
    if isinstance(result, Timed) and result.history:
        raise InputError(f"The output {name} is longer in time than the input. Crop it, or leave out its padding.")
    return result.tensor if isinstance(result, Timed) else result


@contextmanager
def _in_float32(model: keras.Model) -> Iterator[None]:
    """A model of mixed precision keeps its weights in float32, and computes in 16 bits only to train faster."""
    mixed = [layer for layer in all_layers(model) if layer.compute_dtype in ("float16", "bfloat16", "float64")]
    with changed(mixed, "dtype_policy", "float32"):
        yield


def _run_original(
    model: keras.Model,
    shapes: Shapes,
    output_names: Sequence[str],
    timed: Sequence[str],
    frames: Values,
    pairs: Sequence[tuple[str, str]],
) -> Values:
    """A model over sequences gets the frames as one sequence. Any other gets a call for each frame."""
    batch = model.inputs[0].shape[0] or 1
    states = {name: np.zeros((1, *map(int, shapes[name][1:])), np.float32) for name, _ in pairs if name in shapes}  # type: ignore[arg-type]

    graph = keras.Model(model.inputs, model.outputs)

    def call(inputs: Values) -> Values:
        values = [np.repeat((inputs | states)[name], batch, axis=0) for name in shapes]
        results = keras.tree.flatten(graph(values))
        return {name: np.asarray(result, np.float32)[:1] for name, result in zip(output_names, results, strict=True)}

    stateful = [layer for layer in all_layers(model) if isinstance(layer, keras.layers.RNN) and layer.stateful]
    with _in_float32(model), _from_rest(stateful):
        if timed:
            whole = {
                name: np.concatenate(list(values), axis=1) if name in timed else values[0]
                for name, values in frames.items()
            }
            return call(whole)
        results = []
        for t in range(frame_count(frames)):
            results.append(call({name: values[t] for name, values in frames.items()}))
            states = {
                source: results[-1][target].reshape(states[source].shape)
                for source, target in pairs
                if source in states
            }
        return {name: np.stack([result[name] for result in results]) for name in output_names}


@contextmanager
def _from_rest(stateful: Sequence[keras.layers.RNN]) -> Iterator[None]:
    """Zeroes the states of these layers, and gives them back afterwards."""
    variables = [variable for layer in stateful for variable in keras.tree.flatten(layer.states)]
    before = [variable.numpy() for variable in variables]
    try:
        for layer in stateful:
            layer.reset_state()
        yield
    finally:
        for variable, value in zip(variables, before, strict=True):
            variable.assign(value)
