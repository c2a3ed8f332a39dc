"""What the pools and reductions of both cores share: the walk over their windows.

A window that the border cuts is smaller. Each size of window gets loops of its own.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

from edgekit.compiler.ir.fixedpoint import INT32_MAX, Factor
from edgekit.compiler.kernels.assembly.code import Counter, Frame, Item, Step, loop
from edgekit.compiler.kernels.assembly.function import Signature
from edgekit.compiler.kernels.pool import AVERAGE, MAX, PoolAxis, PoolLayer

FRAME = Frame("batches", "lines", "rows")
_MAX_WINDOW_SIZES = 25
_UNROLLED_TAPS = 9
_TURN_TAPS = 4


@dataclass(frozen=True)
class _Run:
    """Neighbouring outputs along one axis, whose windows have one length."""

    first: int
    count: int
    start: int
    """Where the first window starts in the input."""
    stride: int
    length: int


def _runs(axis: PoolAxis) -> list[_Run]:
    def cut(output: int) -> tuple[int, int]:
        start = output * axis.stride - axis.padding
        return max(-start, 0), max(start + axis.window - axis.size, 0)

    runs = []
    for (before, after), group in groupby(range(axis.outputs), cut):
        first, *rest = group
        start = first * axis.stride - axis.padding + before
        runs.append(_Run(first, 1 + len(rest), start, axis.stride, axis.window - before - after))
    return runs


@dataclass(frozen=True)
class Window:
    """One window, for one block of channels. Positions are in bytes."""

    channels: int
    input: int
    output: int
    height: int
    width: int


@dataclass(frozen=True)
class PoolShape:
    layer: PoolLayer
    size: int
    is_aligned: bool
    """Whether each position of the input and of the output starts at a word."""

    @property
    def takes_largest(self) -> bool:
        return self.layer.mode == MAX

    @property
    def clamp(self) -> tuple[int, int]:
        return int(self.layer.low), int(self.layer.high)

    @property
    def signature(self) -> Signature:
        x, y, batches, channels = self.layer.x, self.layer.y, self.layer.batches, self.layer.channels
        return Signature(
            f"{'max' if self.takes_largest else 'sum'}_{channels}x{y.window * x.window}",
            f"{batches} x {y.outputs} x {x.outputs} windows of {y.window} x {x.window}, in {channels} channels.",
            ("input", "output"),
        )

    @property
    def can_be_generated(self) -> bool:
        """A sum must leave a bit to spare, and an average must be exact as a product."""
        layer = self.layer
        taps = min(layer.y.window, layer.y.size) * min(layer.x.window, layer.x.size)
        largest = taps << 8 * self.size
        if layer.mode == AVERAGE:
            largest *= taps
        is_exact = self.takes_largest or largest << max(layer.factor.shift, 0) < 2**30
        return is_exact and len(_runs(layer.y)) * len(_runs(layer.x)) <= _MAX_WINDOW_SIZES

    def factor(self, window: Window) -> Factor:
        """An average multiplies by a little more than 1 / taps, so that its halves round away from zero."""
        if self.layer.mode != AVERAGE:
            return self.layer.factor
        return Factor(multiplier=min(2**31 // (window.height * window.width) + 1, INT32_MAX), shift=0)

    def walk(self, block_channels: int, pool: Callable[[Window], Sequence[Item]]) -> list[Item]:
        """Loops over all windows and their blocks of channels. It needs the registers `blocks` and `spare`."""
        layer, position_bytes = self.layer, self.layer.channels * self.size
        line_bytes, output_line_bytes = layer.x.size * position_bytes, layer.x.outputs * position_bytes
        whole, rest = divmod(layer.channels, block_channels)
        block_bytes = block_channels * self.size

        def counted(items: list[Item], name: str, turns: int, input_step: int, output_step: int) -> list[Item]:
            return loop(items, turns, FRAME.counter(name, turns, "spare"), input=input_step, output=output_step)

        def blocks(y: _Run, x: _Run) -> list[Item]:
            start = y.start * line_bytes + x.start * position_bytes
            output = y.first * output_line_bytes + x.first * position_bytes
            first = Window(block_channels, start, output, y.length, x.length)
            last = Window(rest, start + whole * block_bytes, output + whole * block_bytes, y.length, x.length)
            items = loop(pool(first), whole, "blocks", input=block_bytes, output=block_bytes) if whole else []
            return [*items, *(pool(last) if rest else ())]

        image: list[Item] = []
        for y in _runs(layer.y):
            line: list[Item] = []
            for x in _runs(layer.x):
                line += counted(blocks(y, x), "rows", x.count, x.stride * position_bytes, position_bytes)
            image += counted(line, "lines", y.count, y.stride * line_bytes, output_line_bytes)
        return counted(image, "batches", layer.batches, layer.y.size * line_bytes, layer.y.outputs * output_line_bytes)

    def taps(
        self, window: Window, visit: Callable[[list[int]], list[Step]], inner: Callable[[int], Counter]
    ) -> list[Item]:
        """`visit` gives the steps for the taps at some positions, and `inner` counts the turns of the inner loop.

        The outer loop needs the register `height`.
        """
        step = self.layer.channels * self.size
        line_bytes, height, width = self.layer.x.size * step, window.height, window.width
        if height * width <= _UNROLLED_TAPS:
            return [*visit([window.input + y * line_bytes + x * step for y in range(height) for x in range(width)])]
        if width == self.layer.x.size:
            height, width = 1, height * width
        positions, turns = [window.input + x * step for x in range(_TURN_TAPS)], width // _TURN_TAPS
        line = loop(visit(positions), turns, inner(turns), input=_TURN_TAPS * step)
        line += visit([window.input + x * step for x in range(turns * _TURN_TAPS, width)])
        return loop(line, height, "height", input=line_bytes)
