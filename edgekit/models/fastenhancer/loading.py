"""Any supported weight file to FastEnhancer's folded tensors, with no mapping to write."""

from pathlib import Path

import numpy as np

from edgekit.errors import InputError
from edgekit.importers import Tensors
from edgekit.importers.files import read_weights
from edgekit.importers.limits import file_sha256
from edgekit.importers.mapping import check_tensors
from edgekit.importers.releases import RELEASES
from edgekit.models.fastenhancer.checkpoint import folded_tensors, is_unfolded
from edgekit.models.fastenhancer.config import Folding, read_config
from edgekit.models.fastenhancer.onnx_layout import onnx_tensors
from edgekit.models.fastenhancer.params import FASTENHANCER_PRESETS, FastEnhancerParams
from edgekit.models.fastenhancer.parity import check_parity
from edgekit.models.fastenhancer.tensors import fastenhancer_weight_shapes


def read_fastenhancer(
    params: FastEnhancerParams, path: str | Path, config: Path | None = None
) -> tuple[FastEnhancerParams, dict[str, np.ndarray]]:
    """The params as far as the file decides them, and float32 tensors that match their `fastenhancer_weight_shapes`.

    `config` is the config.yaml that says how to fold a training checkpoint. Without it, the one beside the checkpoint
    is used, and without that, the presets' values.
    """
    path = Path(path)
    stored = read_weights(path)
    tensors = _fold(params, stored, path, config) if isinstance(stored, dict) else onnx_tensors(stored, path)
    params = _decided(params, tensors)
    if not _fits(params, tensors):
        _refuse_another_size(params, tensors, path)
    tensors = check_tensors(
        tensors,
        fastenhancer_weight_shapes(params),
        f"{path} does not fit this model",
        "If it has other sizes or options, give its config.yaml with --config, or the options with --set.",
    )
    if not isinstance(stored, dict) and not _is_tested_release(params, path):
        check_parity(params, tensors, stored, path)
    return params, tensors


def _refuse_another_size(params: FastEnhancerParams, tensors: Tensors, path: Path) -> None:
    """Raises InputError if the tensors fit another preset, or fit the user's preset only without its overrides."""
    for preset, other in FASTENHANCER_PRESETS.items():
        if not _fits(_decided(other.model_copy(update={"features": params.features}), tensors), tensors):
            continue
        if _size(params) != _size(other) and _size(params) in map(_size, FASTENHANCER_PRESETS.values()):
            raise InputError(f"{path} has another size than this model: it fits {preset}. Use --preset {preset}.")
        raise InputError(
            f"{path} fits {preset} as it is, and the changed params give the network another shape. "
            f"Use --preset {preset} without the --set or --config that changes it, "
            "or train weights of that shape with `edgekit train`."
        )


def _size(params: FastEnhancerParams) -> tuple[int, ...]:
    """The sizes in which the presets differ."""
    return params.channels, params.sample_rate, params.n_fft


def _fold(params: FastEnhancerParams, stored: Tensors, path: Path, config: Path | None) -> dict[str, np.ndarray]:
    if not any(name.endswith("enc_pre.0.weight") for name in stored):
        raise InputError(
            f"{path} is not a FastEnhancer: it has no tensor enc_pre.0.weight. "
            "Give upstream's tensors, or name yours with fastenhancer_mapping."
        )
    beside = path.with_name("config.yaml")
    trained, folding = params, Folding()
    if config:
        folding = read_config(config)[1]
    elif is_unfolded(stored) and beside.is_file():
        trained, folding = read_config(beside)
    try:
        tensors = folded_tensors(stored, folding)
    except (KeyError, ValueError) as error:
        fault = f"{error.args[0]} is missing" if isinstance(error, KeyError) else "its shapes do not agree"
        raise InputError(f"{path} cannot be folded: {fault}. Give a checkpoint of fastenhancer.default.") from None
    # Nothing in a checkpoint shows options such as resnet, and there is no graph to run.
    if _fits(_decided(params, tensors), tensors) and _decided(trained, tensors) != _decided(params, tensors):
        raise InputError(f"{beside} gives {path.name} other options than this model has. Add --config {beside}.")
    return tensors


def _decided(params: FastEnhancerParams, tensors: Tensors) -> FastEnhancerParams:
    """Takes from the tensors whether there is a qkv bias (from `pre_norm`), and the 48 kHz M's 72 or 64 bands."""
    blocks = params.rnnformer
    if "rf_block.0.attn.qkv.bias" in tensors:
        blocks = blocks.model_copy(update={"attn_bias": True})
    is_48k_m = (params.n_fft, params.channels, blocks.freq) == (1024, 96, 72)
    if is_48k_m and np.shape(tensors.get("rf_pre.0.weight", 0)) == (params.positions, 64):
        blocks = blocks.model_copy(update={"freq": 64})
    return params.model_copy(update={"rnnformer": blocks})


def _fits(params: FastEnhancerParams, tensors: Tensors) -> bool:
    return fastenhancer_weight_shapes(params) == {name: tensor.shape for name, tensor in tensors.items()}


def _is_tested_release(params: FastEnhancerParams, path: Path) -> bool:
    sha256 = file_sha256(path)
    return any(r.tested and r.sha256 == sha256 and FASTENHANCER_PRESETS.get(r.preset) == params for r in RELEASES)
