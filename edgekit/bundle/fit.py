"""Whether a bundle fits its target and keeps up, estimated without a cross compiler."""

from dataclasses import dataclass

from edgekit.bundle.manifest import AudioInfo, Estimate
from edgekit.bundle.targets import Target, builtin_targets
from edgekit.compiler.operators import rule_of
from edgekit.errors import InputError
from edgekit.graph.model import Graph

CYCLES_PER_INSTRUCTION = 1.5
"""An assumption: a Helium instruction takes two cycles, partly overlapped, and a load two on the Cortex-M4."""

# Instructions for each multiply-add, each value that an operator computes, and each FFT point; fitted to the
# emulator's counts for the presets. By core and by the bytes of a value.
_COSTS = {
    ("cortex-m55", 1): (0.106, 2.9, 55),
    ("cortex-m55", 2): (0.222, 4.8, 55),
    ("cortex-m55", 4): (0.8, 28.0, 55),
    ("cortex-m4", 1): (0.95, 9.0, 200),
    ("cortex-m4", 2): (1.1, 20.0, 200),
    ("cortex-m4", 4): (3.0, 35.0, 200),
}
# How many times that TFLite Micro with CMSIS-NN takes, on FastEnhancer-T.
_MICRO_SLOWDOWN = dict(zip(_COSTS, (32, 5, 11, 7.6, 2.4, 2.2), strict=True))
_CODE_BYTES = {"native": 12_000, "tflm": 110_000}
_STACK_BYTES = {"native": 512, "tflm": 1536}


@dataclass(frozen=True)
class Fit:
    summary: str
    warnings: list[str]


def estimate(
    graph: Graph, macs: int, core: str, engine: str, constant_bytes: int, context_bytes: int, audio: AudioInfo | None
) -> Estimate:
    size = graph.tensors[next(iter(graph.inputs.values()))].dtype.itemsize
    per_mac, per_value, per_point = _COSTS[core, size]
    values = sum(graph.tensors[op.outputs[0]].size for op in graph.operators if rule_of(op).is_costly)
    network = (per_mac * macs + per_value * values) * (_MICRO_SLOWDOWN[core, size] if engine == "tflm" else 1)
    return Estimate(
        flash_bytes=constant_bytes + _CODE_BYTES[engine],
        ram_bytes=context_bytes + _STACK_BYTES[engine],
        instructions=int(round(network + per_point * (audio.n_fft if audio else 0), -3)),
    )


def loads(instructions: int, audio: AudioInfo, target: Target) -> dict[float, float]:
    """The share of the core's time at each of its clocks."""
    cycles_per_second = instructions * CYCLES_PER_INSTRUCTION * audio.sample_rate / audio.hop
    return {mhz: cycles_per_second / (mhz * 1e6) for mhz in sorted(target.clocks_mhz)}


def describe_loads(shares: dict[float, float]) -> str:
    each = ", ".join(f"{share:.0%} at {mhz:g} MHz" for mhz, share in shares.items())
    return f"load {each}, assuming {CYCLES_PER_INSTRUCTION} cycles an instruction"


def shortages(needs: Estimate, target: Target) -> list[str]:
    """What the target has too little of."""
    ram = target.ram_bytes and max(target.ram_bytes, target.shared_ram_bytes)
    sizes = {"flash": (needs.flash_bytes, target.flash_bytes), "RAM": (needs.ram_bytes, ram)}
    return [
        f"about {needed / 1000:,.0f} KB of {memory}, of which the target has {limit / 1000:,.0f} KB"
        for memory, (needed, limit) in sizes.items()
        if limit and needed > limit
    ]


def check_fit(needs: Estimate, audio: AudioInfo | None, target: Target) -> Fit:
    """Refuses a bundle that cannot fit, and warns of one that is unlikely to keep up."""
    if short := shortages(needs, target):
        parts = [part for part in builtin_targets().values() if part.flash_bytes and not shortages(needs, part)]
        elsewhere = f"It fits --target {', '.join(part.name for part in parts)}. Or use" if parts else "Use"
        smaller = "a smaller preset (the smallest is fastenhancer_t --int8)" if audio else "a smaller model, or --int8"
        raise InputError(
            f"This bundle does not fit {target.name}: it needs {' and '.join(short)}. {elsewhere} {smaller}."
        )
    summary = f"{needs.flash_bytes / 1000:,.0f} KB of flash, {needs.ram_bytes / 1000:,.0f} KB of RAM"
    summary += f", {needs.instructions / 1000:,.0f} K instructions a {'hop' if audio else 'step'}"
    warnings = []
    if audio:
        shares = loads(needs.instructions, audio, target)
        summary += f"; {describe_loads(shares)}"
        if min(shares.values()) > 0.9:
            warnings.append(
                f"Unlikely to keep up in real time: about {min(shares.values()):.0%} of the core at its fastest, "
                f"{max(shares):g} MHz. Use a smaller preset, a narrower precision or a faster part."
            )
    if target.ram_bytes and needs.ram_bytes > target.ram_bytes:
        warnings.append("The context is too large for the default RAM. Put it in shared SRAM with EK_PLACE_CONTEXT.")
    return Fit(f"{summary}.", warnings)
