"""Which of a model's inputs and outputs are states. Only names and the user can say so: shapes never decide."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from edgekit.errors import InputError, unknown_name
from edgekit.graph.editor import GraphEditor
from edgekit.graph.names import port_name
from edgekit.graph.states import signals, state_in, state_out, state_pairs
from edgekit.graph.tensor import Tensor

Pair = tuple[str, str]
"""An input, and the output that is fed back to it."""
NONE = "none"
_MOST_SUGGESTIONS = 24


@dataclass(frozen=True)
class StateChoice:
    """What the user has said with `--state`."""

    pairs: tuple[Pair, ...] = ()
    no_others: bool = False

    @classmethod
    def parse(cls, flags: Mapping[str, str] | Sequence[str] | str) -> "StateChoice":
        """From texts IN=OUT, or `none`, or from a mapping of inputs to outputs."""
        if isinstance(flags, Mapping):
            return cls(tuple(flags.items()), no_others=not flags)
        texts = [flags] if isinstance(flags, str) else list(flags)
        given = [[part.strip() for part in text.split("=")] for text in texts if text.lower() != NONE]
        if any(len(parts) != 2 for parts in given):
            raise InputError(f"Write each state as --state INPUT=OUTPUT, or give --state {NONE}.")
        return cls(tuple((source, target) for source, target in given), no_others=len(given) < len(texts))


def choose_pairs(editor: GraphEditor, choice: StateChoice) -> tuple[list[Pair], list[Pair]]:
    """The pairs that are states but are not yet named state_in_k, and those that only could be states.

    Raises InputError where the user must be asked.
    """
    inputs, outputs = (
        {name: editor.tensors[ports[name]] for name in ports if signals([name])}
        for ports in (editor.inputs, editor.outputs)
    )
    given = [(_find("input", source, inputs), _find("output", target, outputs)) for source, target in choice.pairs]
    for source, target in given:
        if source not in inputs or target not in outputs:
            raise InputError(f"--state names {source} or {target} twice. Each input and output has one partner.")
        _require_fit(source, inputs.pop(source), target, outputs.pop(target))
    # A model that uses edgekit's own names for states has said all there is to say.
    if choice.no_others or state_pairs(editor.inputs, editor.outputs) or len(inputs) < 2:
        return given, []

    possible = [(a, b) for a in inputs for b in outputs if _could_pair(inputs[a], outputs[b])]
    named = [pair for pair in possible if _names_say_pair(*pair)]
    sources, targets = {a for a, _ in named}, {b for _, b in named}
    # With audio_in and audio_out beside h_in and h_out, the names cannot tell which pair is the signal.
    if not len(named) == len(sources) == len(targets) < len(inputs):
        named, sources, targets = [], set(), set()
    left = [(a, b) for a, b in possible if a not in sources and b not in targets]
    if len(inputs) - len(sources) < 2:
        # The one input that is left is the signal.
        left = []
    if left and not given:
        flags = "".join(f"\n  --state {a}={b}    {inputs[a].shape}" for a, b in left[:_MOST_SUGGESTIONS])
        raise InputError(
            "Some outputs could be states that are fed back to inputs, and their names do not say. "
            f"Give a flag for each one that is a state. These would fit:{flags}\n"
            f"If none is a state, give --state {NONE}."
        )
    return given + named, left


def tie_pairs(editor: GraphEditor, pairs: Sequence[Pair]) -> None:
    """Name the pairs state_in_k and state_out_k, and give every state's output the shape and scale of its input."""
    if set(signals(editor.outputs)) == {target for _, target in pairs}:
        # A recurrent layer's state may be all that the model gives, so the caller gets a copy of it.
        copies = {name: editor.reshape(editor.outputs[name], editor.like(editor.outputs[name])) for _, name in pairs}
    else:
        copies = {}
    for source, target in pairs:
        number = free_state_number(editor)
        editor.inputs = {state_in(number) if name == source else name: k for name, k in editor.inputs.items()}
        editor.outputs = {state_out(number) if name == target else name: k for name, k in editor.outputs.items()}
    editor.outputs |= copies
    for source, target in state_pairs(editor.inputs, editor.outputs):
        editor.layer = target
        wanted, index = editor.inputs[source], editor.outputs[target]
        old, new = editor.tensors[wanted], editor.tensors[index]
        _require_fit(source, old, target, new)
        if (new.scale, new.zero_point) != (old.scale, old.zero_point):
            index = editor.add("QUANTIZE", [index], editor.like(wanted, new.shape))
        if new.shape != old.shape:
            index = editor.reshape(index, editor.like(wanted))
        editor.outputs[target] = index


def add_state(editor: GraphEditor, old: int, new: int) -> None:
    """Make these two tensors the ends of one more state."""
    number = free_state_number(editor)
    editor.inputs[state_in(number)] = old
    editor.outputs[state_out(number)] = new


def free_state_number(editor: GraphEditor) -> int:
    return next(number for number in range(len(editor.inputs) + 1) if state_in(number) not in editor.inputs)


def _find(side: str, name: str, ports: Mapping[str, Tensor]) -> str:
    """A port goes by its name in the signature, or by its tensor's name, as a viewer such as Netron shows it."""
    for known in ({port: port for port in ports}, {tensor.name: port for port, tensor in ports.items()}):
        if found := known.get(name) or known.get(port_name(name)):
            return found
    raise unknown_name(f"{side} in --state,", name, ports)


def _require_fit(source: str, old: Tensor, target: str, new: Tensor) -> None:
    if (old.size, old.dtype) != (new.size, new.dtype):
        raise InputError(
            f"{target} ({new.dtype} {new.shape}) cannot be fed back to {source} ({old.dtype} {old.shape}). "
            "The two ends of a state need one type and one size."
        )


def _could_pair(old: Tensor, new: Tensor) -> bool:
    return old.dtype == new.dtype and old.fits(new.shape)


def _names_say_pair(source: str, target: str) -> bool:
    source, target = source.lower(), target.lower()
    return target in (f"{source}_out", re.sub(r"_in(?=(_\d+)?$)", "_out", source)) and source != target
