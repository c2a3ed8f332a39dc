"""DeepFilterNet3's tensors in the order of upstream's graphs, and the exact rewrites into our layers' weights."""

import numpy as np

from edgekit.importers import Tensors
from edgekit.models.deepfilternet3.params import DeepFilterNet3Params
from edgekit.models.gru import gru_weights

CHANNELS = 64
UNITS = 256
PATHWAY_FRAMES = 5
GROUPS = {"spec_embed": 32, "df_in": 8} | dict.fromkeys(
    ("encoder_in", "encoder_out", "erb_in", "erb_out", "df_skip", "df_out"), 16
)
"""The groups of each grouped linear layer."""
GRUS = ("encoder_gru", "erb_gru0", "erb_gru1", "df_gru0", "df_gru1")
Shapes = dict[str, tuple[int, ...]]


def weight_shapes(params: DeepFilterNet3Params) -> dict[str, Shapes]:
    """For each of the three ONNX files, its tensors in the order in which its nodes read them."""
    embedding, taps = CHANNELS * params.nb_erb // 4, 2 * params.df_order

    def conv(name: str, *shape: int) -> Shapes:
        return {f"{name}.weight": shape, f"{name}.bias": shape[:1]}

    def separable(name: str) -> Shapes:
        return {f"{name}_depthwise.weight": (CHANNELS, 1, 1, 3), **conv(name, CHANNELS, CHANNELS, 1, 1)}

    def linear(name: str, inputs: int, outputs: int) -> Shapes:
        return {f"{name}.weight": (GROUPS[name], inputs // GROUPS[name], outputs // GROUPS[name])}

    def gru(name: str) -> Shapes:
        return {f"{name}.W": (1, 3 * UNITS, UNITS), f"{name}.R": (1, 3 * UNITS, UNITS), f"{name}.B": (1, 6 * UNITS)}

    def unused_head(name: str, inputs: int) -> Shapes:
        return {f"{name}.weight": (inputs, 1), f"{name}.bias": (1,)}

    encoder: list[Shapes] = [
        conv("erb0", CHANNELS, 1, 3, 3),
        *(separable(f"erb{i}") for i in (1, 2, 3)),
        {"spec0_grouped.weight": (CHANNELS, 1, 3, 3)},
        conv("spec0", CHANNELS, CHANNELS, 1, 1),
        separable("spec1"),
        linear("spec_embed", CHANNELS * params.nb_df // 2, embedding),
        linear("encoder_in", embedding, UNITS),
        gru("encoder_gru"),
        linear("encoder_out", UNITS, embedding),
        unused_head("local_snr", embedding),
    ]
    erb_decoder: list[Shapes] = [
        linear("erb_in", embedding, UNITS),
        gru("erb_gru0"),
        gru("erb_gru1"),
        linear("erb_out", UNITS, embedding),
        *(conv(f"skip{i}", CHANNELS, 1, 1, 1) | separable(f"up{i}") for i in (3, 2, 1)),
        conv("skip0", CHANNELS, 1, 1, 1),
        conv("gains", 1, CHANNELS, 1, 3),
    ]
    df_decoder: list[Shapes] = [
        linear("df_in", embedding, UNITS),
        gru("df_gru0"),
        gru("df_gru1"),
        linear("df_skip", embedding, UNITS),
        {"pathway_grouped.weight": (taps, CHANNELS // 2, PATHWAY_FRAMES, 1)},
        conv("pathway", taps, taps, 1, 1),
        unused_head("df_alpha", UNITS),
        linear("df_out", UNITS, params.nb_df * taps),
    ]
    files = {"enc.onnx": encoder, "erb_dec.onnx": erb_decoder, "df_dec.onnx": df_decoder}
    return {file: {name: shape for part in parts for name, shape in part.items()} for file, parts in files.items()}


def layer_weights(tensors: Tensors) -> dict[str, np.ndarray]:
    """The weights of our layers by Keras path."""
    weights = {}

    def put(layer: str, kernel: np.ndarray, bias: np.ndarray | None = None) -> None:
        weights[f"{layer}/kernel"] = kernel.reshape((1,) * (4 - kernel.ndim) + kernel.shape)
        if bias is not None:
            weights[f"{layer}/bias"] = bias

    for name in ("erb1", "erb2", "erb3", "spec1", "up3", "up2", "up1", "pathway", "gains"):
        put(name, tensors[f"{name}.weight"].transpose(2, 3, 1, 0), tensors[f"{name}.bias"])
    for name in ("erb1", "erb2", "erb3", "spec1", "up3"):
        put(f"{name}_depthwise", tensors[f"{name}_depthwise.weight"].transpose(2, 3, 0, 1))
    for name in ("skip0", "skip1", "skip2", "skip3"):
        put(name, tensors[f"{name}.weight"].transpose(2, 3, 0, 1), tensors[f"{name}.bias"])
    # A transposed convolution of stride 2 gives y[2i] = w1 x[i] and y[2i+1] = w2 x[i] + w0 x[i+1].
    for name in ("up2", "up1"):
        taps = tensors[f"{name}_depthwise.weight"].transpose(2, 3, 0, 1)
        put(f"{name}_even", taps[:, [1]])
        put(f"{name}_odd", taps[:, [2, 0]])
    for name in GROUPS:
        put(name, tensors[f"{name}.weight"].transpose(1, 0, 2))
    for name in GRUS:
        for layer, arrays in gru_weights(*(tensors[f"{name}.{part}"] for part in "WRB")).items():
            put(f"{name}_{layer}", *arrays)

    # Past frames are channels, oldest first. The spectrum's grouped and pointwise convolutions fold into one.
    put("erb0", tensors["erb0.weight"][:, 0].transpose(2, 1, 0), tensors["erb0.bias"])
    grouped = tensors["spec0_grouped.weight"].reshape(2, CHANNELS // 2, 3, 3)
    folded = np.einsum("gmtf,ogm->ftgo", grouped, tensors["spec0.weight"].reshape(CHANNELS, 2, -1))
    put("spec0", folded.reshape(3, 6, CHANNELS), tensors["spec0.bias"])
    # Each frame's products with all of the pathway's taps, that of the present frame first.
    for group, taps in enumerate(np.split(tensors["pathway_grouped.weight"][:, :, ::-1, 0], 2)):
        put(f"pathway{group}", taps.transpose(1, 2, 0).reshape(CHANNELS // 2, -1))
    return weights
