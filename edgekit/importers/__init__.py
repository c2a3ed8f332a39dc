"""Weight files: finding them, reading them without running them, and assigning them to a Keras model."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from edgekit.common.lazy import lazy_exports

if TYPE_CHECKING:
    import numpy as np

Tensors = Mapping[str, "np.ndarray"]
"""A model's weights by name."""

__getattr__, __all__ = lazy_exports(
    __name__,
    {
        "locate": ["Located", "locate_weights"],
        "mapping": ["WeightMapping", "assign_weights", "check_tensors", "import_weights"],
    },
)
