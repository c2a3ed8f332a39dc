"""Training and adapting FastEnhancer's weights. JAX is imported only when training starts."""

from edgekit.common.lazy import lazy_exports

__getattr__, __all__ = lazy_exports(__name__, {"run": ["train"]})
