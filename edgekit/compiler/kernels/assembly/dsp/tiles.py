"""The product of a tile of up to four rows with all channels of a matrix, one channel at a time.

`smlad` multiplies pairs of int16. A group is four elements of the depth: one word of int8 weights, which makes two
pairs. The im2col holds the first pair of each row, then the second pair of each, and so on.
Each channel is packed as its bias, its weights, and its other parameters.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from edgekit.compiler.kernels.assembly.code import Access, Counter, Frame, Holds, Item, Seek, constant, listed, loop
from edgekit.compiler.kernels.assembly.dsp import requantize
from edgekit.compiler.kernels.assembly.function import SCALARS, assign, stack_argument
from edgekit.compiler.kernels.assembly.shapes import Product, Source

TILE_ROWS = 4
BYTE_ORDER = (0, 2, 1, 3)
"""`sxtb16` makes one pair of bytes 0 and 2, and another of bytes 1 and 3."""
_SUMS = [f"sum{row}" for row in range(TILE_ROWS)]
_INPUTS = [f"x{row}" for row in range(TILE_ROWS)]
WORDS = [f"word{k}" for k in range(2 * TILE_ROWS)]
"""Free between tiles, as are `source`, `count` and `spare`."""
_TURN_GROUPS = 8
_MAX_UNROLLED_GROUPS = 20


@dataclass(frozen=True)
class Tile:
    product: Product
    rows: int
    groups: int
    """So many are multiplied for each channel."""
    weight_size: int = 1
    is_banded: bool = False
    """Whether each channel has a word before its bias that says how many groups of zeros it skips."""

    @property
    def group_bytes(self) -> int:
        """In the im2col."""
        return 8 * self.rows

    @property
    def channel_bytes(self) -> int:
        return 4 * (self.is_banded + self.groups * self.weight_size + self.product.requantizer.parameter_count)

    @property
    def stacked(self) -> list[str]:
        """What each channel loads from the stack for its requantization."""
        return ["channels", "output", *requantize.header_names(self.product.requantizer)]

    @property
    def frame(self) -> Frame:
        zero_points = ["left_zero", "right_zero"] * (self.weight_size == 2)  # Those of a product of two tensors.
        return Frame(*self.stacked, "first", "second", "tiles", "planes", "turns", "scratch", *zero_points)

    @property
    def registers(self) -> dict[str, str]:
        free = SCALARS[2:]
        return {
            **{"weights": "r0", "im2col": "r1"},
            **assign([*_SUMS, *_INPUTS, "w0", "w1", "pair"], free),
            **assign([*_SUMS, "multiplier", "shift", *self.stacked], free),
            **assign([*WORDS, "source", "count", "spare"], free),
        }

    def take_arguments(self) -> list[Item]:
        frame = self.frame
        items: list[Item] = [f"strd r1, r2, {frame['first']}", f"str r3, {frame['output']}"]
        for name in requantize.header_names(self.product.requantizer):
            items += [requantize.from_header(name, "spare", "weights"), f"str spare, {frame[name]}"]
        return [*items, f"ldr im2col, {stack_argument(4)}", f"str im2col, {frame['scratch']}"]

    def multiply(self, start: int) -> list[Item]:
        """Computes the im2col's tile, and moves the output to the next. `start` is the first channel's position."""
        product, frame = self.product, self.frame
        _, row_step, channel_step = product.output_steps
        requantizer, end = product.requantizer, start + self.channel_bytes
        names = requantize.parameter_names(requantizer)
        body: list[Item] = [
            *self._accumulate(start),
            load_words(names, "weights", end - 4 * len(names)),
            f"ldm sp, {listed(self.stacked)}",
            Holds("output"),
        ]
        for row in reversed(range(self.rows)):
            body += requantize.requantize(requantizer, _SUMS[row])
            body.append(Access(f"str{'bh'[requantizer.size - 1]} {_SUMS[row]}", "output", row * row_step))
        body += [Seek("output", channel_step), "subs channels, #1", "strd channels, output, [sp]"]
        counted = [*constant("spare", product.channels), f"str spare, {frame['channels']}"]
        items = [
            Seek("im2col", 0),
            *counted,
            *loop(body, product.channels, Counter((), ()), weights=self.channel_bytes),
        ]
        if self.is_banded:
            items += [f"ldr im2col, {frame['scratch']}", Holds("im2col")]
        return items + frame.add("output", self.rows * row_step - product.channels * channel_step, "spare")

    def _accumulate(self, start: int) -> list[Item]:
        """The bias waits in the last row's accumulator, which is the last to get its first product."""
        bias, first = _SUMS[self.rows - 1], start + 4 + 4 * self.is_banded
        items: list[Item] = [Access(f"ldr {bias}", "weights", start)]
        if self.is_banded:
            shifts = [3 + bit for bit in range(3) if self.rows >> bit & 1]
            items = [Access(f"ldrd pair, {bias}", "weights", start)]
            items += [*(f"add im2col, im2col, pair, lsl #{shift}" for shift in shifts), Holds("im2col")]
        if self.groups <= _MAX_UNROLLED_GROUPS:
            items += self._groups(first, range(self.groups))
        else:
            turns = (self.groups - 1) // _TURN_GROUPS
            head = self.groups - turns * _TURN_GROUPS
            items += self._groups(first, range(head))
            items += loop(
                self._groups(first, range(head, head + _TURN_GROUPS)),
                turns,
                self.frame.counter("turns", turns, "pair"),
                weights=4 * self.weight_size * _TURN_GROUPS,
                im2col=self.group_bytes * _TURN_GROUPS,
            )
        return items + [Seek("im2col", self.groups * self.group_bytes)] * self.is_banded

    def _groups(self, first: int, groups: range) -> list[Item]:
        """`first` is the position of the channel's weights."""
        items: list[Item] = []
        words_a_group = self.weight_size
        for word in range(groups.start * words_a_group, groups.stop * words_a_group, 2):
            loaded = ["w0", "w1"][: groups.stop * words_a_group - word]
            items.append(load_words(loaded, "weights", first + 4 * word))
            for k, name in enumerate(loaded, word):
                if self.weight_size == 2:
                    items += self._pair(k, name, groups)
                else:
                    items += [f"sxtb16 pair, {name}", *self._pair(2 * k, "pair", groups)]
                    items += [f"sxtb16 pair, {name}, ror #8", *self._pair(2 * k + 1, "pair", groups)]
        return items

    def _pair(self, pair: int, weights: str, groups: range) -> list[Item]:
        """Multiplies one pair of each row. One load fetches several pairs of a short tile."""
        together = TILE_ROWS // self.rows
        place = (pair - 2 * groups.start) % together
        loaded = _INPUTS[: self.rows * min(together, 2 * groups.stop - pair)]
        items: list[Item] = [] if place else [load_words(loaded, "im2col", 4 * self.rows * pair)]
        for row in range(self.rows):
            addend = _SUMS[row if pair else self.rows - 1]
            items.append(f"smlad {_SUMS[row]}, {_INPUTS[place * self.rows + row]}, {weights}, {addend}")
        return items


def load_words(registers: Sequence[str], pointer: str, position: int) -> Access:
    if len(registers) > 2:
        return Access(f"ldm {listed(registers)}", pointer, position)
    return Access(f"{'ldrd' if len(registers) == 2 else 'ldr'} {', '.join(registers)}", pointer, position)


def tiles_of_plane(tile: Tile, sources: Sequence[Source], load: Callable[[Tile], list[Item]], start: int) -> list[Item]:
    """Multiplies all rows of a plane, and then moves to the next. `start` is the first channel's position."""
    product, frame = tile.product, tile.frame
    tiles, rest = divmod(product.rows, tile.rows)
    items = loop([*load(tile), *tile.multiply(start)], tiles, frame.counter("tiles", tiles, "spare"))
    if rest:
        short = replace(tile, rows=rest)
        items += [*load(short), *short.multiply(start)]
    if product.planes > 1:
        steps = {source.name: (source.plane_step, source.row_step) for source in sources}
        for name, (plane_step, row_step) in (steps | {"output": product.output_steps[:2]}).items():
            items += frame.add(name, plane_step - product.rows * row_step, "spare")
    return items
