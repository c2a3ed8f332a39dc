"""Where a convolution's inputs lie. The inputs of one output position, its row, are a few runs of elements."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from edgekit.compiler.ir.records import Array, End, Int32, Record, RecordArray
from edgekit.compiler.ir.views import Buffer, View


class Segment(Record, c_type="ek_segment"):
    second: Int32
    offset: Int32
    row_step: Int32
    step: Int32
    count: Int32
    at: Int32


def placed_in_turn(segments: Sequence[Segment], room_for: Callable[[int], int]) -> list[Segment]:
    """Sets each `at` so that the segments follow one another. `room_for` gives the room that so many elements take."""
    starts = accumulate((room_for(segment.count) for segment in segments), initial=0)
    return [replace(segment, at=start) for segment, start in zip(segments, starts, strict=False)]


class Rows(Record, c_type="ek_rows"):
    segments: RecordArray[Segment]
    end: End[Segment]
    planes: Int32
    rows: Int32
    depth: Int32
    row_step: Int32
    plane_steps: tuple[Int32, Int32, Int32]
    group_weights: Int32
    group_channels: Int32


@dataclass(frozen=True)
class ConvOperands:
    """A convolution's inputs and output as its kernels address them."""

    segments: list[Segment]
    """Their places in the kernel's scratch, `at`, are not yet set."""
    first: View
    second: View
    """The other side of a concatenation, or else the same as `first`."""
    output: View
    output_steps: list[int]
    plane_steps: tuple[int, int, int]

    @classmethod
    def of(cls, inputs: Sequence[View], output: View) -> "ConvOperands | None":
        """Each input is one segment as [plane][row][element]. The output is [plane][row][channel].

        Gives None unless all are evenly spaced, and the inputs can be reached from two pointers.
        """
        segments = []
        sources: dict[tuple[Buffer, int], View] = {}
        for view in inputs:
            steps = view.steps()
            if steps is None:
                return None
            plane_step, row_step, step = steps
            source = sources.setdefault((view.buffer, plane_step), view)
            second, offset = source is not inputs[0], view.start - source.start
            segments.append(
                Segment(second=second, offset=offset, row_step=row_step, step=step, count=view.shape[2], at=0)
            )
        output_steps = output.steps()
        if output_steps is None or not 1 <= len(sources) <= 2:
            return None
        first, last = (list(sources)[k] for k in (0, -1))
        return cls(segments, sources[first], sources[last], output, output_steps, (first[1], last[1], output_steps[0]))

    @property
    def pointers(self) -> tuple[View, View, View]:
        return self.first, self.second, self.output

    def rows(self, segments: Sequence[Segment], matrix: np.ndarray, parameters: Array) -> Rows:
        """`matrix` is the padded [group][channel][depth]. `parameters` are those of the channels of all groups."""
        array, groups = RecordArray("segments", segments), len(matrix)
        return Rows(
            segments=array,
            end=End(array),
            planes=self.output.shape[0],
            rows=self.output.shape[1],
            depth=matrix.shape[2],
            row_step=self.output_steps[1],
            plane_steps=self.plane_steps,
            group_weights=matrix[0].size if groups > 1 else 0,
            group_channels=parameters.values.size // groups if groups > 1 else 0,
        )
