"""A program that copies the Keras .h5 file on its standard input, and prints the model's configuration.

Its arguments are the path of the copy, and the most bytes of weights to accept.
The copy holds only numbers and text from the file itself, and none of the options that Keras 3 no longer takes.
"""

import io
import json
import sys
from typing import Any

import h5py

_OBSOLETE = {
    **dict.fromkeys(("LSTM", "GRU", "SimpleRNN", "RNN"), ("time_major",)),
    **dict.fromkeys(("Conv1DTranspose", "Conv2DTranspose"), ("groups",)),
    **dict.fromkeys(
        ("DepthwiseConv1D", "DepthwiseConv2D", "SeparableConv1D", "SeparableConv2D"),
        ("groups", "kernel_initializer", "kernel_regularizer", "kernel_constraint"),
    ),
}


def _without_obsolete_options(entry: dict[str, Any]) -> dict[str, Any]:
    for option in _OBSOLETE.get(str(entry.get("class_name")), ()):
        if entry["config"].pop(option, None) is True:
            sys.exit(f"layer {entry['config'].get('name')!r} has {option}, which Keras 3 lacks")
    return entry


def _copy(source: h5py.Group, target: h5py.Group, spare_bytes: int) -> int:
    """Gives how many more bytes may be copied."""
    target.attrs.update(source.attrs)
    for name in source:
        if not isinstance(source.get(name, getlink=True), h5py.HardLink):
            sys.exit("it links to data elsewhere")
        item = source[name]
        # Each item counts for something, so that groups which contain each other come to an end.
        spare_bytes -= 4096 + (item.nbytes if isinstance(item, h5py.Dataset) else 0)
        if spare_bytes < 0:
            sys.exit("its weights are past the limit")
        if isinstance(item, h5py.Group):
            spare_bytes = _copy(item, target.create_group(name), spare_bytes)
        elif item.external or item.is_virtual:
            sys.exit("it links to data elsewhere")
        else:
            target[name] = item[()]
    return spare_bytes


def main() -> None:
    with h5py.File(io.BytesIO(sys.stdin.buffer.read())) as source, h5py.File(sys.argv[1], "w") as target:
        if "model_config" not in source.attrs:
            sys.exit("it holds only weights, with no layers")
        config = json.dumps(json.loads(source.attrs["model_config"], object_hook=_without_obsolete_options))
        _copy(source["model_weights"], target.create_group("model_weights"), int(sys.argv[2]))
        target.attrs["model_config"] = config
    sys.stdout.write(config)


if __name__ == "__main__":
    main()
