"""Whether a bundle fits its target and keeps up, estimated without a cross compiler."""

from dataclasses import dataclass

from edgekit.bundle.costs import Work, cost
from edgekit.bundle.manifest import AudioInfo, Estimate, Manifest
from edgekit.bundle.targets import Target, builtin_targets
from edgekit.errors import InputError

# A manifest without cycles or weight bytes was written under these assumptions, which never change.
_EARLIER_CYCLES_PER_INSTRUCTION = 1.5
_EARLIER_CODE_BYTES = {"native": 12_000, "tflm": 110_000}

_CODE_BYTES = {"native": 5_000, "tflm": 110_000}
"""All code but the generated kernels."""
_STACK_BYTES = {"native": 512, "tflm": 1536}


@dataclass(frozen=True)
class Fit:
    summary: str
    warnings: list[str]


def estimate(
    work: Work, core: str, precision: str, engine: str, constant_bytes: int, generated_bytes: int, context_bytes: int
) -> Estimate:
    return Estimate(
        flash_bytes=constant_bytes + generated_bytes + _CODE_BYTES[engine],
        ram_bytes=context_bytes + _STACK_BYTES[engine],
        instructions=cost(work, core, precision, engine, "instructions"),
        cycles=cost(work, core, precision, engine, "cycles"),
        weight_bytes=constant_bytes,
    )


def estimated_cycles(needs: Estimate, counted_instructions: int | None = None) -> int:
    """The cycles of a call. A count of its instructions corrects the estimate in proportion."""
    cycles = needs.instructions * _EARLIER_CYCLES_PER_INSTRUCTION if needs.cycles is None else needs.cycles
    return round(cycles * counted_instructions / max(1, needs.instructions) if counted_instructions else cycles)


def weight_bytes(manifest: Manifest) -> int:
    """The bytes of weights and tables that each call reads at least once."""
    needs = manifest.estimate
    if needs.weight_bytes is None:
        return needs.flash_bytes - _EARLIER_CODE_BYTES[manifest.engine]
    return needs.weight_bytes


def loads(cycles: int, audio: AudioInfo, target: Target) -> dict[float, float]:
    """The share of the core's time at each of its clocks."""
    cycles_per_second = cycles * audio.sample_rate / audio.hop
    return {mhz: cycles_per_second / (mhz * 1e6) for mhz in sorted(target.clocks_mhz)}


def describe_loads(shares: dict[float, float]) -> str:
    return "load " + ", ".join(f"{share:.0%} at {mhz:g} MHz" for mhz, share in shares.items())


def thousands(count: int) -> str:
    return f"{count / 1000:,.{0 if count >= 10_000 else 1}f} K"


def describe_speed(cycles: int, weights: int, audio: AudioInfo | None, target: Target) -> str:
    """The cycles of a call, the load that they make, and the reads of weights that could make a board slower."""
    text = f"{thousands(cycles)} modelled cycles a {'hop' if audio else 'step'}"
    if audio:
        text += f"; {describe_loads(loads(cycles, audio, target))}"
    return f"{text}, if reading {thousands(weights)}B of weights for each call never waits"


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
    assert needs.cycles is not None and needs.weight_bytes is not None
    summary += f", {describe_speed(needs.cycles, needs.weight_bytes, audio, target)}"
    warnings = []
    if audio:
        shares = loads(needs.cycles, audio, target)
        if min(shares.values()) > 0.9:
            warnings.append(
                f"Unlikely to keep up in real time: about {min(shares.values()):.0%} of the core at its fastest, "
                f"{max(shares):g} MHz. Use a smaller preset, a narrower precision or a faster part."
            )
    if target.ram_bytes and needs.ram_bytes > target.ram_bytes:
        warnings.append("The context is too large for the default RAM. Put it in shared SRAM with EK_PLACE_CONTEXT.")
    return Fit(f"{summary}.", warnings)
