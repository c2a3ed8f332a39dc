"""A Keras model of batch 1 to a float .tflite, with every input and output under its own name."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import keras
import tensorflow as tf

from edgekit.compiler.passes.check import check_known
from edgekit.errors import InputError
from edgekit.frontends.tflite.constants import fold_constants
from edgekit.frontends.tflite.variables import expose_resource_variables
from edgekit.graph.editor import GraphEditor
from edgekit.graph.names import port_names
from edgekit.graph.reader import read_subgraphs
from edgekit.graph.writer import write_graph


def require_tensorflow_backend() -> None:
    if keras.backend.backend() != "tensorflow":
        raise InputError("Export needs Keras's TensorFlow backend. Set KERAS_BACKEND=tensorflow.")


def to_float_tflite(model: keras.Model) -> bytes:
    """For a Functional model whose names have only letters, digits and underscores."""
    require_tensorflow_backend()
    outputs = model.output
    if not isinstance(outputs, Mapping):
        outputs = dict(zip(model.output_names, model.outputs, strict=True))
    # A recurrent layer would become a WHILE loop, even over one time step.
    with changed([layer for layer in all_layers(model) if isinstance(layer, keras.layers.RNN)], "unroll", True):
        try:
            wrapped = keras.Model(model.inputs, dict(outputs), name="net")
            return tf.lite.TFLiteConverter.from_keras_model(wrapped).convert()
        except InputError:
            raise
        except Exception as error:  # The converter raises many unrelated types.
            raise _conversion_error(error) from error


def with_any_names(inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> bytes:
    """The model between these Keras tensors. The inputs must be named by `placeholder`, in their order.

    The converter keeps only some names, and none when it falls back on its older way.
    So it gets numbered names, whose order tells the ports apart either way.
    """
    numbered = {f"out_{position:04}": keras.layers.Identity()(value) for position, value in enumerate(outputs.values())}
    subgraphs = read_subgraphs(to_float_tflite(keras.Model(list(inputs.values()), numbered)))
    editor = GraphEditor(subgraphs[0])

    def in_order(ports: Mapping[str, int]) -> list[int]:
        return [ports[name] for name in sorted(ports, key=lambda name: (len(name), name))]

    if (len(editor.inputs), len(editor.outputs)) != (len(inputs), len(outputs)):
        raise InputError("LiteRT's converter lost an input or output. Remove any input that no output depends on.")
    input_names = port_names(list(inputs), "input")
    editor.inputs = dict(zip(input_names, in_order(editor.inputs), strict=True))
    editor.outputs = dict(zip(port_names(list(outputs), "output", input_names), in_order(editor.outputs), strict=True))
    # Only what edgekit knows can be written back.
    fold_constants(editor)
    expose_resource_variables(editor, subgraphs)
    editor.drop_unused_operators()
    check_known(editor.graph(), also=("POW",))
    return write_graph(editor.graph())


def placeholder(position: int, shape: Sequence[int]) -> Any:
    return keras.Input(batch_shape=tuple(shape), name=f"in_{position:04}")


def all_layers(layer: keras.Layer) -> list[keras.Layer]:
    """The layer and all that it holds, at any depth."""
    found, pending = {}, [layer]
    while pending:
        current = pending.pop()
        if id(current) not in found:
            found[id(current)] = current
            held = current.layers if isinstance(current, keras.Model) else keras.tree.flatten([*vars(current).values()])
            pending += [each for each in held if isinstance(each, keras.Layer)]
    return list(found.values())


@contextmanager
def changed(layers: Sequence[keras.Layer], attribute: str, value: Any) -> Iterator[None]:
    """The user's model is left as it was."""
    before = [getattr(layer, attribute) for layer in layers]
    try:
        for layer in layers:
            setattr(layer, attribute, value)
        yield
    finally:
        for layer, old in zip(layers, before, strict=True):
            setattr(layer, attribute, old)


def _conversion_error(error: Exception) -> InputError:
    """The converter reports an operator that LiteRT lacks with the path of its node, which holds the layer's name."""
    text = str(error)
    if found := re.search(r'"net/([^"@]+)/[^/"]+"[^\n]*?\'tf\.(\w+)\' op is neither', text):
        return InputError(f"Layer {found[1]!r} needs the operation {found[2]}, which LiteRT lacks. Replace that layer.")
    cause = next((line for line in text.splitlines() if line.strip()), type(error).__name__)
    return InputError(f"LiteRT cannot convert the model ({cause[:300]}). Build it from Keras's own layers.")
