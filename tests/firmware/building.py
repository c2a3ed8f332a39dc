"""Renders bundles again without exporting them, and builds programs around them."""

import subprocess
from dataclasses import replace

from edgekit.bundle.folder import write_bundle
from edgekit.bundle.manifest import WeightSource
from edgekit.bundle.render import Recipe, Renderer
from edgekit.bundle.targets import load_target
from edgekit.runners.toolchain import CORES, GCC, STRICT, build_host, build_image, run_image
from tests.needs import require_emulator, require_programs

CLANG = "clang-19"
HOST, M55, M4 = "host", "cortex-m55", "cortex-m4"


def renderer_of(bundle, whole_graph=None, **changes):
    """At float32, the network is the bundle's own reference."""
    m, reference = bundle.manifest, bundle.read("reference.tflite")
    recipe = Recipe(m.name, m.precision, m.engine, m.target, m.weights, m.pipeline, m.preset, m.params, m.settings)
    if "settings" in changes:
        recipe = replace(recipe, pipeline=bundle.family.pipeline(changes["settings"]))
    recipe = replace(recipe, **changes)
    return Renderer(recipe, reference if recipe.precision == "float32" else bundle.network, reference, whole_graph)


def graph_renderer(net, name="net", engine="native"):
    """A tensor-level bundle of a tests.compiler.net.Net."""
    precision = {"int16": "int16x8"}.get(net.dtype.name, net.dtype.name)
    recipe = Recipe(name, precision, engine, load_target(M55), WeightSource(name="random"))
    return Renderer(recipe, net.tflite(), net.tflite())


def write(renderer, folder):
    return write_bundle(folder, renderer.manifest, renderer.files())


def tool(*command, data=b""):
    """The output of a command that must succeed without a word on standard error."""
    require_programs(str(command[0]))
    done = subprocess.run(list(map(str, command)), input=data, capture_output=True, timeout=600)
    assert done.returncode == 0 and not done.stderr, f"status {done.returncode}: {done.stderr.decode()}"
    return done.stdout


def source(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


def selftest_main(folder, *names):
    """A program whose status is 0 when every one of these bundles passes its self-test."""
    lines = [f'#include "{name}.h"\nEK_PLACE_CONTEXT static {name}_ctx {name}_context;' for name in names]
    calls = " | ".join(f"{name}_selftest(&{name}_context)" for name in names)
    return source(folder, "main.c", "\n".join([*lines, f"int main(void) {{ return {calls}; }}\n"]))


def includes(*bundles):
    return [f"-I{bundle.path}/include" for bundle in bundles]


def build(bundles, sources, folder, where=HOST, flags=("-O2",), clang=False):
    """A program of these sources and bundles, in which any warning is an error.

    To save time, the stream interface is compiled only for sources that call it.
    """
    streams = any(b"_stream_init" in file.read_bytes() for file in sources)
    own = [file for bundle in bundles for file in bundle.c_sources.files if streams or file.stem[-7:] != "_stream"]
    sources = [*own, *sources]
    flags = [*STRICT, *includes(*bundles), *flags]
    compiler = CLANG if clang else "gcc" if where == HOST else GCC
    require_programs(compiler)
    if where == HOST:
        return build_host(sources, folder / "program", flags, [compiler])
    require_emulator()
    return build_image(sources, folder / "program.elf", where, flags, compiler)


def run(program, where=HOST, data=b""):
    """Its output. It must end with status 0."""
    return tool(program, data=data) if where == HOST else run_image(program, where, data)


def cross_compile(file, folder, core, *flags):
    output = folder / f"{file.stem}.o"
    tool(GCC, *CORES[core].flags, *STRICT, *flags, "-c", file, "-o", output)
    return output


def symbols(file):
    """(name, nm's letter, section, address) of each symbol of a cross-compiled file."""
    rows = [line.split("|") for line in tool("arm-none-eabi-nm", "--format=sysv", file).decode().splitlines()]
    return [(r[0].strip(), r[2].strip(), r[6].strip(), int(r[1].strip() or "0", 16)) for r in rows if len(r) == 7]
