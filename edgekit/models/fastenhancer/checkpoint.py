"""From a PyTorch state dict, as trained or already folded, to the tensors of `fastenhancer_weight_shapes`."""

import re

import numpy as np

from edgekit.importers import Tensors
from edgekit.models.fastenhancer.config import Folding

_FIRST = "enc_pre.0.weight"
_CONV_NORM_EPS = 1e-5
"""PyTorch's default. Only the blocks' batch norms take the config's."""
_AFTER_FOLDING = {r"^(decoder\.\d+)\.3\.": r"\1.2.", r"^dec_post\.3\.": "dec_post.2."}
"""Folding takes the batch norms out of their Sequentials, so later members move up."""
_LINEAR = re.compile(r"(rf_(pre|post)\.0|rf_block\.\d+\.(rnn_fc|attn\.qkv|attn_fc))\.weight")
_GRU = ("weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0")

State = dict[str, np.ndarray]


def is_unfolded(tensors: Tensors) -> bool:
    return any(name.endswith(".running_var") for name in tensors)


def onnx_gru(path: str, weight_ih: np.ndarray, weight_hh: np.ndarray, *biases: np.ndarray) -> State:
    """A GRU in PyTorch's gate order r, z, n as ONNX's W, R and B, whose order is z, r, h."""

    def reorder(array: np.ndarray) -> np.ndarray:
        reset, update, new = np.split(array, 3)
        return np.concatenate([update, reset, new])[None]

    return {
        f"{path}.W": reorder(weight_ih),
        f"{path}.R": reorder(weight_hh),
        f"{path}.B": np.concatenate([reorder(bias) for bias in biases], axis=1),
    }


def folded_tensors(tensors: Tensors, folding: Folding) -> State:
    """Fold what is left to fold. Tensors that are not understood pass through, for the caller's check to name.

    Raises KeyError or ValueError when a tensor that folding needs is absent or misshapen.
    """
    # Wrappers such as DistributedDataParallel put a prefix on every name.
    prefix = next((name.removesuffix(_FIRST) for name in tensors if name.endswith(_FIRST)), "")
    state = {
        name.removeprefix(prefix): value.astype(np.float64) if "float" in value.dtype.name else value
        for name, value in tensors.items()
        if not name.endswith(".num_batches_tracked") and not name.startswith(f"{prefix}stft.")
    }
    if not any(".rnn.bias_ih_l0" in name for name in state):
        return state
    with np.errstate(all="ignore"):
        _fold_weight_norms(state)
        _fold_final_scale(state, folding)
        for norm in [name.removesuffix(".running_var") for name in state if name.endswith(".running_var")]:
            _fold_batch_norm(state, norm, folding)
    for pattern, replacement in _AFTER_FOLDING.items():
        state = {re.sub(pattern, replacement, name): value for name, value in state.items()}
    for path in [name.removesuffix(".bias_ih_l0") for name in state if name.endswith(".bias_ih_l0")]:
        state |= onnx_gru(path, *(state.pop(f"{path}.{name}") for name in _GRU))
    return {name: value.T if _LINEAR.fullmatch(name) else value for name, value in state.items()}


def _fold_weight_norms(state: State) -> None:
    for path in [name.removesuffix(".original0") for name in state if name.endswith(".original0")]:
        gain, direction = state.pop(f"{path}.original0"), state.pop(f"{path}.original1")
        state[path.replace(".parametrizations", "")] = gain * direction / np.linalg.norm(direction, axis=1)[:, None]


def _fold_final_scale(state: State, folding: Folding) -> None:
    for path in ("dec_post.3", "dec_post.2"):
        if f"{path}.scale" in state:
            weight = state[f"{path}.weight"]
            norm = max(float(np.linalg.norm(weight)), 1e-12) if folding.normalize_final_conv else 1.0
            state[f"{path}.weight"] = weight / norm * state.pop(f"{path}.scale")


def _fold_batch_norm(state: State, norm: str, folding: Folding) -> None:
    parent, _, member = norm.rpartition(".")
    eps = _CONV_NORM_EPS if member.isdigit() else folding.eps
    scale = 1 / np.sqrt(state.pop(f"{norm}.running_var") + eps)
    shift = -state.pop(f"{norm}.running_mean") * scale
    if member.endswith("_pre_norm"):
        # It has no weights of its own, and folds into the inputs of the product that follows.
        layer = f"{parent}.rnn.{{}}_ih_l0" if member == "rnn_pre_norm" else f"{parent}.attn.qkv.{{}}"
        weight, bias = layer.format("weight"), layer.format("bias")
        state[bias] = state.get(bias, 0) + state[weight] @ shift
        state[weight] = state[weight] * scale
    else:
        layer = f"{parent}.{int(member) - 1 if member.isdigit() else member.replace('_post_norm', '_fc')}"
        gain = state.pop(f"{norm}.weight")
        state[f"{layer}.weight"] = (state[f"{layer}.weight"].T * (gain * scale)).T
        state[f"{layer}.bias"] = state.pop(f"{norm}.bias") + gain * (shift + scale * state.get(f"{layer}.bias", 0))
