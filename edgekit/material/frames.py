"""Frames for a model without audio stages: NumPy arrays by input name, in memory or in an .npz file."""

import zipfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from edgekit.common.atomic import replacing
from edgekit.errors import InputError
from edgekit.graph.names import port_name
from edgekit.graph.tensor import Tensor, Values

MAX_BYTES = 2 << 30
KEPT_FRAMES = "frames.npz"
"""What export leaves beside such a bundle, for verify."""
Frames = Mapping[str, np.ndarray] | str | Path


def load_arrays(path: Path) -> Values:
    """The arrays of an .npz file by name, or that of an .npy file under the name "". Pickled objects are refused."""
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            _check_size(path, loaded.nbytes)
            return {"": loaded}
        with loaded:
            _check_size(path, sum(member.file_size for member in loaded.zip.infolist()))
            return {name: np.asarray(array) for name, array in loaded.items()}
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give a file that NumPy saved.") from None
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error):
        raise InputError(f"{path} is not a whole NumPy file of plain arrays. Save it with numpy.savez.") from None


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path} holds over {MAX_BYTES >> 30} GB. A few thousand frames are enough; give fewer.")


def read_sequences(frames: Frames, inputs: Mapping[str, Tensor]) -> list[Values]:
    """Each array is (frames, ...) for one stream or (streams, frames, ...), with or without the batch axis."""
    arrays = dict(frames) if isinstance(frames, Mapping) else load_arrays(Path(frames))
    subject = "The frames" if isinstance(frames, Mapping) else str(frames)
    arrays = {name if name in inputs else port_name(name): array for name, array in arrays.items()}
    if len(inputs) == 1 and list(arrays) in ([""], ["arr_0"]):
        arrays = dict(zip(inputs, arrays.values(), strict=True))
    if arrays.keys() != inputs.keys():
        raise InputError(
            f"{subject}: the arrays are named {sorted(arrays)}, but the model's signal inputs are {sorted(inputs)}. "
            "Give one array for each, and none for the states."
        )
    streams = {name: _streams(np.asarray(arrays[name]), spec, f"{subject}: {name}") for name, spec in inputs.items()}
    if len(counts := {array.shape[:2] for array in streams.values()}) > 1:
        raise InputError(f"{subject}: the arrays differ in (streams, frames): {sorted(counts)}. Make them agree.")
    return [dict(zip(streams, each, strict=True)) for each in zip(*streams.values(), strict=True)]


def _streams(array: np.ndarray, spec: Tensor, subject: str) -> np.ndarray:
    if array.dtype.kind not in "fiub" or not array.size or not np.isfinite(array).all():
        raise InputError(f"{subject} is empty, or holds values that are not finite real numbers. Correct it.")
    # Axes of size one may be left out, unless that leaves a choice.
    for is_exact in (True, False):
        for leading in (1, 2):
            frame = array.shape[leading:]
            if array.ndim >= leading and (frame in (spec.shape, spec.shape[1:]) if is_exact else spec.fits(frame)):
                return array.reshape(-1, array.shape[leading - 1], *spec.shape).astype(np.float32, copy=False)
    raise InputError(
        f"{subject} has shape {array.shape}, but a frame has shape {spec.shape[1:]}. "
        "Put the frames along a first axis, or the streams and their frames along the first two."
    )


def keep_frames(folder: Path, sequences: Sequence[Values], say: Callable[[str], None]) -> None:
    """Leaves all of the frames for verify. They are the user's data, so `folder` is beside the bundle and not in it."""
    file = folder / KEPT_FRAMES
    try:
        file.unlink(missing_ok=True)
        if sequences:
            folder.mkdir(exist_ok=True)
            with replacing(file) as new, zipfile.ZipFile(new, "w") as archive:
                for name in sequences[0]:
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                        np.save(member, np.stack([sequence[name] for sequence in sequences]))
            say(f"Kept the frames for verify in {file}")
    except OSError as error:
        say(f"Warning: cannot write {file} ({error.strerror}). Give verify the frames with --frames.")
