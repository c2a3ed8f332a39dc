"""Checks that read the bundle's files and run nothing."""

from edgekit.bundle.fit import describe_speed, estimated_cycles, loads, shortages, weight_bytes
from edgekit.bundle.folder import MODEL, Bundle
from edgekit.bundle.manifest import Interface
from edgekit.compiler.passes import run_passes
from edgekit.graph.reader import read_graph
from edgekit.profile import WorstCall
from edgekit.verify.result import Outcome, judged

_VALUE_TYPES = {"int8": "int8", "int16x8": "int16", "float32": "float32"}


def files(bundle: Bundle) -> Outcome:
    changes = bundle.changes()
    return judged(not changes, "; ".join(changes) or f"{len(bundle.manifest.files)} files match their hashes")


def ties(bundle: Bundle) -> Outcome:
    found = Interface.of(read_graph(bundle.read(MODEL)))
    untied = [a for a, b in found.state_pairs if found.inputs[a].storage != found.outputs[b].storage]
    if untied:
        return "fail", f"{', '.join(untied)}: input and output differ in shape, type, scale or zero point"
    if found != bundle.manifest.tensors:
        return "fail", "the model's inputs and outputs are not those of the manifest and the headers"
    return "pass", f"{len(found.state_pairs)} pairs, each with one scale and zero point"


def types(bundle: Bundle) -> Outcome:
    expected = _VALUE_TYPES[bundle.manifest.precision]
    tensors = read_graph(bundle.read(MODEL)).tensors
    if not bundle.manifest.preset:
        found = sorted({tensor.dtype.name for tensor in tensors if tensor.data is None})
        # A user's own file may have ends of other types. An int8 model that edgekit made normalizes in int16.
        is_as_made = bundle.manifest.source_is_integer or expected == "float32" or set(found) <= {expected, "int16"}
        return judged(is_as_made and expected in found, f"the activations are {', '.join(found)}")
    others = [t.name for t in tensors if t.dtype != expected and (t.data is None or t.dtype.kind == "f")]
    return judged(
        not others, f"not {expected}: {', '.join(others[:3])}" if others else f"every activation is {expected}"
    )


def operators(bundle: Bundle) -> Outcome:
    graph = read_graph(bundle.network)
    run_passes(graph, "check")
    kinds = {op.name for op in graph.operators}
    return "pass", f"TFLite Micro has all {len(kinds)} kinds in the network, and there is no loop"


def memory(bundle: Bundle) -> Outcome:
    needs, target = bundle.manifest.estimate, bundle.manifest.target
    short = shortages(needs, target)
    sizes = f"about {needs.flash_bytes / 1000:,.0f} KB of flash and {needs.ram_bytes / 1000:,.0f} KB of RAM"
    return judged(not short, "; ".join(short) or f"{sizes} on {target.name}")


def real_time(bundle: Bundle, worst: WorstCall | None) -> Outcome:
    """By the modelled cycles of the worst hop if the emulator ran, and otherwise by export's estimate of them."""
    manifest, target = bundle.manifest, bundle.manifest.target
    assert manifest.audio
    if worst is None:
        cycles, source = estimated_cycles(manifest.estimate), "estimated at export"
    else:
        cycles = worst.cycles_or_estimate(manifest.estimate)
        source = "estimated from counted instructions" if worst.cycles is None else "from the emulator's trace"
    shares = loads(cycles, manifest.audio, target)
    detail = f"{describe_speed(cycles, weight_bytes(manifest), manifest.audio, target)} ({source})"
    if min(shares.values()) <= 1:
        return "pass", detail
    remedy = "--engine native" if manifest.engine == "tflm" else "a smaller preset, a narrower precision"
    return "fail", f"cannot keep up on {target.name}: {detail}. Use {remedy} or a faster part"


CHECKS = {"Files": files, "State pairs": ties, "Tensor types": types, "Operators": operators, "Memory": memory}
