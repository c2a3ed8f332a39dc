"""Whether a network without audio stages stays close to float, on every frame and in every column of its outputs.

One figure for a whole output is easily fooled: by a large column beside a small one, by a constant offset, and by
rare events. So each column is also judged on its variation, and a classifier on its decisions.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgekit.compiler.operators import all_rules
from edgekit.compiler.operators.rule import Scales
from edgekit.graph.model import Graph
from edgekit.graph.tensor import Values
from edgekit.runners.base import StreamRunner, blocks_of, frame_count
from edgekit.verify.closed_loop import Agreement
from edgekit.verify.metrics import energies, ratio_db

OUTPUT_GATE_DB = 20.0
"""The least SNR of a whole output against float."""
COLUMN_GATE_DB = 14.0
"""The error in a column may be a fifth of its standard deviation."""
_RARE = 0.05
"""A probability whose mean is this near to 0 or 1 hardly varies. It is judged as if it varied by this much.

So is a class of a softmax, whose steps are fixed and for which the decisions count.
"""
_CLEAR_MARGIN = 0.2
"""A decision is clear when the winner leads by this much. Closer ones may go either way in any arithmetic."""
_MOST_CHANGED = 0.1
"""The share of a class's clear decisions that may be lost, and the share that may be added to them."""


@dataclass(frozen=True)
class TensorAgreement:
    """That of one output. `column_db` is the worst column's variation over its error."""

    output: str
    whole: Agreement
    column: int
    column_db: float
    wrong_decisions: str | None

    @property
    def passed(self) -> bool:
        return self.whole.passed and self.column_db >= COLUMN_GATE_DB and not self.wrong_decisions

    @property
    def margin(self) -> float:
        """Decibels to spare. Of two networks that pass, the one with more is better."""
        return min(self.whole.margin, self.column_db - COLUMN_GATE_DB)

    def __str__(self) -> str:
        column = (
            f"column {self.column} has {self.column_db:.1f} dB on its variation (at least {COLUMN_GATE_DB:g} needed)"
        )
        return "; ".join(filter(None, [f"{self.output}: {self.whole}", column, self.wrong_decisions]))


def tensor_agreement(
    sequences: Sequence[Values], graph: Graph, runner: StreamRunner, reference: StreamRunner, macs: int = 0
) -> TensorAgreement:
    """That of the signal output which agrees least. `graph` is the float model's."""
    judges = {name: _Judge(name, graph) for name in reference.signal_outputs}
    for sequence in sequences:
        runner.reset()
        reference.reset()
        length, done = frame_count(sequence), 0
        for block in blocks_of(sequence, reference):
            exact, found = reference.run_real(block), runner.run_real(block)
            places = np.arange(done, done + frame_count(block))
            quarter = max(1, length // 4)
            for name, judge in judges.items():
                judge.add(exact[name], found[name], places < quarter, places >= length - quarter)
            done += frame_count(block)
    return min((judge.result() for judge in judges.values()), key=lambda each: (each.passed, each.margin))


class _Judge:
    """Sums for one output. Its columns run along its last axis that is longer than one."""

    def __init__(self, name: str, graph: Graph) -> None:
        self._name = name
        shape = graph.tensors[graph.outputs[name]].shape
        self._columns = next((size for size in reversed(shape) if size > 1), 1)
        self._is_probability, self._is_choice = _kind(graph, graph.outputs[name])
        self._frames = 0
        self._origin = self._sums = self._squares = self._errors = np.zeros(())
        self._energies = np.zeros((3, 2))
        """Of the signal and of the error: over all frames, and in the first and the last quarter of each stream."""
        self._decisions = np.zeros((3, 2 * self._columns), int)
        """For each class: float's clear decisions for it, those that were lost, and those that were added."""

    def add(self, exact: np.ndarray, found: np.ndarray, at_start: np.ndarray, at_end: np.ndarray) -> None:
        exact, found = (values.reshape(len(values), -1, self._columns).astype(float) for values in (exact, found))
        if not self._frames:
            # Sums are taken from the first frame, so that a large offset does not swallow the variation.
            self._origin = exact[0]
        self._frames += len(exact)
        self._sums = self._sums + (exact - self._origin).sum(axis=0)
        self._squares = self._squares + np.square(exact - self._origin).sum(axis=0)
        self._errors = self._errors + np.square(found - exact).sum(axis=0)
        self._energies += [energies(exact[part], found[part]) for part in (slice(None), at_start, at_end)]
        if self._is_probability:
            self._count_decisions(exact.reshape(-1, self._columns), found.reshape(-1, self._columns))

    def _count_decisions(self, exact: np.ndarray, found: np.ndarray) -> None:
        if self._is_choice:
            best = np.sort(exact, axis=1)[:, -2:]
            is_clear = best[:, -1] - best[:, 0] > _CLEAR_MARGIN
            meant, given = exact.argmax(axis=1)[is_clear], found.argmax(axis=1)[is_clear]
        else:
            # Each column decides between two classes of its own, no and yes.
            is_clear, first = np.abs(2 * exact - 1) > _CLEAR_MARGIN, 2 * np.arange(self._columns)
            meant, given = (first + (exact > 0.5))[is_clear], (first + (found > 0.5))[is_clear]
        for row, classes in enumerate((meant, meant[meant != given], given[meant != given])):
            self._decisions[row] += np.bincount(classes, minlength=2 * self._columns)

    def result(self) -> TensorAgreement:
        means = self._origin + self._sums / self._frames
        variances = (self._squares / self._frames - np.square(self._sums / self._frames)).mean(axis=0)
        powers, errors = np.square(means).mean(axis=0), self._errors.mean(axis=0) / self._frames
        # A constant column is judged on its value. One that is always zero is left to the whole output's figure.
        scales = np.where(variances > 1e-10 * powers, variances, np.where(powers > 0, powers, np.inf))
        if self._is_probability:
            is_rare = np.abs(means.mean(axis=0) - 0.5) > 0.5 - _RARE
            scales = np.where(is_rare | self._is_choice, np.maximum(scales, _RARE**2), scales)
        decibels = np.array([ratio_db(scale, error) for scale, error in zip(scales, errors, strict=True)])
        worst = int(np.argmin(np.nan_to_num(decibels, nan=-np.inf)))
        overall, start, end = (ratio_db(*row) for row in self._energies)
        whole = self._whole(overall, start, end)
        return TensorAgreement(self._name, whole, worst, float(decibels[worst]), self._wrong_decisions())

    def _whole(self, overall: float, start: float, end: float) -> Agreement:
        if self._is_probability:
            # A detector is silent nearly all the time, so its energy gets the same floor as its columns.
            values = self._frames * self._origin.size * np.array([1, 0.25, 0.25])
            floors = np.maximum(self._energies[:, 0], values * _RARE**2)
            overall, start, end = (ratio_db(*pair) for pair in zip(floors, self._energies[:, 1], strict=True))
        return Agreement(overall, start, end, OUTPUT_GATE_DB)

    def _wrong_decisions(self) -> str | None:
        meant, lost, added = self._decisions
        is_wrong = np.maximum(lost, added) > _MOST_CHANGED * meant
        if not is_wrong.any():
            return None
        k = int(np.argmin(np.where(is_wrong, meant, np.inf)))
        label = f"class {k}" if self._is_choice else f"column {k // 2} being {('low', 'high')[k % 2]}"
        return f"of float's {meant[k]} clear decisions for {label}, {lost[k]} are lost, and {added[k]} others are added"


def _kind(graph: Graph, index: int) -> tuple[bool, bool]:
    """Whether the tensor holds probabilities, and whether each row of them is one choice among its columns."""
    producers = {output: op for op in graph.operators for output in op.outputs}
    rules = all_rules()
    while (op := producers.get(index)) and op.name in rules and rules[op.name].rearrange and len(op.inputs) <= 4:
        data = [k for k in op.inputs if graph.tensors[k].data is None]
        if len(data) != 1:
            break
        index = data[0]
    if op is None or op.name not in rules or rules[op.name].scales != Scales.ZERO_TO_ONE:
        return False, False
    return True, rules[op.name].on_int8 is None
