"""The product of a tile of one or two rows with all channels of a matrix.

A block is four channels. With two rows, its eight accumulators fill the even registers, which are the only ones that
`vmlav` can write. Each block is requantized between the multiplies of the next.
The weights are packed in the order in which they are read: for each block, a vector of each channel at a time, and
then its parameters.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from edgekit.compiler.ir.views import round_up
from edgekit.compiler.kernels.assembly.code import (
    Access,
    Counter,
    Frame,
    Item,
    Step,
    constant,
    first_lanes,
    loop,
    low_overhead_loop,
)
from edgekit.compiler.kernels.assembly.function import VECTORS, assign
from edgekit.compiler.kernels.assembly.helium import requantize
from edgekit.compiler.kernels.assembly.schedule import schedule
from edgekit.compiler.kernels.assembly.shapes import Product
from edgekit.compiler.kernels.weights import pad_axis

BLOCK = 4
MAX_CHANNELS = BLOCK * 2**14
"""The blocks are counted in half of a register."""
FRAME = Frame("first", "second", "tiles", "planes", "saved", "left_zero", "right_zero")
CHANNEL_ORDER = (0, 2, 1, 3)
"""One `vmov` fills lanes 0 and 2, and another lanes 1 and 3."""
_SUMS = [f"sum{row}{channel}" for channel in CHANNEL_ORDER for row in range(2)]
_SCALARS = {
    **assign(_SUMS, ["r0", "r2", "r4", "r6", "r8", "r10", "r12", "lr"]),
    **{"weights": "r1", "output": "r3", "im2col": "r5"},
    **requantize.scalar_registers("r11", "r7"),
    # These are for the code between tiles.
    **{"source": "r0", "spare": "r2"},
}
_TURN_STEPS = 6
"""A long depth is a loop over so many vectors at a time."""


@dataclass(frozen=True)
class Tile:
    product: Product
    rows: int
    input_size: int
    """The bytes of an element in the im2col, and of a weight."""
    weight_size: int = 1
    is_split: bool = False
    """Whether the two rows are the low and the high bytes of one row of int16."""

    @property
    def lanes(self) -> int:
        return 16 // self.input_size

    @property
    def steps(self) -> int:
        """The vectors of a row."""
        return -(-self.product.depth // self.lanes)

    @property
    def blocks(self) -> int:
        return -(-self.product.channels // BLOCK)

    @property
    def padded_depth(self) -> int:
        """Constant weights end at a word. Their last vector reads on into others, where the row has zeros."""
        return round_up(self.product.depth, 4 if self.weight_size == 1 else self.lanes)

    @property
    def parameters_position(self) -> int:
        return BLOCK * self.padded_depth * self.weight_size

    @property
    def block_bytes(self) -> int:
        return self.parameters_position + 16 * self.product.requantizer.parameter_count

    @property
    def is_hot(self) -> bool:
        """Whether its code runs often enough to be worth a search for its best order."""
        return self.product.planes * self.product.rows * self.blocks >= 64

    @property
    def scatters(self) -> bool:
        return self.product.output_steps[2] != self.product.requantizer.size

    @cached_property
    def registers(self) -> dict[str, str]:
        names = ["w", "parameter", "out0", "out1"]
        names += ["index"] * self.product.requantizer.has_table + ["offsets"] * self.scatters
        return _SCALARS | assign(names + [f"x{k}" for k in range(len(VECTORS) - len(names))], VECTORS)

    @cached_property
    def resident(self) -> dict[tuple[int, int], str]:
        """The vectors of the tile that stay in registers, by step and row. The others are loaded for each block."""
        free = [name for name in self.registers if name[0] == "x"]
        vectors = [(step, row) for step in range(min(self.steps, len(VECTORS))) for row in range(self.rows)]
        return dict(zip(vectors, free if len(vectors) <= len(free) else free[self.rows :], strict=False))

    def position(self, step: int, row: int) -> int:
        """That of a vector in the im2col."""
        return 16 * (2 * step + row if self.is_split else row * self.steps + step)

    def weights_position(self, step: int, order: int) -> int:
        """That of a vector in a block. `order` counts the channels in the order in which they are multiplied."""
        lanes = min(self.lanes, self.padded_depth - step * self.lanes)
        return (BLOCK * step * self.lanes + order * lanes) * self.weight_size

    def pack(self, matrix: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        """The bytes of all blocks, from [group][channel][depth] and [group][channel][parameter]."""
        blocks = pad_axis(pad_axis(matrix, 1, BLOCK), 2, 4).reshape(-1, BLOCK, self.padded_depth)[:, CHANNEL_ORDER]
        whole = self.padded_depth // self.lanes * self.lanes
        vectors = blocks[:, :, :whole].reshape(len(blocks), BLOCK, -1, self.lanes).swapaxes(1, 2)
        by_block = pad_axis(parameters, 1, BLOCK).reshape(len(blocks), BLOCK, -1)
        parts = (vectors, blocks[:, :, whole:], requantize.pack_parameters(by_block))
        return np.concatenate([part.reshape(len(blocks), -1) for part in parts], axis=1)

    def prepare(self) -> list[Step]:
        """Sets the vectors that stay the same for the whole layer."""
        steps: list[Step] = ["vmov.i32 index, #0"] * self.product.requantizer.has_table
        return steps + (strided_offsets("offsets", self.product.output_steps[2]) if self.scatters else [])

    def multiply(self, start: int, output: int) -> list[Item]:
        """Multiplies a tile that has been loaded, and requantizes all but its last block.

        `start` is the position of the first block, and `output` that of the first row.
        """
        last, output_step = self.blocks - 1, BLOCK * self.product.output_steps[2]
        # No register is left to count the blocks, so the upper half of the zero point does, from below up to 0.
        counter = Counter([f"movt zero_point, #{-last % 2**16}"], [], "bmi")
        requantization = [*self.drain(), *self._requantize(start, output, BLOCK)]
        body = (
            self._block(start + self.block_bytes, requantization, ["adds zero_point, #0x10000"] * (last > 1))
            if last
            else []
        )
        return [*self._block(start), *loop(body, last, counter, weights=self.block_bytes, output=output_step)]

    def drain(self) -> list[Step]:
        """Moves a block's accumulators into one vector for each row."""
        return [
            f"vmov out{row}[{lane + 2}], out{row}[{lane}], sum{row}{lane}, sum{row}{lane + 2}"
            for lane in range(2)
            for row in range(self.rows)
        ]

    def requantize_last(self, start: int, output: int) -> list[Step]:
        """What `multiply` has left, once it has been drained."""
        last, output_step = self.blocks - 1, BLOCK * self.product.output_steps[2]
        rest = self.product.channels - BLOCK * last
        return self._requantize(start + last * self.block_bytes, output + last * output_step, rest)

    def _block(self, start: int, requantization: Sequence[Step] = (), count: Sequence[Step] = ()) -> list[Item]:
        """The multiplies of one block, with the requantization of the one before among the first of them.

        `count` sets the flags for the loop over the blocks.
        """

        def scheduled(first: int, end: int, other: Sequence[Step] = ()) -> list[Step]:
            return schedule(
                self.registers,
                other,
                [s for k in range(first, end) for s in self._step(start, k)],
                is_hot=self.is_hot and bool(other),
            )

        turns = self.product.depth // self.lanes // _TURN_STEPS - 1
        if turns < 2:
            return [*scheduled(0, self.steps, [*requantization[:4], *count, *requantization[4:]])]
        body = scheduled(_TURN_STEPS, 2 * _TURN_STEPS)
        advances = {"weights": self.weights_position(_TURN_STEPS, 0), "im2col": self.position(_TURN_STEPS, 0)}
        if self.rows == 1:
            middle = low_overhead_loop(body, turns, **advances)
        else:
            saved = FRAME["saved"]
            middle = [
                f"str zero_point, {saved}",
                *loop(body, turns, "zero_point", **advances),
                f"ldr zero_point, {saved}",
            ]
        return [
            *scheduled(0, _TURN_STEPS, requantization),
            *middle,
            *scheduled((turns + 1) * _TURN_STEPS, self.steps, count),
        ]

    def _step(self, start: int, step: int) -> list[Step]:
        """Multiplies one vector of each row by one of each channel."""
        load = "vldrw.32" if self.weight_size == self.input_size else "vldrb.s16"
        multiply = f"vmlav{'a' * (step > 0)}.s{8 * self.input_size}"
        steps: list[Step] = []
        for order, channel in enumerate(CHANNEL_ORDER):
            steps.append(Access(f"{load} w", "weights", start + self.weights_position(step, order)))
            for row in range(self.rows):
                x = self.resident.get((step, row), f"x{row}")
                if order == 0 and (step, row) not in self.resident:
                    steps.append(Access(f"vldrw.32 {x}", "im2col", self.position(step, row)))
                steps.append(f"{multiply} sum{row}{channel}, {x}, w")
        return steps

    def _requantize(self, start: int, output: int, channels: int) -> list[Step]:
        """Requantizes a block that has been drained, and stores its first `channels` outputs for each row."""
        requantizer, position = self.product.requantizer, start + self.parameters_position
        steps: list[Step] = []
        if self.is_split:
            steps += ["vshl.i32 out1, out1, #8", "vadd.i32 out0, out0, out1"]
        vectors = [f"out{row}" for row in range(1 if self.is_split else self.rows)]
        steps.append(Access("vldrw.32 parameter", "weights", position))
        steps += [f"vadd.i32 {x}, {x}, parameter" for x in vectors]
        steps += requantize.scale(requantizer, vectors, position)
        steps += first_lanes(channels, 32) if channels < BLOCK else []
        for row, x in enumerate(vectors):
            steps += requantize.to_halfwords(requantizer, x)
            if requantizer.has_table:
                # The upper half of each lane must be 0 or less, so that it saturates to 0.
                steps += [f"vmovlb.u16 {x}, {x}"] * (not requantizer.fits_16_bits)
                steps += [f"vqmovunb.s16 index, {x}", f"vldrb.u32 {x}, [table, index]"]
            elif requantizer.size == 1:
                steps.append(f"vqmovnb.s16 {x}, {x}")
            store = Access(
                f"vstr{'bh'[requantizer.size - 1]}.32 {x}", "output", output + row * self.product.output_steps[1]
            )
            steps.append(replace(store, index="offsets" * self.scatters, is_predicated=channels < BLOCK))
        return steps


def strided_offsets(vector: str, step: int) -> list[Step]:
    """Sets the four lanes to 0, `step`, and so on, for a gather or a scatter."""
    counted = ["movw spare, #0", f"vidup.u32 {vector}, spare, #1"]
    return [*counted, *constant("spare", step), f"vmul.i32 {vector}, {vector}, spare"]
