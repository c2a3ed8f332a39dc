"""Run an ONNX export beside our Keras model. Files exist whose tensors fit and whose architecture does not."""

from pathlib import Path

import numpy as np
import onnx

from edgekit.errors import InputError
from edgekit.importers import Tensors
from edgekit.importers.mapping import assign_weights
from edgekit.importers.onnx_file import onnx_errors, open_session
from edgekit.models.fastenhancer.params import FastEnhancerParams
from edgekit.models.fastenhancer.pipeline import stft_of
from edgekit.models.fastenhancer.tensors import layer_weights

_FRAMES = 8
_TOLERANCE = 1e-3
"""Relative RMS error. Rounding gives about 1e-5, and any other architecture 1e-2 or more."""
_REMEDY = "If it was trained with other options, give its config.yaml with --config, or the options with --set."


def check_parity(params: FastEnhancerParams, tensors: Tensors, model: onnx.ModelProto, path: Path) -> None:
    """Streams seeded noise through the file and our model, and refuses the file if outputs or last states differ."""
    framing = stft_of(params).framing()
    hop, n_fft = framing.hop, framing.n_fft
    gains = np.repeat(np.geomspace(0.1, 0.01, _FRAMES), hop)
    samples = (np.random.default_rng(0).standard_normal(_FRAMES * hop) * gains).astype(np.float32)
    spectra = framing.analyze(samples)
    # The spectrum exporter takes a frame. The waveform exporter takes a hop, and at first took a whole window.
    feeds = {
        (1, framing.bins, 1, 2): spectra.view(np.float32),
        (1, hop): samples,
        (1, n_fft): np.lib.stride_tricks.sliding_window_view(np.pad(samples, (n_fft - hop, 0)), n_fft)[::hop],
    }
    with onnx_errors(path):
        session = open_session(model)
    signal, *caches = session.get_inputs()
    shape, state_shape = _shape(signal.shape), (1, params.rnnformer.freq, params.rnnformer.channels)
    if shape not in feeds or any(_shape(cache.shape) not in [(1, n_fft - hop), state_shape] for cache in caches):
        raise InputError(
            f"{path} takes inputs of shapes {[_shape(value.shape) for value in (signal, *caches)]}, which do not fit "
            f"n_fft {n_fft}, hop_size {hop} and states of {state_shape}. {_REMEDY}"
        )
    outputs = []
    with onnx_errors(path):
        carried = [np.zeros(_shape(cache.shape), np.float32) for cache in caches]
        for frame in feeds[shape].reshape(_FRAMES, *shape):
            names = [value.name for value in (signal, *caches)]
            output, *carried = session.run(None, dict(zip(names, [frame, *carried], strict=True)))
            outputs.append(output)
    theirs = [np.ravel(outputs), np.ravel([cache for cache in carried if cache.shape == state_shape])]

    enhanced, states = _run_keras(params, tensors, spectra)
    ours = [enhanced.view(np.float32) if len(shape) == 4 else framing.synthesize(enhanced), states]
    for what, expected, found in zip(("output differs", "states differ"), theirs, ours, strict=True):
        error = np.linalg.norm(expected - found.ravel()) if expected.size == found.size else np.inf
        if not error <= _TOLERANCE * np.linalg.norm(expected):
            raise InputError(
                f"{path} has the tensors of this model but does not compute the same: "
                f"run beside ours, its {what}. {_REMEDY}"
            )


def _shape(dims: list[int | str | None]) -> tuple[int, ...]:
    """An open batch or time axis counts as 1."""
    return tuple(size if isinstance(size, int) else 1 for size in dims)


def _run_keras(params: FastEnhancerParams, tensors: Tensors, spectra: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    import keras

    from edgekit.models.fastenhancer.model import build_model

    model = build_model(params, 1, None)
    assign_weights(model, layer_weights(params, tensors))
    states = [np.zeros(state.shape, np.float32) for state in model.inputs[1:]]
    frames = []
    for spectrum in spectra:
        frame, *states = model([spectrum.view(np.float32).reshape(1, -1, 1, 2), *states])
        frames.append(keras.ops.convert_to_numpy(frame).ravel())
    return np.array(frames).view(np.complex64), keras.ops.convert_to_numpy(keras.ops.stack(states))
