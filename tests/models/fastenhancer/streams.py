"""Streaming the Keras model and an ONNX export over the same spectra."""

import keras
import numpy as np
import onnxruntime
import soundfile

from edgekit.importers import assign_weights
from edgekit.models import ModelSpec, build
from edgekit.models.fastenhancer.pipeline import stft_of
from edgekit.models.fastenhancer.tensors import layer_weights


def model_with(params, tensors):
    model = build(ModelSpec(params=params), batch_size=1)
    assign_weights(model, layer_weights(params, tensors))
    return model


def stream(step, state_shapes, spectra):
    """The enhanced spectra, and the states after every frame."""
    states, frames, history = [np.zeros(shape, np.float32) for shape in state_shapes], [], []
    for spectrum in spectra:
        frame, *states = step([spectrum.view(np.float32).reshape(1, -1, 1, 2), *states])
        frames.append(frame.ravel().view(np.complex64))
        history.append(np.concatenate(states))
    return np.array(frames), np.array(history)


def stream_keras(model, spectra):
    def eager(inputs):
        return [keras.ops.convert_to_numpy(output) for output in model(inputs)]

    step = model.predict_on_batch if len(spectra) > 20 else eager
    return stream(step, [state.shape for state in model.inputs[1:]], spectra)


def stream_onnx(path, spectra):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    names, shapes = zip(*((value.name, value.shape) for value in session.get_inputs()), strict=True)
    return stream(lambda inputs: session.run(None, dict(zip(names, inputs, strict=True))), shapes[1:], spectra)


def real_speech(data, params, frames=250):
    clips = [soundfile.read(path, dtype="float32")[0] for path in sorted((data / "audio/pairs/noisy").iterdir())[:4]]
    spectra = stft_of(params).framing().analyze(np.concatenate(clips))
    assert len(spectra) >= frames
    return spectra[:frames]


def largest_errors(model, path, spectra):
    """In the spectrum and in the states, over every frame."""
    pairs = zip(stream_keras(model, spectra), stream_onnx(path, spectra), strict=True)
    return [float(np.abs((ours - theirs).view(np.float32)).max()) for ours, theirs in pairs]
