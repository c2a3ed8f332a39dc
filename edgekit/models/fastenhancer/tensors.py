"""Upstream's folded tensors, and the exact rewrites that turn them into the weights of our layers."""

from typing import Any

import numpy as np

from edgekit.importers import Tensors
from edgekit.models.fastenhancer.params import FastEnhancerParams
from edgekit.models.gru import gru_weights


def fastenhancer_weight_shapes(params: FastEnhancerParams) -> dict[str, tuple[int, ...]]:
    """The folded tensors by upstream module path, in ONNX layout: matrices are [in, out], GRU gates z, r, h."""
    channels, rf = params.channels, params.rnnformer
    narrow = rf.channels
    first, *others = params.kernel_size
    shapes: dict[str, tuple[int, ...]] = {}

    def conv(path: str, outputs: int, inputs: int, taps: int) -> None:
        shapes.update({f"{path}.weight": (outputs, inputs, taps), f"{path}.bias": (outputs,)})

    conv("enc_pre.0", channels, 2 * params.stride, first // params.stride)
    for i, taps in enumerate(others):
        conv(f"encoder.{i}.0", channels, channels, taps)
    shapes["rf_pre.0.weight"] = (params.positions, rf.freq)
    conv("rf_pre.1", narrow, channels, 1)
    for k in range(rf.num_blocks):
        block: dict[str, tuple[int, ...]] = {
            "rnn.W": (1, 3 * narrow, narrow),
            "rnn.R": (1, 3 * narrow, narrow),
            "rnn.B": (1, 6 * narrow),
            "rnn_fc.weight": (narrow, narrow),
            "rnn_fc.bias": (narrow,),
            **({"pe": (rf.freq, narrow)} if rf.positional_embedding and k == 0 else {}),
            "attn.qkv.weight": (narrow, 3 * narrow),
            **({"attn.qkv.bias": (3 * narrow,)} if rf.attn_bias else {}),
            "attn_fc.weight": (narrow, narrow),
            "attn_fc.bias": (narrow,),
        }
        shapes.update({f"rf_block.{k}.{name}": shape for name, shape in block.items()})
    shapes["rf_post.0.weight"] = (rf.freq, params.positions)
    conv("rf_post.1", channels, narrow, 1)
    for i, taps in enumerate(reversed(others)):
        conv(f"decoder.{i}.0", channels, 2 * channels, 1)
        conv(f"decoder.{i}.2", channels, channels, taps)
    conv("dec_post.0", channels, 2 * channels, 1)
    shapes.update(
        {"dec_post.2.weight": (channels, params.mask_channels, first), "dec_post.2.bias": (params.mask_channels,)}
    )
    return shapes


def mask_taps(params: FastEnhancerParams) -> int:
    """The taps of the ordinary convolution that stands for upstream's transposed one."""
    return 2 * (params.kernel_size[0] // params.stride // 2) + 1


def layer_weights(params: FastEnhancerParams, tensors: Tensors) -> dict[str, Any]:
    """The weights of our layers by Keras path. It uses only array methods, so a trainer can differentiate it."""
    weights: dict[str, Any] = {}

    def put(layer: str, kernel: Any, bias: Any = None) -> None:
        weights[f"{layer}/kernel"] = kernel.reshape((1,) * (4 - kernel.ndim) + kernel.shape)
        if bias is not None:
            weights[f"{layer}/bias"] = bias

    def conv(path: str) -> tuple[Any, Any]:
        return tensors[f"{path}.weight"].transpose(2, 1, 0), tensors[f"{path}.bias"]

    # The strided convolution is stored as [out, phase * 2 + re/im, tap]; its kernel position is tap * stride + phase.
    kernel, bias = conv("enc_pre.0")
    put("encoder0", kernel.reshape(-1, 2, params.channels), bias)
    depth = len(params.kernel_size) - 1
    for i in range(depth):
        put(f"encoder{i + 1}", *conv(f"encoder.{i}.0"))
        put(f"merge{i}", *conv(f"decoder.{i}.0"))
        put(f"decoder{i}", *conv(f"decoder.{i}.2"))
    put(f"merge{depth}", *conv("dec_post.0"))
    put("bands_down", tensors["rf_pre.0.weight"])
    put("narrow", *conv("rf_pre.1"))
    for k in range(params.rnnformer.num_blocks):
        for name, arrays in _block(params, tensors, f"rf_block.{k}").items():
            put(f"block{k}_{name}", *arrays)
    if params.rnnformer.positional_embedding:
        weights["position/offset"] = tensors["rf_block.0.pe"]
    put("bands_up", tensors["rf_post.0.weight"])

    # Channels mix before the projection up, on fewer bands. The bias cannot move with them unless every projection
    # sums to 1, so it is added afterwards: by the convolution that follows, when that is the only reader.
    kernel, bias = conv("rf_post.1")
    put("widen", kernel)
    if params.resnet:
        weights["widen_bias/offset"] = bias
    else:
        weights["merge0/bias"] = weights["merge0/bias"] + bias @ weights["merge0/kernel"][0, 0, : params.channels]
    put("mask", *_mask(params, tensors))
    return weights


def _block(params: FastEnhancerParams, tensors: Tensors, path: str) -> dict[str, tuple[Any, ...]]:
    size, heads = params.rnnformer.channels, params.rnnformer.num_heads
    layers: dict[str, tuple[Any, ...]] = {
        **gru_weights(*(tensors[f"{path}.rnn.{part}"] for part in "WRB")),
        "gru_out": (tensors[f"{path}.rnn_fc.weight"], tensors[f"{path}.rnn_fc.bias"]),
        "attention_out": (tensors[f"{path}.attn_fc.weight"], tensors[f"{path}.attn_fc.bias"]),
    }
    # qkv's columns are interleaved per head; the attention scale folds into the query.
    fused = [tensors[f"{path}.attn.qkv.{kind}"] for kind in ["weight", "bias"][: 1 + params.rnnformer.attn_bias]]
    for i, (name, scale) in enumerate([("query", (size // heads) ** -0.5), ("key", 1.0), ("value", 1.0)]):
        layers[name] = tuple(
            scale * array.reshape(-1, heads, 3, size // heads)[:, :, i].reshape(*array.shape[:-1], size)
            for array in fused
        )
    return layers


def _mask(params: FastEnhancerParams, tensors: Tensors) -> tuple[Any, Any]:
    """The cropped transposed convolution as an ordinary one whose channels are (phase, mask channel)."""
    size, stride, taps = params.kernel_size[0], params.stride, mask_taps(params)
    offsets = np.arange(taps) - taps // 2
    source = np.arange(stride) + (size - stride) // 2 - stride * offsets[:, None]
    inside = ((source >= 0) & (source < size)).astype(np.float32)
    kernel = tensors["dec_post.2.weight"][:, :, source.clip(0, size - 1)] * inside
    bias = tensors["dec_post.2.bias"][np.tile(np.arange(params.mask_channels), stride)]
    return kernel.transpose(2, 0, 3, 1).reshape(taps, params.channels, -1), bias
