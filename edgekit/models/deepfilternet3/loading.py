"""Upstream's release archive, or the same files unpacked, to params and tensors. Nothing is extracted."""

import tarfile
import zlib
from itertools import islice
from pathlib import Path, PurePosixPath

import numpy as np
import onnx

from edgekit.errors import InputError
from edgekit.importers import Tensors, assign_weights, check_tensors
from edgekit.importers.limits import check_size, folder_files, read_weight_file
from edgekit.importers.onnx_file import initializers, onnx_errors, open_session, parse_onnx
from edgekit.models.deepfilternet3.params import DeepFilterNet3Params, params_from_ini
from edgekit.models.deepfilternet3.tensors import Shapes, layer_weights, weight_shapes

_MEMBERS = ("config.ini", "enc.onnx", "erb_dec.onnx", "df_dec.onnx")
_MAX_ENTRIES = 1000
_REMEDY = "Give DeepFilterNet3_onnx.tar.gz as upstream publishes it, or the folder that it unpacks to."
_CHECK_FRAMES = 8


def read_deepfilternet3(path: Path) -> tuple[DeepFilterNet3Params, dict[str, np.ndarray]]:
    """Reads the params and every tensor, and checks our network's outputs against those of the ONNX graphs."""
    found = _from_folder(path) if path.is_dir() else _from_archive(path)
    if faults := [f"{len(files)} files named {name}" for name, files in found.items() if len(files) != 1]:
        raise InputError(f"{path} holds {', '.join(faults)}. {_REMEDY}")
    params = params_from_ini(found["config.ini"][0], f"config.ini in {path}")
    graphs: dict[str, onnx.ModelProto] = {}
    tensors: dict[str, np.ndarray] = {}
    for name, shapes in weight_shapes(params).items():
        subject = f"{name} in {path}"
        graphs[name] = parse_onnx(found[name][0], subject)
        tensors |= _by_place(graphs[name], shapes, subject)
    _check_parity(params, tensors, graphs, path)
    return params, tensors


def _from_folder(folder: Path) -> dict[str, list[bytes]]:
    files = folder_files(folder)
    return {name: [read_weight_file(file) for file in files if file.name.lower() == name] for name in _MEMBERS}


def _from_archive(path: Path) -> dict[str, list[bytes]]:
    found: dict[str, list[bytes]] = {name: [] for name in _MEMBERS}
    try:
        with tarfile.open(path, "r:*") as archive:
            for member in islice(archive, _MAX_ENTRIES):
                check_size(f"{path}, unpacked,", member.offset_data + member.size)
                name = PurePosixPath(member.name).name.lower()
                if name in found and member.isfile() and (file := archive.extractfile(member)):
                    found[name].append(file.read())
    except (tarfile.TarError, zlib.error, EOFError, OSError):
        raise InputError(f"{path} is not a whole tar archive. {_REMEDY}") from None
    return found


def _by_place(model: onnx.ModelProto, shapes: Shapes, subject: str) -> dict[str, np.ndarray]:
    """Most tensors are anonymous and some are Constant nodes, so they are taken in the order of their use."""
    stored = dict(initializers(model, subject))
    with onnx_errors(subject):
        for node in model.graph.node:
            if node.op_type == "Constant":
                stored[node.output[0]] = onnx.numpy_helper.to_array(node.attribute[0].t)
    used = [stored[name] for node in model.graph.node for name in node.input if name in stored]
    weights = [tensor for tensor in used if tensor.dtype.kind == "f" and tensor.ndim]
    if len(weights) != len(shapes):
        raise InputError(f"{subject} has {len(weights)} weight tensors; DeepFilterNet3 has {len(shapes)}. {_REMEDY}")
    return check_tensors(dict(zip(shapes, weights, strict=True)), shapes, f"{subject} does not fit", _REMEDY)


def _check_parity(
    params: DeepFilterNet3Params, tensors: Tensors, graphs: dict[str, onnx.ModelProto], path: Path
) -> None:
    from edgekit.models.deepfilternet3.network import build_network

    rng = np.random.default_rng(0)
    erb = rng.normal(0, 0.3, (_CHECK_FRAMES, 1, params.nb_erb, 1)).astype(np.float32)
    spec = rng.normal(0, 0.1, (_CHECK_FRAMES, 1, params.nb_df, 2)).astype(np.float32)
    values = {"feat_erb": erb.transpose(1, 3, 0, 2), "feat_spec": spec.transpose(1, 3, 0, 2)}
    with onnx_errors(path):
        for graph in graphs.values():
            session = open_session(graph)
            results = session.run(None, {end.name: values[end.name] for end in session.get_inputs()})
            values |= {end.name: result for end, result in zip(session.get_outputs(), results, strict=True)}
        expected = [values["m"][0, 0], values["coefs"][0]]
    model = build_network(params, 1, None)
    assign_weights(model, layer_weights(tensors))
    states = [np.zeros(state.shape, np.float32) for state in model.inputs[2:]]
    for t in range(_CHECK_FRAMES):
        gains, coefficients, *states = model([erb[t], spec[t], *states])
        if not all(np.allclose(a[0], b[t], atol=1e-3) for a, b in zip((gains, coefficients), expected, strict=True)):
            raise InputError(f"{path} has DeepFilterNet3's tensors but computes something else. {_REMEDY}")
