"""Sets JAX up for this machine, and decides how a step's work is divided."""

import os
from dataclasses import dataclass

from edgekit.errors import MissingToolError

_CPU_STREAMS = 24
"""Streams for each core. Fewer are slower for each frame, and rows of a power of two collide in the cache."""
_MOST_CORES = 8
_GPU_STREAMS = 128


@dataclass(frozen=True)
class Machine:
    """A step has `shards` parts, each of `streams` streams."""

    description: str
    shards: int
    streams: int


def prepare_machine() -> Machine:
    """Call this before anything else imports JAX."""
    # XLA would leave half of an AVX-512 register unused.
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_prefer_vector_width=512")
    try:
        import jax
        import optax  # noqa: F401
    except ImportError as error:
        raise MissingToolError(
            f"Training needs the package {error.name}, which is part of the extra edgekit[train]. "
            "In edgekit's folder, run: pip install '.[train]'"
        ) from None
    # Each shard is then computed by the thread that asks for it.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    shards = min(cores, _MOST_CORES)
    device = jax.devices()[0]
    if device.platform == "cpu":
        return Machine(f"{shards} CPU core{'s' * (shards > 1)}", shards, _CPU_STREAMS)
    return Machine(device.device_kind, shards, _GPU_STREAMS // shards)
