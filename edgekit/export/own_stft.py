"""The audio pipeline that `--stft` puts around a user's own spectrum-to-spectrum model."""

from collections.abc import Sequence

import numpy as np
from pydantic import ValidationError

from edgekit.audio.ends.spectrum import WholeSpectrum
from edgekit.audio.pipeline import Pipeline
from edgekit.audio.stft import StftRecord
from edgekit.bundle.stft_tables import fft_passes
from edgekit.errors import InputError, invalid
from edgekit.graph.model import Graph
from edgekit.graph.states import signals

_WINDOWS = ("hann", "sqrt-hann")
_MOST_GAIN = 100
"""Where the windows barely overlap, undoing them would magnify every error."""


def parse_stft(stft: str | Sequence[int | str]) -> StftRecord:
    """From RATE,N_FFT,HOP,WINDOW, as a text or as four values."""
    try:
        *sizes, window = (str(part).strip().lower() for part in (stft.split(",") if isinstance(stft, str) else stft))
        rate, n_fft, hop = map(int, sizes)
    except ValueError:
        raise InputError("Write --stft as RATE,N_FFT,HOP,WINDOW, such as 16000,512,256,sqrt-hann.") from None
    if window not in _WINDOWS:
        raise InputError(f"--stft has the window {window!r}. Use {' or '.join(_WINDOWS)}.")
    try:
        sizes_by_name = {"sample_rate": rate, "hop": hop, "n_fft": n_fft, "window_size": n_fft, "span": n_fft}
        record = StftRecord.model_validate(sizes_by_name | {"window": window})
    except ValidationError as error:
        raise invalid("--stft", error) from None
    fft_passes(n_fft)
    with np.errstate(divide="ignore"):
        if not record.framing().gains.max() < _MOST_GAIN:
            raise InputError(
                f"With a hop of {hop}, windows of {n_fft} overlap too little. Use a hop of {n_fft // 2} or less."
            )
    return record


def spectrum_pipeline(stft: StftRecord, graph: Graph) -> Pipeline:
    """Nothing is added to the model: no level tracker, and no removal of offset or hum."""
    sides = [{name: side[name] for name in signals(side)} for side in (graph.input_tensors, graph.output_tensors)]
    frame = [stft.n_fft // 2 + 1, 2]
    for kind, ports in zip(("input", "output"), sides, strict=True):
        if [tensor.fits(frame) for tensor in ports.values()] != [True]:
            found = ", ".join(f"{name} {tensor.shape}" for name, tensor in ports.items())
            raise InputError(
                f"--stft needs one {kind} of {frame[0]} bins by (real, imaginary) besides the states, but the model "
                f"has {found}. Check N_FFT, and name every state with --state."
            )
    return Pipeline.of(stft, WholeSpectrum(signals(graph.inputs)[0], signals(graph.outputs)[0]))
