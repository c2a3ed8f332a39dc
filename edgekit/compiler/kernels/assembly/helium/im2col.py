"""Loads the rows of a tile: into the registers where they stay, and otherwise into the im2col.

No load reaches outside a segment. The end of one is copied by a move that overlaps the move before it.
"""

from edgekit.compiler.kernels.assembly.code import Access, Holds, Item, Seek, Step, first_lanes, low_overhead_loop
from edgekit.compiler.kernels.assembly.helium.tiles import FRAME, Tile, strided_offsets
from edgekit.compiler.kernels.assembly.schedule import schedule_between_loops
from edgekit.compiler.kernels.assembly.shapes import ConvShape
from edgekit.compiler.kernels.segments import Segment

_TURN_MOVES = 4
_MAX_UNROLLED_MOVES = 12
_MOVES = {16: ("vldrb.8", "vstrb.8"), 8: ("vldrb.u16", "vstrb.16"), 4: ("vldrb.u32", "vstrb.32")}
"""By the bytes that they move."""


def clear_ends(tile: Tile) -> list[Step]:
    """The lanes past the depth must be zero. No copy of a row makes them anything else."""
    if tile.product.depth % tile.lanes == 0:
        return []
    ends = [tile.position(tile.steps - 1, row) for row in range(tile.rows)]
    return ["vmov.i32 w, #0", *(Access("vstrw.32 w", "im2col", end) for end in ends)]


def load_tile(shape: ConvShape, tile: Tile, meanwhile: list[Step]) -> list[Item]:
    """Also moves the pointers of the inputs, which are on the stack, to the next tile."""
    loader = _Loader(shape, tile)
    for number, source in enumerate(shape.sources):
        loader.items += [f"ldr source, {FRAME[source.name]}", Holds("source")]
        for segment in shape.segments:
            if segment.second == number:
                loader.copy(segment, source.is_aligned)
        loader.items += [Seek("source", loader.rows * source.row_step), f"str source, {FRAME[source.name]}"]
    if tile.is_split:
        loader.items += _split_bytes(tile)
    for (step, row), vector in tile.resident.items():
        if (step, row) not in loader.loaded:
            loader.items.append(Access(f"vldrw.32 {vector}", "im2col", tile.position(step, row)))
    return schedule_between_loops(tile.registers, loader.items, meanwhile, tile.is_hot and bool(meanwhile))


def _split_bytes(tile: Tile) -> list[Item]:
    """Turns each 16 values x into 16 low bytes and 16 high ones, where x - 128 = 256 * high + low."""
    body: list[Item] = [
        Access("vld20.8 {out0, out1}", "im2col", 0),
        Access("vld21.8 {out0, out1}", "im2col", 0),
        Access("vstrw.32 out1", "im2col", 16),
        "veor out0, out0, w",
        Access("vstrw.32 out0", "im2col", 0),
    ]
    return ["vmov.i8 w, #128", *low_overhead_loop(body, tile.steps, im2col=32)]


class _Loader:
    def __init__(self, shape: ConvShape, tile: Tile) -> None:
        self.items: list[Item] = []
        self.loaded: set[tuple[int, int]] = set()
        """The resident vectors that came straight from the input."""
        self.rows = 1 if tile.is_split else tile.rows
        self._tile, self._size = tile, shape.input_size
        # A gather keeps its offsets in x0, which must not yet hold a resident vector.
        self._loads_straight = not tile.is_split and all(s.step == self._size for s in shape.segments)

    def copy(self, segment: Segment, is_aligned: bool) -> None:
        size, count = self._size, segment.count
        is_contiguous = segment.step == size
        widths = [nbytes // size for nbytes in _MOVES] if is_contiguous else [4]
        width = next((width for width in widths if width <= count), 1)
        # A row's last vector is loaded under a predicate if it is all from this segment.
        is_last = segment.at + count == self._tile.product.depth
        has_predicate = is_contiguous and is_last and segment.at * size % 16 == 0
        if has_predicate:
            width = 16 // size
        if width > 1 and not is_contiguous:
            self.items += strided_offsets("x0", segment.step)

        def moves(firsts: range | list[int], may_stay: bool = True) -> list[Step]:
            return [
                step
                for first in firsts
                for row in range(self.rows)
                for step in self._move(segment, row, first, width, is_aligned, may_stay)
            ]

        turn = _TURN_MOVES * width
        turns = count // turn if count > _MAX_UNROLLED_MOVES * width else 0
        if turns:
            body = moves(range(0, turn, width), may_stay=False)
            self.items += low_overhead_loop(body, turns, source=turn * segment.step, im2col=turn * size)
        self.items += moves(range(turns * turn, count - width + 1, width))
        if count % width and has_predicate:
            self.items += [*first_lanes(count % width * size, 8), *moves([count - count % width])]
        elif count % width:
            self.items += moves([count - width])

    def _move(self, segment: Segment, row: int, first: int, width: int, is_aligned: bool, may_stay: bool) -> list[Step]:
        """Copies `width` elements of one row, from its element `first` on."""
        tile, size = self._tile, self._size
        source = segment.offset + row * segment.row_step + first * segment.step
        offset = (segment.at + first) * size
        target, letter = tile.position(0, row) + offset, "bh"[size - 1]
        if segment.step != size and width > 1:
            gather = Access(f"vldr{letter}.u32 w", "source", source, "x0")
            return [gather, Access(f"vstr{letter}.32 w", "im2col", target)]
        if width * size not in _MOVES:
            return [Access(f"ldr{letter} spare", "source", source), Access(f"str{letter} spare", "im2col", target)]
        load, store = _MOVES[width * size]
        is_partial = first + width > segment.count
        if width * size == 16:
            # Words reach four times as far from their pointer.
            load = "vldrw.32" if is_aligned and source % 4 == 0 and not is_partial else load
            store = "vstrw.32" if target % 4 == 0 else store
            place = (offset // 16, row)
            if may_stay and offset % 16 == 0 and place in tile.resident and self._loads_straight:
                self.loaded.add(place)
                return [Access(f"{load} {tile.resident[place]}", "source", source, is_predicated=is_partial)]
        loaded = Access(f"{load} w", "source", source, is_predicated=is_partial)
        return [loaded, Access(f"{store} w", "im2col", target)]
