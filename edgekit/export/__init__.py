"""From weights or a Keras model to a bundle. TensorFlow is imported once the arguments have been checked."""

from edgekit.common.lazy import lazy_exports

__getattr__, __all__ = lazy_exports(__name__, {"own_model": ["export_model"], "preset": ["export_preset"]})
