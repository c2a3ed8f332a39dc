"""The one naming rule for states: output `state_out_k` is fed back as input `state_in_k`."""

import re
from collections.abc import Iterable

from edgekit.errors import InputError

_STATE = re.compile(r"state_(in|out)_(\d+)")


def state_in(k: int) -> str:
    return f"state_in_{k}"


def state_out(k: int) -> str:
    return f"state_out_{k}"


def signals(names: Iterable[str]) -> list[str]:
    """The names that are not states, sorted."""
    return sorted(name for name in names if not _STATE.fullmatch(name))


def state_pairs(inputs: Iterable[str], outputs: Iterable[str]) -> list[tuple[str, str]]:
    """The (input, output) names of every state, in numeric order. Refuses a state that lacks its other end."""
    ins, outs = ({name for name in names if _STATE.fullmatch(name)} for names in (inputs, outputs))
    numbers = sorted({name.rsplit("_", 1)[1] for name in ins | outs}, key=int)
    pairs = [(f"state_in_{k}", f"state_out_{k}") for k in numbers]
    missing = [f"input {a}" for a, _ in pairs if a not in ins] + [f"output {b}" for _, b in pairs if b not in outs]
    if missing:
        raise InputError(f"The model lacks {', '.join(missing)}. Every state_in_k needs a state_out_k, and back.")
    return pairs
