"""The model families: their params, Keras models, float stages and weight mappings."""

from edgekit.common.lazy import lazy_exports

__getattr__, __all__ = lazy_exports(
    __name__,
    {
        "deepfilternet3.params": ["DeepFilterNet3Params"],
        "fastenhancer.config": ["params_from_config"],
        "fastenhancer.mapping": ["FASTENHANCER_T_ONNX", "fastenhancer_mapping"],
        "fastenhancer.params": ["FastEnhancerParams", "resolve_fastenhancer"],
        "fastenhancer.tensors": ["fastenhancer_weight_shapes"],
        "spec": ["ModelSpec", "build"],
    },
)
