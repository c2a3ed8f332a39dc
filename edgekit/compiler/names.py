"""The names that layers, buffers and constants have in the generated C. All come from the model's own names."""

import re

from edgekit.compiler.ir.network import Network
from edgekit.compiler.ir.views import Buffer


class Names:
    """A name here is only a stem. The C adds an ending such as `_at` or `_weights`, so none can be a keyword."""

    def __init__(self, network: Network) -> None:
        assert network.layers is not None
        self._taken: set[str] = set()
        ports = (*network.inputs.values(), *network.outputs.values(), *network.states.values())
        self.buffers: dict[Buffer, str] = {buffer: self.unique(buffer.port or "") for buffer in ports}
        self.layers: list[str] = []
        for layer in network.layers:
            is_helper = layer.kind in ("copy", "pad")
            self.layers.append(self.unique(f"{layer.name}_{layer.kind}" if is_helper else layer.name))
        # A buffer is named for the first layer that computes into it, or else for the first that copies into it.
        writers = sorted(
            zip(network.layers, self.layers, strict=True), key=lambda pair: pair[0].kind in ("copy", "pad")
        )
        for layer, name in writers:
            self.buffers.setdefault(layer.output.buffer, name)

    def unique(self, text: str) -> str:
        """The nearest identifier that is not yet taken. A second use of a name gets `_2`, and so on."""
        stem = re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_")
        if not stem[:1].isalpha() or stem.split("_")[0] == "ek":
            stem = f"layer_{stem}".rstrip("_")
        name, count = stem, 1
        while name in self._taken:
            count += 1
            name = f"{stem}_{count}"
        self._taken.add(name)
        return name
