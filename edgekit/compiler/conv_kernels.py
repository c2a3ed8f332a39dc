"""Binds layers with weights to their kernels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np

from edgekit.compiler import fixedpoint as fx
from edgekit.compiler.layers import Array, Call, Dots, End, Macro, Struct, suffix
from edgekit.compiler.views import Buffer, View, round_up
from edgekit.compiler.weighted import Weighted, pad_axis

TILE_ROWS = 4
MAX_TILE_DEPTH = 4096
_VECTOR_BYTES = 16
_ROW_CHANNELS, _DEPTHWISE_CHANNELS = 256, 64
_GATHER_REACH = 2**16
_SPLIT_DEPTHS = range(16, 497, 16)


def tile_fields(output: View, steps: Sequence[int]) -> dict[str, Any]:
    """The fields of ek_tile, for an output of [plane][row][channel]."""
    return {"rows": [row * steps[1] for row in range(TILE_ROWS)], "channels": output.shape[2], "channel_step": steps[2]}


def makes_words(output: View, steps: Sequence[int]) -> bool:
    return steps[2] == output.itemsize and not any(n % 4 for n in (output.shape[2], output.start, *steps[:2]))


def sums_bytes(channels: int) -> int:
    return 4 * TILE_ROWS * round_up(channels, 2)


@dataclass(frozen=True, eq=False)
class Conv:
    """The inputs are the segments of the rows, each [plane][row][element]. The output is [plane][row][channel]."""

    weighted: Weighted

    def __call__(self, inputs: Sequence[View], output: View) -> Call | None:
        steps, segments = output.steps(), []
        sources: dict[tuple[Buffer, int], View] = {}
        for view in inputs:
            own = view.steps()
            if own is None:
                return None
            source = sources.setdefault((view.buffer, own[0]), view)
            place = {"second": source is not inputs[0], "offset": view.start - source.start}
            segments.append({**place, "row_step": own[1], "step": own[2], "count": view.shape[2]})
        if steps is None or not 1 <= len(sources) <= 2:
            return None
        first, second = (list(sources)[k] for k in (0, -1))
        shape = {"planes": output.shape[0], "rows": output.shape[1], "row_step": steps[1]}
        moves = {"plane_steps": [first[1], second[1], steps[0]]}
        pointers = (sources[first], sources[second], output)
        tiled = self.weighted.plain and output.shape[1] > 1 and self.weighted.matrix.shape[2] <= MAX_TILE_DEPTH
        return (self._tiles if tiled else self._rows)(segments, shape | moves, pointers, steps)

    @staticmethod
    def _rows_fields(segments: list[dict], matrix: np.ndarray, parameters: int) -> dict[str, Any]:
        """The rest of ek_rows. `parameters` counts the numbers that belong to the channels of all groups."""
        array, groups = Array("segments", segments, "ek_segment"), len(matrix)
        moves = {"group_weights": matrix[0].size, "group_channels": parameters // groups} if groups > 1 else {}
        return {"segments": array, "end": End(array), "depth": matrix.shape[2], **moves}

    def _tiles(self, segments: list[dict], rows: dict, pointers: tuple, steps: list[int]) -> Call | None:
        output = pointers[2]
        size, channels, lanes = output.itemsize, output.shape[2], _VECTOR_BYTES // output.itemsize
        if any(s["step"] != size and not 0 <= s["step"] * s["count"] < _GATHER_REACH for s in segments):
            return None
        cuts = list(accumulate(segment["count"] for segment in segments))[:-1]
        matrix = np.concatenate([pad_axis(part, 2, 4) for part in np.split(self.weighted.matrix, cuts, axis=2)], axis=2)
        depth, at, pieces = matrix.shape[2], 0, []
        for segment in segments:
            head = min(-at % lanes, segment["count"])
            for first, count in ((0, head), (head, segment["count"] - head)):
                piece = {"offset": segment["offset"] + first * segment["step"], "count": count}
                pieces += [segment | piece | {"at": Macro("EK_PATCH_AT", (0, at + first, depth, size))}] * (count > 0)
            at += round_up(segment["count"], 4)
        finisher, finish = self.weighted.tile_finish(makes_words(output, steps))
        shape = {
            "tile": tile_fields(output, steps),
            "rows": rows | self._rows_fields(pieces, matrix, finish["channels"].values.size),
            "dots": Dots(f"EK_DOTS_{suffix(output.buffer.dtype).upper()}", depth),
            "finisher": finisher,
        }
        weights = Array("weights", np.append(matrix, np.zeros(channels % 2 * depth + -depth % lanes, np.int8)))
        layer = Struct(
            "ek_tiles_layer", {"finish": finish, "shape": Struct("ek_tiles_shape", shape), "weights": weights}
        )
        scratch = sums_bytes(channels) + TILE_ROWS * max(2 * depth, round_up(size * depth, _VECTOR_BYTES))
        return Call(f"ek_conv_tiles_{suffix(output.buffer.dtype)}", (layer, *pointers), scratch, "rows")

    def _rows(self, segments: list[dict], rows: dict, pointers: tuple, steps: list[int]) -> Call | None:
        weighted, output = self.weighted, pointers[2]
        size = output.itemsize
        if steps[2] != size:
            return None
        starts = accumulate((size * segment["count"] for segment in segments), initial=0)
        segments = [{**segment, "at": at} for segment, at in zip(segments, starts, strict=False)]
        matrix = weighted.matrix if size == 4 else pad_axis(pad_axis(weighted.matrix, 1, 4), 2, 4)
        parameters = matrix[..., 0].size * (1 if size == 4 else 3)
        shape = Struct("ek_rows", rows | self._rows_fields(segments, matrix, parameters))
        weights = Array("weights", matrix.transpose(0, 2, 1) if size == 4 else matrix)
        fields = {"shape": shape, "weights": weights, "channels": output.shape[2]}
        scratch = size * matrix.shape[2] + (0 if size == 4 else 4 * min(matrix.shape[1], _ROW_CHANNELS))
        layer = _layer("ek_rows_layer", fields, weighted)
        method = "deep" if weighted.deep else suffix(output.buffer.dtype)
        if size == 2 and weighted.plain and matrix.shape[2] in _SPLIT_DEPTHS:
            offset = replace(weighted, bias=fx.wrap(weighted.bias + 128 * weighted.matrix.sum(axis=2, dtype=np.int64)))
            channels = Macro("EK_IF_SPLIT", (offset.row_finish()["channels"], layer.fields["finish"]["channels"]))
            fields |= {"finish": layer.fields["finish"] | {"channels": channels}}
            fields |= {"split_dots": Dots("EK_DOTS_SPLIT", matrix.shape[2])}
            method, layer = "split", Struct(layer.type, fields)
        return Call(f"ek_conv_rows_{method}", (layer, *pointers), scratch, "rows")


@dataclass(frozen=True, eq=False)
class Depthwise:
    """The inputs are the taps, each [line][row][channel] like the output. `weighted` has one group."""

    weighted: Weighted

    def __call__(self, inputs: Sequence[View], output: View) -> Call | None:
        first, size = inputs[0], output.itemsize
        steps, out_steps = first.steps(), output.steps()
        if not (steps and out_steps and steps[2] == out_steps[2] == size):
            return None
        if any(view.buffer is not first.buffer or view.steps() != steps for view in inputs):
            return None
        shape = {
            "taps": Array("taps", np.array([view.start - first.start for view in inputs], np.int32)),
            "tap_count": len(inputs),
            **dict(zip(("lines", "rows", "channels"), output.shape, strict=True)),
            **dict(
                zip(("line_step", "row_step", "out_line_step", "out_row_step"), steps[:2] + out_steps[:2], strict=True)
            ),
        }
        fields = {"shape": Struct("ek_depthwise_shape", shape), "weights": Array("weights", self.weighted.matrix[0].T)}
        arguments = (_layer("ek_depthwise_layer", fields, self.weighted), first, output)
        function = f"ek_depthwise_{suffix(output.buffer.dtype)}"
        scratch = 0 if size == 4 else 4 * min(output.shape[2], _DEPTHWISE_CHANNELS)
        return Call(function, arguments, scratch, "elements")


def _layer(c_type: str, fields: dict[str, Any], weighted: Weighted) -> Struct:
    if weighted.factors is not None:
        return Struct(c_type, {**fields, "finish": weighted.row_finish()})
    ends = {"bias": Array("bias", weighted.bias), "low": weighted.low, "high": weighted.high}
    return Struct(f"{c_type}_f32", fields | ends)
