"""Keras to a float .tflite, at batch 1 and with every input and output under its own name."""

import re
from collections.abc import Mapping

import keras
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

from edgekit.errors import InputError
from edgekit.graph.states import state_pairs


def require_batch_of_one(model: keras.Model) -> None:
    """A dynamic batch leaves shape arithmetic in the graph, across which the state pairs cannot be tied."""
    if any(tensor.shape[0] != 1 for tensor in model.inputs):
        raise InputError(
            "The model's batch size is not fixed at 1, so its state pairs cannot be tied. "
            "Create every input with keras.Input(shape, batch_size=1, name=...)."
        )


def to_float_tflite(model: keras.Model) -> bytes:
    """Convert in keras mode. The converter keeps output names only for a dict, so the model is wrapped."""
    if keras.backend.backend() != "tensorflow":
        raise InputError("Export needs Keras's TensorFlow backend. Set KERAS_BACKEND=tensorflow.")
    if not getattr(model, "inputs", None):
        raise InputError("The model has no declared inputs. Build it with keras.Model(inputs, outputs).")
    require_batch_of_one(model)
    if isinstance(model, keras.Sequential):
        model = keras.Model(model.inputs, model.outputs)
    outputs = model.output
    if not isinstance(outputs, Mapping):
        outputs = dict(zip(model.output_names, model.outputs, strict=True))
    inputs = [tensor.name for tensor in model.inputs]
    if unusable := [name for name in (*inputs, *outputs) if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name)]:
        raise InputError(f"LiteRT and C cannot keep the names {unusable}. Use letters, digits and underscores.")
    state_pairs(inputs, outputs)
    # A recurrent layer would become a WHILE loop, even over its one time step.
    looping = [layer for layer in _layers(model) if isinstance(layer, keras.layers.RNN) and not layer.unroll]
    try:
        for layer in looping:
            layer.unroll = True
        tflite = tf.lite.TFLiteConverter.from_keras_model(
            keras.Model(model.inputs, dict(outputs), name="net")
        ).convert()
    except Exception as error:  # the converter raises many unrelated types
        cause = next((line for line in str(error).splitlines() if line.strip()), type(error).__name__)
        raise InputError(f"LiteRT cannot convert the model ({cause[:300]}). Build it from plain layers.") from error
    finally:
        for layer in looping:
            layer.unroll = False
    # When its usual way fails, the converter takes another without a word, and that one loses the names.
    if not Interpreter(model_content=tflite).get_signature_list():
        raise InputError(
            "LiteRT converts this model only without its names. One known cause is `a + b` on tensors of shape "
            "(1, n, 1): add them as (1, n)."
        )
    return tflite


def _layers(model: keras.Model) -> list[keras.Layer]:
    return [leaf for layer in model.layers for leaf in (_layers(layer) if isinstance(layer, keras.Model) else [layer])]
